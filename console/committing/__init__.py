"""The one way to a changed cluster, and what is kept of it: the journal and saved plans."""
