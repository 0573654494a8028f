"""The limits that the servers' configuration puts on jobs."""

import re
from collections.abc import Sequence

from console.clusters.nomad.api import VALIDATE, Api
from console.clusters.nomad.failures import BadToken
from console.clusters.nomad.wire import Record
from embedded_agent.model.admission import (
    DEFAULT_MAX_COUNT,
    DEFAULT_MAX_PRIORITY,
    DEFAULT_MAX_SOURCE_BYTES,
    DEFAULT_PRIORITY,
    HIGHEST_MAX_PRIORITY,
    JobLimits,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.release import Release

_SIZE = re.compile(r"([0-9]*\.?[0-9]+)\s*([kmgt]?)(i?)b?")
_TOO_MANY = 2**31 - 1
# A job that breaks every limit, so that the server's complaints name them all. It is never stored.
_PROBE = {
    "ID": "nomadtui-limits-probe",
    "Priority": HIGHEST_MAX_PRIORITY + 1,
    "Datacenters": ["dc1"],
    "TaskGroups": [
        {"Name": "probe", "Count": _TOO_MANY, "Tasks": [{"Name": "probe", "Vault": {}}]}
    ],
}


# The agent's configuration holds secrets. Only the fields named here are ever decoded.
class _Server(Record, frozen=True):
    enabled: bool = False
    job_max_priority: int | None = None
    job_default_priority: int | None = None
    job_max_count: int | None = None
    job_max_source_size: str | None = None


class _Vault(Record, frozen=True):
    name: str = ""
    enabled: bool | None = None


class _Config(Record, frozen=True):
    region: str = ""
    server: _Server | None = None
    vaults: list[_Vault] | None = None
    vault: _Vault | None = None  # before there could be several


class _Agent(Record, frozen=True, rename=None):
    config: _Config


class _Validation(Record, frozen=True):
    error: str = ""


def limits_from_configuration(api: Api, region: str, release: Release) -> JobLimits | None:
    """None if the token may not read a server's configuration."""
    try:
        config = api.get("/v1/agent/self", _Agent, region=None).config
    except BadToken:
        raise
    except NomadtuiError:  # the token may lack agent:read, or a gateway may bar the path
        return None
    server = config.server
    if not server or not server.enabled or config.region != region:
        return None  # a client answered, or a server of another region
    max_count = DEFAULT_MAX_COUNT if server.job_max_count is None else server.job_max_count
    vaults = config.vaults or [config.vault or _Vault()]
    return JobLimits(
        server.job_max_priority or DEFAULT_MAX_PRIORITY,
        max_count if release.has_job_max_count else 0,
        server.job_default_priority or DEFAULT_PRIORITY,
        _bytes(server.job_max_source_size or ""),
        tuple(each.name or "default" for each in vaults if not each.enabled),
    )


def limits_from_validation(api: Api, region: str, namespaces: Sequence[str]) -> JobLimits | None:
    """This needs only read-job, and a server answers it whichever agent is asked."""
    if not namespaces:
        return None
    namespace = "default" if "default" in namespaces else namespaces[0]
    body = {"Job": _PROBE | {"Namespace": namespace}}
    try:
        complaints = api.ask(VALIDATE, body, _Validation, region=region, namespace=namespace).error
    except BadToken:
        raise
    except NomadtuiError:
        return None
    priority = re.search(r"priority must be between \[\d+, (\d+)\]", complaints)
    if not priority:
        return None
    count = re.search(r"job_max_count: \d+ > (\d+)", complaints)
    return JobLimits(
        int(priority[1]),
        int(count[1]) if count else 0,
        disabled_vaults=("default",) if "not enabled but used" in complaints else (),
    )


def _bytes(size: str) -> int:
    """`1M` and `1MB` are a million bytes, and `1MiB` is 2^20."""
    match = _SIZE.fullmatch(size.strip().lower().replace(",", ""))
    if not match:
        return DEFAULT_MAX_SOURCE_BYTES
    number, prefix, is_binary = match.groups()
    power = ("", "k", "m", "g", "t").index(prefix)
    return int(float(number) * (1024 if is_binary else 1000) ** power)
