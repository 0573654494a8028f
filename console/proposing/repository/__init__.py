"""A folder of job files as one plan. docs/repositories.md is its manual."""
