"""The console application: its wiring, its app-wide keys and menus, its start and its end."""
