"""Where one allocation goes: which nodes may run it, have room for it, and suit it best."""
