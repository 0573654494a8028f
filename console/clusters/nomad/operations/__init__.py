"""Logs, stats, files, exec and the like, on a real Nomad."""

from console.clusters.nomad.operations.endpoints import NomadOperations

__all__ = ["NomadOperations"]
