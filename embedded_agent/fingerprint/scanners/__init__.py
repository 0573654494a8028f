"""The scanners that build a topology. `scan.scan` runs them in order."""
