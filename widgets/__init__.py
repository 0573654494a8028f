"""Widgets take values in and send messages out."""
