"""The views that answer questions about the draft."""
