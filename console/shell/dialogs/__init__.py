"""Questions and reports laid over a screen."""
