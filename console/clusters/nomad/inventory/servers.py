"""The servers of every region, with each region's leader."""

import re
from contextlib import suppress
from datetime import datetime

from console.clusters.inventory.records import Server
from console.clusters.nomad.api import Api
from console.clusters.nomad.wire import Record
from embedded_agent.model.errors import NomadtuiError

HEALTH = "/v1/operator/autopilot/health"
UNHEALTHY = 429  # the status with which it comes if any server is


class _Member(Record, frozen=True):
    name: str
    addr: str
    status: str = ""
    tags: dict[str, str] = {}

    @property
    def region(self) -> str:
        return self.tags.get("region", "")

    @property
    def rpc_address(self) -> str:
        host, port = self.tags.get("rpc_addr") or self.addr, self.tags.get("port")
        return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class _Members(Record, frozen=True):
    members: list[_Member]


class _Health(Record, frozen=True):
    name: str
    healthy: bool = False
    voter: bool = False
    last_contact: str = ""
    stable_since: datetime | None = None


class _Autopilot(Record, frozen=True):
    servers: list[_Health] | None = None


def list_servers(api: Api) -> list[Server]:
    members = api.get("/v1/agent/members", _Members, needs="node:read", region=None).members
    regions = {each.region for each in members if each.status == "alive"}
    leaders = {region: _leader(api, region) for region in regions}
    health = _health(api)
    return [_server(each, leaders.get(each.region, ""), health.get(each.name)) for each in members]


def _server(member: _Member, leader: str, health: _Health | None) -> Server:
    status, is_leader = member.status, member.rpc_address == leader
    last_contact = ""
    if health and status == "alive":
        status = "healthy" if health.healthy else "unhealthy"
        last_contact = "" if is_leader else re.sub(r"\.\d+", "", health.last_contact)
    return Server(
        member.name.removesuffix(f".{member.region}"),
        member.region,
        member.tags.get("dc", ""),
        member.rpc_address,
        member.tags.get("build", ""),
        status,
        is_leader,
        health.voter if health else None,
        last_contact,
        health.stable_since.timestamp() if health and health.stable_since else 0,
    )


def _leader(api: Api, region: str) -> str:
    """Empty if the region has none, or is cut off."""
    with suppress(NomadtuiError):
        return api.get_once("/v1/status/leader", str, region=region, stale=True)
    return ""


def _health(api: Api) -> dict[str, _Health]:
    """Empty without operator:read, and without a leader."""
    if api.known.leaderless_since:
        return {}
    with suppress(NomadtuiError):
        found = api.get_once(HEALTH, _Autopilot, also_status=UNHEALTHY)
        return {each.name: each for each in found.servers or ()}
    return {}
