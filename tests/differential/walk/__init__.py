"""A long random walk on one cluster that is never reset. docs/previews.md has the method."""
