"""Telling a server's version without node:read, by the fields that it gives a parsed job.

It decides only which defaults a diff expects. Nomad's own plan judges the change.
"""

from typing import Any

from console.clusters.nomad.api import Api
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.release import NEWEST, Version

_PROBE = 'job "probe" {\n group "probe" {\n task "probe" {}\n }\n}\n'
# A field of a job or task, and a late version of the line that brought it. The newest comes first.
_MARKS: dict[str, Version] = {
    "Secrets": NEWEST,
    "VersionTag": (1, 9, 7),
    "UI": (1, 8, 4),
    "Actions": (1, 7, 7),
    "NodePool": (1, 6, 10),
    "Identity": (1, 5, 17),
}
_WITH_NO_MARK: Version = (1, 4, 14)
_FIRST_WITHOUT_TOKENS: Version = (1, 10, 5)


def guess_version(api: Api, namespace: str) -> Version:
    try:
        job = api.ask("/v1/jobs/parse", {"JobHCL": _PROBE}, dict[str, Any], namespace=namespace)
        fields = {*job, *job["TaskGroups"][0]["Tasks"][0]}
    except (NomadtuiError, LookupError, TypeError):
        return NEWEST
    version = next((version for mark, version in _MARKS.items() if mark in fields), _WITH_NO_MARK)
    return version if "VaultToken" in fields else max(version, _FIRST_WITHOUT_TOKENS)
