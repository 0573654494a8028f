"""Random changes, previewed and then carried out on a real Nomad."""
