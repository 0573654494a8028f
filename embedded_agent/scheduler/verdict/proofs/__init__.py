"""When one run speaks for all, in its verdict or in single actions."""
