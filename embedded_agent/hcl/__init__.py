"""The HCL language: syntax, values, expressions and functions. It knows nothing of jobs."""
