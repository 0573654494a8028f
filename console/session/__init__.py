"""What an open console holds: the cluster, the draft, its plan and the advice beside it."""
