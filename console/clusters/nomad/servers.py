"""Who the servers are: their region and versions, and whether they have a leader."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from console.clusters.nomad import reads
from console.clusters.nomad.api import Api
from console.clusters.nomad.failures import BadToken, Denied, denied
from console.clusters.nomad.version_guess import guess_version
from console.clusters.nomad.wire import Record
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.release import Edition, Release, Version, parse_version


class Servers(NamedTuple):
    region: str
    versions: list[Version]  # the oldest first
    edition: Edition
    other_regions: tuple[str, ...]
    unseen: bool = False  # the token lacks node:read, so the version and edition are a guess

    @property
    def release(self) -> Release:
        return Release(self.versions[0], self.edition)


class _Named(Record, frozen=True):
    name: str


class _Member(Record, frozen=True):
    status: str = ""
    tags: dict[str, str] = {}


class _Members(Record, frozen=True):
    server_region: str
    members: list[_Member]


def read_servers(api: Api) -> Servers:
    """Read the servers' region, versions and edition, and tell `api` how to ask them."""
    beside = ThreadPoolExecutor(1, "nomad-read")
    leader = beside.submit(_note_leader, api)
    beside.shutdown(wait=False)
    try:
        found = _from_members(api)
    except BadToken:
        raise
    except Denied:
        found = _from_regions(api)
    leader.result()
    api.known.takes_tokens_with_jobs = found.release.takes_tokens_with_jobs
    api.known.shows_nodes = not found.unseen
    return found


def _note_leader(api: Api) -> None:
    """Any other read would take five seconds to find out that there is none."""
    with suppress(NomadtuiError):
        patience_s = reads.PROBE_PATIENCE_S
        leader, _ = api.get_indexed("/v1/status/leader", str, patience_s=patience_s, stale=True)
        api.known.note_leader(bool(leader))


def _from_members(api: Api) -> Servers:
    """Describe the servers from the list of members.

    Unlike /v1/agent/self, that list needs no agent:read.
    """
    patience_s = reads.PROBE_PATIENCE_S
    answer, _ = api.get_indexed("/v1/agent/members", _Members, patience_s=patience_s, region=None)
    region = api.connection.region or answer.server_region
    local = [each for each in answer.members if each.tags.get("region") == region]
    alive = [each for each in local if each.status == "alive"] or local
    builds = [each.tags.get("build", "") for each in alive]
    versions = sorted(set(filter(None, map(parse_version, builds))))
    regions = sorted({each.tags.get("region", "") for each in answer.members})
    if not versions:
        raise _no_such_region(api, region, regions)
    edition: Edition = "enterprise" if "+ent" in builds[0] else "community"
    return Servers(region, versions, edition, tuple(each for each in regions if each != region))


def _from_regions(api: Api) -> Servers:
    """The edition is taken to be the one that accepts most, so that only Nomad refuses a job."""
    needs = "read-job in any namespace"
    namespaces = api.get("/v1/namespaces", list[_Named], needs=needs)
    if not namespaces:
        raise denied(api.address, needs, has_token=bool(api.connection.token.strip()))
    regions = api.get("/v1/regions", list[str], region=None)
    if not api.connection.region and len(regions) != 1:
        raise NomadtuiError(
            f"without node:read, the region of {api.address} cannot be found out; "
            f"pass --region or set NOMAD_REGION ({', '.join(regions)})"
        )
    region = api.connection.region or regions[0]
    if region not in regions:
        raise _no_such_region(api, region, regions)
    others = tuple(each for each in regions if each != region)
    version = guess_version(api, namespaces[0].name)
    return Servers(region, [version], "enterprise", others, unseen=True)


def _no_such_region(api: Api, region: str, known: list[str]) -> NomadtuiError:
    return NomadtuiError(f'{api.address} knows no region "{region}"; it knows {", ".join(known)}')
