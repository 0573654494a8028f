"""The lists and pages of jobs, nodes, allocations and the like, and what can be done to each."""
