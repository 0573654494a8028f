"""From job files, flags and saved plans to a draft."""
