"""The application: commands, clusters, reports and screens."""

__version__ = "0.1.0"
