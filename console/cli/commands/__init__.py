"""A file for each command, imported only when it runs."""
