"""Questions put to the scheduler: why not, what would fit, how much is left, and what if."""
