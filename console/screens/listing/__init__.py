"""The screen that shows any list or page. What it shows is declared as in `view.py`."""
