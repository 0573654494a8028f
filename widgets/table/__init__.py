"""The one table behind every list. It draws only the rows that are on screen."""
