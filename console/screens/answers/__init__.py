"""The views that answer questions about the draft, and the advice beside its plan."""
