"""Job files in, jobs as a server would keep them out, and edits written back."""
