"""How many nodes to add. `sizing.capacity` is the way in."""
