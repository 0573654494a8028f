"""The `Inventory` protocol, on a real Nomad."""
