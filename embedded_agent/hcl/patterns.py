"""Go's regular expressions, which run in linear time whatever the pattern."""

from functools import lru_cache
from typing import Any


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> Any:
    """Raises ValueError."""
    import re2  # a large library, which few jobs need

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"this is not a regular expression: {reason}") from None
