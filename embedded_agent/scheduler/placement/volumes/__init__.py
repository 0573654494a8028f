"""Volumes: `filters` has what a node must offer, and `claims` what depends on the allocations."""
