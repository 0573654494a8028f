"""What a server refuses, as far as scheduling depends on it."""
