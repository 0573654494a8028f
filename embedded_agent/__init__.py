"""The engine: everything that needs neither a terminal nor a network."""
