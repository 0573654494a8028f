"""Runs: a loop over the commit service that previews, commits, waits for health and goes on.

`run.Run` drives one, a subclass of `work.Work` decides its steps, and `steps.Steps` takes them.
docs/runs.md is the manual.
"""
