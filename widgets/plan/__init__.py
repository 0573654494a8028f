"""A plan on screen: its verdict, its actions and their scores."""
