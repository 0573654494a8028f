"""How many more allocations fit, and what is free: `groups.survey`."""
