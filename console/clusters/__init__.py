"""Where state comes from and where commits go."""
