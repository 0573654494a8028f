"""Long text to read and search: logs, files, sources and raw JSON."""
