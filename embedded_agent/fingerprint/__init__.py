"""Finding out what this host has, as a Nomad client would, and with no need of root."""
