"""A cluster at one moment."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from embedded_agent.model.allocation import Allocation, BlockedEvaluation, Deployment
from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.model.outline import JobOutline, SpecsNeeded
from embedded_agent.model.rules import Rules
from embedded_agent.model.usage import Usage
from embedded_agent.model.volumes import Volumes

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Filed = Mapping[K, Mapping[str, Allocation]]
NodeSearch = Callable[[Node, Collection[Allocation]], list[Allocation]]
_ANSWERS_KEPT = 2048


class _Findings(NamedTuple):
    by_node: Mapping[str, list[Allocation]]  # only the nodes on which something was found
    stale: frozenset[str]  # the nodes that have changed since


@dataclass(frozen=True, eq=False, repr=False)
class ClusterState:
    """Immutable to its readers. Start from `ClusterState(rules)` and `derive` the rest.

    Use `dataclasses.replace` for `deployments` and the fields after it.
    """

    rules: Rules = field(default_factory=Rules)
    nodes: Mapping[str, Node] = field(default_factory=dict)
    jobs: Mapping[JobKey, Job] = field(default_factory=dict)  # some may be a `JobOutline`
    # Earlier versions of a job, for as long as allocations run them or may go back to them.
    older_jobs: Mapping[tuple[JobKey, int], Job] = field(default_factory=dict)
    # Finished allocations are here too, as they decide whether batch work runs again.
    _by_node: Filed[str] = field(default_factory=dict)
    _by_job: Filed[JobKey] = field(default_factory=dict)
    _usage: dict[str, Usage] = field(default_factory=dict)
    # What others have worked out from `nodes` alone. It lasts for as long as they do.
    node_memo: dict[Hashable, Any] = field(default_factory=dict)
    # Likewise, from one job, its allocations, and which of their nodes exist.
    job_memo: dict[JobKey, dict[Hashable, Any]] = field(default_factory=dict)

    deployments: Mapping[JobKey, Deployment] = field(default_factory=dict)  # each job's latest
    index: int = 0  # grows with every change: Nomad's index, or the ledger's revision
    partial: bool = False  # the token may not see every allocation
    caveats: tuple[str, ...] = ()  # warnings that every plan on this state repeats
    salt: str = ""  # set if the jobs' secrets are digests; see `secrets.redact`
    # None where no server has said. Any job that lacks allocations is then taken to wait.
    blocked: Mapping[JobKey, BlockedEvaluation] | None = None
    volumes: Volumes = field(default_factory=Volumes)  # set it through `with_volumes`
    _findings: dict[NodeSearch, _Findings] = field(default_factory=dict)  # see `search_nodes`
    unseen_nodes: str = ""  # why `nodes` is empty though the cluster has some, if it is
    node_names: Mapping[str, str] = field(default_factory=dict)  # of those, by ID
    # See `from_usage`. No copy of a state inherits it.
    _usage_memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def derive(
        self,
        *,
        nodes: Iterable[Node] = (),
        jobs: Iterable[Job] = (),
        older_jobs: Iterable[Job] = (),
        allocations: Iterable[Allocation] = (),
        without_nodes: Iterable[str] = (),
        without_jobs: Iterable[JobKey] = (),
        without_allocations: Iterable[Allocation] = (),
    ) -> "ClusterState":
        """This state with some things added, replaced or removed. It copies only those."""
        added, removed = list(allocations), list(without_allocations)
        new_nodes, gone_nodes = {node.id: node for node in nodes}, set(without_nodes)
        usage = self._usage.copy()
        touched = {*new_nodes, *gone_nodes, *(each.node_id for each in chain(added, removed))}
        for node_id in touched:
            usage.pop(node_id, None)
        findings = {
            search: found._replace(stale=found.stale | touched)
            for search, found in self._findings.copy().items()  # another thread may add to them
        }
        new_jobs, gone_jobs = {job.key: job for job in jobs}, set(without_jobs)
        job_memo = self.job_memo.copy()
        come_or_gone = [*gone_nodes, *(each for each in new_nodes if each not in self.nodes)]
        affected = chain(added, removed, *map(self.allocations_on, come_or_gone))
        for key in chain(new_jobs, gone_jobs, (each.job for each in affected)):
            job_memo.pop(key, None)
        state = replace(
            self,
            _by_node=_refile(self._by_node, added, removed, lambda each: each.node_id),
            _by_job=_refile(self._by_job, added, removed, lambda each: each.job),
            _usage=usage,
            job_memo=job_memo,
            _findings=findings,
        )
        if new_nodes or gone_nodes:
            state = replace(state, nodes=_merge(self.nodes, new_nodes, gone_nodes), node_memo={})
        return state._with_jobs(new_jobs, older_jobs, gone_jobs)

    def _with_jobs(
        self, new: Mapping[JobKey, Job], older: Iterable[Job], gone: set[JobKey]
    ) -> "ClusterState":
        outgoing = [self.jobs[key] for key in new if key in self.jobs]
        outgoing = [job for job in outgoing if not isinstance(job, JobOutline)] + list(older)
        if not (new or gone or outgoing):
            return self
        jobs = _merge(self.jobs, new, gone)
        versions = {**self.older_jobs, **{(job.key, job.version): job for job in outgoing}}
        in_use = {
            (key, version): job
            for (key, version), job in versions.items()
            if key in jobs and jobs[key].version != version and self._is_in_use(key, version)
        }
        return replace(self, jobs=jobs, older_jobs=in_use)

    def _is_in_use(self, key: JobKey, version: int) -> bool:
        if any(each.job_version == version for each in self.allocations_of(key)):
            return True
        return version in self.promoted_versions(key)

    def promoted_versions(self, key: JobKey) -> set[int]:
        """The versions as which a job's allocations move while canaries wait."""
        deployment = self.deployments.get(key)
        if deployment is None:
            return set()
        found = map(deployment.promoted_version, deployment.groups)
        return {version for version in found if version is not None}

    @property
    def notices(self) -> tuple[Notice, ...]:
        return tuple(Notice("cluster", text) for text in self.caveats)

    def with_rules(self, rules: Rules) -> "ClusterState":
        return replace(self, rules=rules, _usage={}, node_memo={}, job_memo={}, _findings={})

    def with_volumes(self, volumes: Volumes) -> "ClusterState":
        if volumes == self.volumes:
            return self
        return replace(self, volumes=volumes, node_memo={}, job_memo={})

    def allocations(self) -> Iterator[Allocation]:
        return chain.from_iterable(each.values() for each in self._by_job.values())

    def allocations_on(self, node_id: str) -> Collection[Allocation]:
        return self._by_node.get(node_id, {}).values()

    def allocations_of(self, job: JobKey) -> Iterable[Allocation]:
        return self._by_job.get(job, {}).values()

    def job_keys(self) -> set[JobKey]:
        """Of purged jobs too, for as long as they have allocations."""
        return {*self.jobs, *self._by_job}

    def unread(self, keys: Iterable[JobKey]) -> list[JobKey]:
        """Those of these jobs whose specification has not been read."""
        return [key for key in dict.fromkeys(keys) if isinstance(self.jobs.get(key), JobOutline)]

    def require_specs(self, keys: Iterable[JobKey]) -> None:
        """Before a loop over jobs, so that all are read in one batch and not one by one."""
        if unread := self.unread(keys):
            raise SpecsNeeded(unread)

    def require_nodes(self) -> None:
        if self.unseen_nodes:
            raise NomadtuiError(f"this needs the cluster's nodes, and {self.unseen_nodes}")

    def node_name(self, node_id: str) -> str:
        node = self.nodes.get(node_id)
        return node.name if node else self.node_names.get(node_id) or node_id[:8]

    def is_same_moment(self, other: "ClusterState") -> bool:
        """Whether the two differ in no more than which jobs have been read."""
        same_work = self.index == other.index and self._by_job is other._by_job
        return same_work and self.nodes is other.nodes and self.rules is other.rules

    def usage(self, node_id: str) -> Usage:
        usage = self._usage.get(node_id)
        if usage is None:
            usage = Usage.of(self.nodes[node_id], self.allocations_on(node_id), self.rules)
            self._usage[node_id] = usage
        return usage

    def usages_so_far(self) -> Mapping[str, Usage]:
        """Those that have been asked for, by node."""
        return self._usage

    def from_nodes(self, question: Hashable, answer: Callable[[], V]) -> V:
        """Work out something that depends on the nodes alone, once for as long as they last.

        States with other allocations and jobs share the answer, so `question` must hold whatever
        else it depends on.
        """
        return _remembered(self.node_memo, question, answer)

    def from_usage(self, question: Hashable, answer: Callable[[], V]) -> V:
        """Likewise for what depends on the room left on the nodes, and so on this very state."""
        return _remembered(self._usage_memo, question, answer)

    def from_job(self, key: JobKey, question: Hashable, answer: Callable[[], V]) -> V:
        """Likewise, for as long as a job and its allocations last."""
        memo = self.job_memo.setdefault(key, {})
        found: V | None = memo.get(question)
        if found is None:
            found = memo[question] = answer()
        return found

    def search_nodes(self, search: NodeSearch) -> Mapping[str, list[Allocation]]:
        """What `search` finds on each node. Derived states search only the changed nodes."""
        known, stale = self._findings.get(search) or ({}, frozenset(self.nodes))
        if not stale:
            return known
        found = {node_id: each for node_id, each in known.items() if node_id not in stale}
        for node_id in stale & self.nodes.keys():
            if allocations := search(self.nodes[node_id], self.allocations_on(node_id)):
                found[node_id] = allocations
        self._findings[search] = _Findings(found, frozenset())
        return found

    def job_of(self, allocation: Allocation) -> Job | None:
        """The version of its job that an allocation runs, if that is known."""
        return self.job_at(allocation.job, allocation.job_version)

    def job_at(self, key: JobKey, version: int) -> Job | None:
        job = self.jobs.get(key)
        if job and job.version == version:
            return job
        return self.older_jobs.get((key, version))

    def find_node(self, name_or_id: str) -> Node:
        """By name, ID or the start of an ID. A name means the node that is not down, if one is."""
        self.require_nodes()
        named = [node for node in self.nodes.values() if name_or_id in (node.name, node.id)]
        found = [node for node in named if node.status != "down"] or named
        if not found and len(name_or_id) > 1:
            found = [node for node in self.nodes.values() if node.id.startswith(name_or_id)]
        if len(found) > 1:
            ids = ", ".join(node.id for node in found[:5])
            raise NomadtuiError(f'"{name_or_id}" names {len(found)} nodes; use an ID: {ids}')
        if not found:
            hint = near_miss(name_or_id, (node.name for node in self.nodes.values()))
            raise NomadtuiError(f'there is no node "{name_or_id}"{hint}')
        return found[0]

    def find_job(self, job_id: str, namespace: str = "default") -> Job:
        """By its ID, or as NAMESPACE/ID. An ID may hold a slash itself, and then it wins."""
        if job := self.jobs.get(JobKey(namespace, job_id)):
            return job
        elsewhere = sorted(key.namespace for key in self.jobs if key.id == job_id)
        if namespace == "*" and len(elsewhere) == 1:
            return self.jobs[JobKey(elsewhere[0], job_id)]
        prefix, _, rest = job_id.partition("/")
        if job := self.jobs.get(JobKey(prefix, rest)):
            return job
        known = {key.id for key in self.jobs} | {"/".join(key) for key in self.jobs if rest}
        hint = near_miss(job_id, known)
        if elsewhere:
            names = " or ".join(f"{each}/{job_id}" for each in elsewhere)
            hint = f"; pass --namespace, as it is in {' and '.join(elsewhere)}, or write {names}"
        raise NomadtuiError(f'there is no job "{job_id}" in the namespace "{namespace}"{hint}')


def _remembered(memo: dict[Hashable, Any], question: Hashable, answer: Callable[[], V]) -> V:
    found: V | None = memo.get(question)
    if found is None:
        if len(memo) > _ANSWERS_KEPT:
            memo.clear()
        found = memo[question] = answer()
    return found


def _merge(old: Mapping[K, V], new: Mapping[K, V], gone: set[K]) -> dict[K, V]:
    merged = {**old, **new}
    for key in gone:
        merged.pop(key, None)
    return merged


def _refile(
    old: Filed[K],
    added: list[Allocation],
    removed: list[Allocation],
    drawer_of: Callable[[Allocation], K],
) -> Filed[K]:
    if not (added or removed):
        return old
    keys = dict.fromkeys(map(drawer_of, chain(removed, added)))
    touched = {key: dict(old.get(key, {})) for key in keys}
    for allocation in removed:
        touched[drawer_of(allocation)].pop(allocation.id, None)
    for allocation in added:
        touched[drawer_of(allocation)][allocation.id] = allocation
    return _merge(old, touched, {key for key, drawer in touched.items() if not drawer})
