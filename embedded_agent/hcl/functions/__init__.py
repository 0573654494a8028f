"""Nomad's functions, a module for each family. `calls` finds one and calls it."""
