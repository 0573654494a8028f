"""A real Nomad cluster, over its HTTP API. `cluster.NomadCluster` is the way in."""
