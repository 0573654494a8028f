"""A forgotten file name makes the next word the file to write, and that is often a job."""

import os
import re
from collections.abc import Iterable

from console.formats import start_of
from embedded_agent.model.errors import NomadtuiError

_JOB_KEY = re.compile(rb'"(?:job|taskgroups)"\s*:', re.IGNORECASE)


def refuse_to_replace_a_job(path: str, inputs: Iterable[str] = ()) -> None:
    if not path:
        raise NomadtuiError("the name of the file to write is empty")
    is_input = os.path.realpath(path) in map(os.path.realpath, inputs)
    if os.path.isfile(path) and (is_input or _is_job(path)):
        raise NomadtuiError(f"{path} would be overwritten; name another file to write")


def _is_job(path: str) -> bool:
    """Saved plans and reports name jobs too, and have a version."""
    start = start_of(path)
    is_json_job = _JOB_KEY.search(start) is not None and b'"format_version"' not in start
    return is_json_job or path.endswith((".hcl", ".nomad"))
