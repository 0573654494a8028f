"""What decides how a cluster schedules, apart from its nodes and work: version and settings."""

from concurrent.futures import Executor
from typing import NamedTuple

from msgspec import field

from console.clusters.nomad.access import Sight, read_sight
from console.clusters.nomad.api import Api
from console.clusters.nomad.failures import BadToken, Barred, Denied
from console.clusters.nomad.job_limits import limits_from_configuration, limits_from_validation
from console.clusters.nomad.servers import Servers
from console.clusters.nomad.wire import Record
from console.clusters.protocol import NO_LEADER
from embedded_agent.model.admission import Admission, Allowed, Capabilities
from embedded_agent.model.job import JobType
from embedded_agent.model.release import NEWEST, Release, Version
from embedded_agent.model.rules import Algorithm, Pool, Rules

PARTIAL = (
    "The ACL token may not see every namespace, so nodes can be fuller than they look and nothing "
    'is certain. A policy with namespace "*" { policy = "read" } mends that.'
)
_DEFAULTS = (
    "so Nomad's defaults are assumed: binpack, preemption by system jobs only, and no memory "
    "oversubscription."
)
ASSUMED = f"The ACL token cannot read the scheduler's configuration (operator:read), {_DEFAULTS}"
LACKS_NODE_READ = "the ACL token lacks node:read"
NODES_UNSEEN = (
    "The ACL token lacks node:read, so nodes cannot be shown, and only Nomad's own plan checks a "
    "change. That covers the first step of a rollout, and not the rest."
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
    unseen_nodes: str = ""  # why nodes cannot be read

    @property
    def outlook(self) -> tuple[object, ...]:
        """What decides how much allocations hold, and which allocations and nodes we see."""
        return self.rules.version, self.partial, self.unseen_nodes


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


class PoolRecord(Record, frozen=True):
    name: str
    description: str = ""
    meta: dict[str, str] | None = None
    scheduler_configuration: _Settings | None = None

    def model(self) -> Pool:
        own = self.scheduler_configuration or _Settings()
        return Pool(own.algorithm, own.memory_oversubscription_enabled)


class _Capabilities(Record, frozen=True):
    enabled_task_drivers: tuple[str, ...] | None = None
    disabled_task_drivers: tuple[str, ...] | None = None
    enabled_network_modes: tuple[str, ...] | None = None
    disabled_network_modes: tuple[str, ...] | None = None


class NamespaceRecord(Record, frozen=True):
    name: str
    description: str = ""
    meta: dict[str, str] | None = None
    quota: str = ""
    capabilities: _Capabilities | None = None

    def model(self) -> Capabilities:
        own = self.capabilities or _Capabilities()
        return Capabilities(
            Allowed(own.enabled_task_drivers or (), own.disabled_task_drivers or ()),
            Allowed(own.enabled_network_modes or (), own.disabled_network_modes or ()),
        )


_JOB_TYPES: tuple[JobType, ...] = ("service", "batch", "system", "sysbatch")


def survey(api: Api, servers: Servers, pool: Executor) -> Survey:
    """Its reads run side by side in the pool, since each may cost a long round trip."""
    if servers.unseen:
        return _survey_without_nodes(api, servers)
    region, release = servers.region, servers.release
    reading_sight = pool.submit(_sight_and_pools, api, release)
    reading_settings = pool.submit(_settings, api)
    reading_limits = pool.submit(limits_from_configuration, api, region, release)
    namespaces = api.get("/v1/namespaces", list[NamespaceRecord])
    names = tuple(each.name for each in namespaces)
    sight, pools = reading_sight.result()
    settings, assumed = reading_settings.result()
    admission = Admission(
        region,
        servers.other_regions,
        {each.name: each.model() for each in namespaces},
        sight.every_namespace,
        reading_limits.result() or limits_from_validation(api, region, names),
    )
    is_enterprise = release.edition == "enterprise"
    rules = Rules(
        release.version,
        release.edition,
        settings.algorithm or "binpack",
        tuple(kind for kind in _JOB_TYPES if getattr(settings.preemption_config, kind)),
        bool(settings.memory_oversubscription_enabled),
        pools,
        tuple(each.name for each in namespaces if is_enterprise and not each.quota),
        node_limit=settings.node_limit_for_feasibility_checks or Rules().node_limit,
        admission=admission,
    )
    possible = [
        (NO_LEADER, api.known.leaderless_since > 0),
        (PARTIAL, not sight.every_namespace),
        (assumed, assumed != ""),
        (POOLS_UNSEEN, is_enterprise and not sight.every_pool),
        (BROKER_PAUSED, settings.pause_eval_broker),
        (REGISTRATION_REJECTED, settings.reject_job_registration and not sight.is_management),
    ]
    caveats = (*(text for text, holds in possible if holds), *_version_caveats(servers.versions))
    return Survey(region, names, rules, not sight.every_namespace, caveats)


def _survey_without_nodes(api: Api, servers: Servers) -> Survey:
    """Nomad's own plan judges every change then, so its settings do not matter to us."""
    names = tuple(each.name for each in api.get("/v1/namespaces", list[NamespaceRecord]))
    admission = Admission(servers.region, servers.other_regions, limits=None)
    rules = Rules(servers.release.version, servers.release.edition, admission=admission)
    caveats = (NO_LEADER, NODES_UNSEEN) if api.known.leaderless_since else (NODES_UNSEEN,)
    return Survey(servers.region, names, rules, True, caveats, unseen_nodes=LACKS_NODE_READ)


def _sight_and_pools(api: Api, release: Release) -> tuple[Sight, dict[str, Pool]]:
    sight = read_sight(api)
    try:
        return sight, _pools(api) if sight.every_pool and release.has_node_pools else {}
    except Barred:
        return sight._replace(every_pool=False), {}


def _settings(api: Api) -> tuple[_Settings, str]:
    """With a caveat, if they had to be assumed."""
    try:
        found = api.get("/v1/operator/scheduler/configuration", _Configuration)
    except BadToken:
        raise
    except Denied:
        return _Settings(), ASSUMED
    except Barred as refusal:
        return _Settings(), f"The scheduler's configuration is unknown, {_DEFAULTS} Why: {refusal}."
    return found.scheduler_config or _Settings(), ""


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
    return {pool.name: pool.model() for pool in api.get_list("/v1/node/pools", PoolRecord)}
