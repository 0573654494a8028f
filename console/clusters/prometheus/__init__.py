"""Usage history from a Prometheus that scrapes the Nomad clients."""
