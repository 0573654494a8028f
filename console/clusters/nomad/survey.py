"""What decides how a cluster schedules, apart from its nodes and work: version and settings."""

from typing import NamedTuple

from msgspec import field

from console.clusters.nomad.access import read_sight
from console.clusters.nomad.api import Api
from console.clusters.nomad.failures import BadToken, Denied
from console.clusters.nomad.job_limits import read_limits
from console.clusters.nomad.reads import PROBE_PATIENCE_S
from console.clusters.nomad.wire import Record
from embedded_agent.model.admission import Admission, Allowed, Capabilities
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobType
from embedded_agent.model.release import NEWEST, Release, Version, parse_version
from embedded_agent.model.rules import Algorithm, Edition, Pool, Rules

PARTIAL = (
    "The ACL token may not see every namespace, so nodes can be fuller than they look and nothing "
    'is certain. A policy with namespace "*" { policy = "read" } mends that.'
)
ASSUMED = (
    "The ACL token cannot read the scheduler's configuration (operator:read), so Nomad's defaults "
    "are assumed: binpack, preemption by system jobs only, and no memory oversubscription."
)
POOLS_UNSEEN = (
    "The ACL token cannot read every node pool, so none is assumed to have scheduler settings of "
    "its own."
)
BROKER_PAUSED = (
    "The evaluation broker is paused (PauseEvalBroker): Nomad takes changes, but schedules nothing "
    "until an operator resumes it."
)
REGISTRATION_REJECTED = (
    "The cluster rejects job registration (RejectJobRegistration): until an operator lifts that, "
    "only a management token can run, scale or dispatch a job."
)


class Survey(NamedTuple):
    region: str
    namespaces: tuple[str, ...]
    rules: Rules
    partial: bool
    caveats: tuple[str, ...]


class _Member(Record, frozen=True):
    status: str = ""
    tags: dict[str, str] = {}


class _Members(Record, frozen=True):
    server_region: str
    members: list[_Member]


class _Preemption(Record, frozen=True):
    service: bool = field(default=False, name="ServiceSchedulerEnabled")
    batch: bool = field(default=False, name="BatchSchedulerEnabled")
    system: bool = field(default=False, name="SystemSchedulerEnabled")
    sysbatch: bool = field(default=False, name="SysBatchSchedulerEnabled")


class _Settings(Record, frozen=True):
    scheduler_algorithm: str = ""
    memory_oversubscription_enabled: bool | None = None
    preemption_config: _Preemption = _Preemption(system=True)
    node_limit_for_feasibility_checks: int = 0
    pause_eval_broker: bool = False
    reject_job_registration: bool = False

    @property
    def algorithm(self) -> Algorithm | None:
        known: dict[str, Algorithm] = {"binpack": "binpack", "spread": "spread"}
        return known.get(self.scheduler_algorithm)


class _Configuration(Record, frozen=True):
    scheduler_config: _Settings | None = None


class _Pool(Record, frozen=True):
    name: str
    scheduler_configuration: _Settings | None = None


class _Capabilities(Record, frozen=True):
    enabled_task_drivers: tuple[str, ...] | None = None
    disabled_task_drivers: tuple[str, ...] | None = None
    enabled_network_modes: tuple[str, ...] | None = None
    disabled_network_modes: tuple[str, ...] | None = None


class _Namespace(Record, frozen=True):
    name: str
    quota: str = ""
    capabilities: _Capabilities | None = None

    def model(self) -> Capabilities:
        own = self.capabilities or _Capabilities()
        return Capabilities(
            Allowed(own.enabled_task_drivers or (), own.disabled_task_drivers or ()),
            Allowed(own.enabled_network_modes or (), own.disabled_network_modes or ()),
        )


class Servers(NamedTuple):
    region: str
    versions: list[Version]  # the oldest first
    edition: Edition
    other_regions: tuple[str, ...]


_JOB_TYPES: tuple[JobType, ...] = ("service", "batch", "system", "sysbatch")


def survey(api: Api) -> Survey:
    region, versions, edition, other_regions = servers(api)
    release = Release(versions[0], edition)
    sight, caveats = read_sight(api), list(_version_caveats(versions))
    try:
        settings = api.get("/v1/operator/scheduler/configuration", _Configuration).scheduler_config
    except BadToken:
        raise
    except Denied:
        settings = None
        caveats.insert(0, ASSUMED)
    if not sight.every_pool and edition == "enterprise":
        caveats.append(POOLS_UNSEEN)
    if not sight.every_namespace:
        caveats.insert(0, PARTIAL)
    settings = settings or _Settings()
    if settings.pause_eval_broker:
        caveats.append(BROKER_PAUSED)
    if settings.reject_job_registration and not sight.is_management:
        caveats.append(REGISTRATION_REJECTED)
    namespaces = api.get("/v1/namespaces", list[_Namespace])
    names = tuple(each.name for each in namespaces)
    admission = Admission(
        region,
        other_regions,
        {each.name: each.model() for each in namespaces},
        sight.every_namespace,
        read_limits(api, region, release, names),
    )
    rules = Rules(
        versions[0],
        edition,
        settings.algorithm or "binpack",
        tuple(kind for kind in _JOB_TYPES if getattr(settings.preemption_config, kind)),
        bool(settings.memory_oversubscription_enabled),
        _pools(api) if sight.every_pool and release.has_node_pools else {},
        tuple(each.name for each in namespaces if edition == "enterprise" and not each.quota),
        node_limit=settings.node_limit_for_feasibility_checks or Rules().node_limit,
        admission=admission,
    )
    return Survey(region, names, rules, not sight.every_namespace, tuple(caveats))


def servers(api: Api) -> Servers:
    """Unlike /v1/agent/self, the list of members needs no agent:read."""
    answer, _ = api.get_indexed(
        "/v1/agent/members", _Members, needs="node:read", patience_s=PROBE_PATIENCE_S, region=None
    )
    region = api.connection.region or answer.server_region
    local = [each for each in answer.members if each.tags.get("region") == region]
    alive = [each for each in local if each.status == "alive"] or local
    builds = [each.tags.get("build", "") for each in alive]
    versions = sorted(set(filter(None, map(parse_version, builds))))
    regions = sorted({each.tags.get("region", "") for each in answer.members})
    if not versions:
        known = ", ".join(regions)
        raise NomadtuiError(f'{api.address} knows no region "{region}"; it knows {known}')
    edition: Edition = "enterprise" if "+ent" in builds[0] else "community"
    return Servers(region, versions, edition, tuple(each for each in regions if each != region))


def _version_caveats(versions: list[Version]) -> list[str]:
    oldest, newest = (".".join(map(str, each)) for each in (versions[0], versions[-1]))
    modelled, caveats = NEWEST[:2], []
    if len(versions) > 1:
        caveats.append(f"The servers run Nomad {oldest} to {newest}; this predicts {oldest}.")
    if versions[0][:2] > modelled:
        caveats.append(
            f"Nomad {oldest} is newer than {modelled[0]}.{modelled[1]}, whose rules this predicts."
        )
    return caveats


def _pools(api: Api) -> dict[str, Pool]:
    pools = {}
    for pool in api.get("/v1/node/pools", list[_Pool]):
        own = pool.scheduler_configuration or _Settings()
        pools[pool.name] = Pool(own.algorithm, own.memory_oversubscription_enabled)
    return pools
