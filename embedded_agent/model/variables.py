"""Nomad's variables: small maps of secrets, each at a path in a namespace."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey

LARGEST_VARIABLE = 64 * 1024  # bytes, of its keys and values together
JOBS_PATH = "nomad/jobs"
_PATH = re.compile(r"[A-Za-z0-9_~/-]{1,128}")


class VariableKey(NamedTuple):
    namespace: str
    path: str

    def __str__(self) -> str:
        """The variable's path as a template writes it."""
        return self.path if self.namespace == "default" else f"{self.path}@{self.namespace}"

    def is_open_to(self, job: JobKey) -> bool:
        """Whether some task of the job may read it with no ACL policy."""
        if job.namespace != self.namespace:
            return False
        return self.path == JOBS_PATH or f"{self.path}/".startswith(f"{JOBS_PATH}/{job.id}/")


def require_valid_path(path: str) -> None:
    if not _PATH.fullmatch(path):
        raise NomadtuiError("a variable's path is 1 to 128 letters, digits and any of - _ ~ /")
    if "" in path.split("/"):
        raise NomadtuiError("a variable's path has a name before and after every /")


def require_valid_items(items: Mapping[str, str]) -> None:
    if not items:
        raise NomadtuiError("a variable needs at least one item; delete the variable instead")
    size = sum(len(f"{key}{value}".encode(errors="replace")) for key, value in items.items())
    if size > LARGEST_VARIABLE:
        raise NomadtuiError(f"a variable holds at most {LARGEST_VARIABLE // 1024} KiB")
