"""Which nodes can be drained together, and which are spare: `batches.maintenance`."""
