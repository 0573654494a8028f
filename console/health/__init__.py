"""How jobs, tasks and nodes are doing, and what is wrong. Every view and report asks here."""
