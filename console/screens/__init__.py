"""Screens compose widgets and own the workers."""
