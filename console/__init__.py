"""The application: commands, clusters, reports and screens."""
