"""Every list of the console. A view is a small declaration (`view.py`) that one screen shows."""
