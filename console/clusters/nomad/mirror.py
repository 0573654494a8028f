"""Our copy of a cluster's state, and the two ways to bring it up to date: lists, and events."""

import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from msgspec import structs

from console.clusters.nomad import reads
from console.clusters.nomad.allocations import AllocationRecord, DeploymentRecord
from console.clusters.nomad.api import Api
from console.clusters.nomad.evaluations import EvaluationRecord, blocked_by_job
from console.clusters.nomad.events import TOPICS, Event
from console.clusters.nomad.job_list import JobStatus, JobStub
from console.clusters.nomad.node_cache import cache_path, read_nodes, write_nodes
from console.clusters.nomad.reads import TABLES, Table
from console.clusters.nomad.survey import Survey, servers, survey
from console.clusters.nomad.volumes import VolumeListing, have_changed, read_volumes
from console.clusters.protocol import Progress
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.outline import JobOutline
from embedded_agent.model.release import Release
from embedded_agent.model.state import ClusterState

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

# From a near server, more threads would only fight over the interpreter.
NEAR_READS, FAR_READS = 3, 10
# Each change to these has an event of its own topic, so one without was a removal or was missed.
_ANNOUNCED: tuple[Table, ...] = ("nodes", "allocations")


class _Latest(NamedTuple):
    """A job's latest deployment."""

    create_index: int
    deployment: Deployment


@dataclass
class _Update:
    """What has been read, to be shown all at once or not at all. None is for what has gone."""

    api: Api
    pool: ThreadPoolExecutor
    state: ClusterState
    survey: Survey
    volumes: VolumeListing
    nodes: dict[str, Node | None] = field(default_factory=dict)
    jobs: dict[JobKey, Job | None] = field(default_factory=dict)
    allocations: dict[str, Allocation | None] = field(default_factory=dict)
    deployments: dict[JobKey, _Latest] | None = None  # all of them, if any has changed
    blocked: dict[str, EvaluationRecord] | None = None  # likewise, by ID
    indexes: dict[Table, int] = field(default_factory=dict)
    heard: dict[Table, int] = field(default_factory=dict)

    def start(self, read: Callable[[Api, K], V], keys: Iterable[K]) -> dict[K, Future[V]]:
        return {key: self.pool.submit(read, self.api, key) for key in keys}

    def take(self, found: Survey) -> None:
        if found.rules != self.state.rules:
            self.state = self.state.with_rules(found.rules)
        self.survey = found
        self.state = replace(self.state, partial=found.partial, caveats=found.caveats)

    def read_volumes(self) -> None:
        self.volumes = read_volumes(self.api, self.state.rules, self.volumes)
        self.state = self.state.with_volumes(self.volumes.volumes)


def _results(
    started: Mapping[K, Future[V]], what: str = "", progress: Progress | None = None
) -> dict[K, V]:
    found: dict[K, V] = {}
    for key, future in started.items():
        if progress and len(found) % 25 == 0:
            progress(what, len(found), len(started))
        found[key] = future.result()
    return found


class Mirror:
    """Any thread may update it. A failure leaves it as it was."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self.state = ClusterState()
        self.survey = Survey(api.connection.region, (), self.state.rules, False, ())
        self.wants_every_spec = False  # or else jobs stay outlines until they are asked for
        self._release = Release()
        self.listed: dict[Table, int] = {}  # each list's index when it was last read whole
        self._heard: dict[Table, int] = {}  # the index of each one's last event or listing
        self._allocations: dict[str, Allocation] = {}
        self._deployments: dict[JobKey, _Latest] = {}
        self._blocked: dict[str, EvaluationRecord] = {}
        self._volumes = VolumeListing()
        self._lock = threading.Lock()

    @property
    def index(self) -> int:
        return max(self._heard.values(), default=0)

    def has_heard(self, indexes: dict[Table, int]) -> bool:
        own = all(indexes[table] <= self._heard[table] for table in _ANNOUNCED)
        return own and max(indexes.values()) <= self.index

    def indexes(self) -> dict[Table, int]:
        """Where the server's lists stand now."""
        return {table: reads.table_index(self._api, table) for table in self.listed or TABLES}

    def catch_up(self) -> None:
        """Read the lists that have changed since they were last read."""
        self.relist([table for table, at in self.indexes().items() if at != self.listed.get(table)])
        self.recheck_volumes()

    def recheck_volumes(self) -> None:
        """Their events need rights that would cost many tokens the whole stream, so we ask."""
        if have_changed(self._api, self._volumes):
            with self._updating() as update:
                update.read_volumes()

    def resurvey(self) -> None:
        found, known = survey(self._api), self.survey
        if (found.rules.version, found.partial) != (known.rules.version, known.partial):
            self.load()  # what allocations hold, or which of them we see, is no longer the same
            return
        with self._updating() as update:
            if found != known:
                update.take(found)
            update.read_volumes()  # a plugin's health changes them, and not their index

    def load(self, progress: Progress | None = None) -> None:
        found = servers(self._api)  # the quickest way to fail, and to gauge the distance
        self._release = Release(found.versions[0], found.edition)
        self.relist(TABLES, progress, with_survey=True)

    def read_specs(self, keys: Iterable[JobKey], progress: Progress | None = None) -> None:
        with self._updating() as update:
            started = update.start(reads.job, update.state.unread(keys))
            update.jobs = _results(started, "reading jobs", progress)

    def relist(
        self, tables: Iterable[Table], progress: Progress | None = None, with_survey: bool = False
    ) -> None:
        api, tables = self._api, set(tables)
        if not tables:
            return
        with self._updating() as update:
            start = update.pool.submit
            allocations = start(reads.allocations, api) if "allocations" in tables else None
            jobs = start(reads.jobs, api) if "jobs" in tables else None
            outlines_do = self._release.lists_job_versions and not self.wants_every_spec
            statuses = start(reads.job_statuses, api) if jobs and outlines_do else None
            nodes = start(reads.stubs, api, "nodes") if "nodes" in tables else None
            deployments = start(reads.deployments, api) if "deployments" in tables else None
            blocked = start(reads.blocked_evaluations, api) if "evaluations" in tables else None
            if with_survey:
                update.take(survey(api))
                update.read_volumes()
            job_reads = self._changed_jobs(update, *jobs.result(), statuses) if jobs else {}
            node_reads = self._changed_nodes(update, *nodes.result()) if nodes else {}
            update.jobs |= _results(job_reads, "reading jobs", progress)
            update.nodes |= _results(node_reads, "reading nodes", progress)
            if allocations:
                if progress:
                    progress("reading allocations", 0, 0)
                self._take_allocations(update, *allocations.result())
            if deployments:
                records, update.indexes["deployments"] = deployments.result()
                update.deployments = _latest({}, records)
            if blocked and (listed := blocked.result()):
                evaluations, update.indexes["evaluations"] = listed
                update.blocked = {each.id: each for each in evaluations}
        if node_reads and with_survey:
            write_nodes(cache_path(api.address, self.survey.region), self.state.nodes.values())

    def apply(self, events: list[Event]) -> None:
        """Nodes and jobs are read again. The rest is taken as it comes."""
        with self._updating() as update:
            fresh = [each for each in events if each.index > self.listed[TOPICS[each.topic]]]
            nodes = update.start(reads.node, set(_nodes_in(fresh, self.state)))
            jobs = update.start(reads.job, set(_jobs_in(fresh)))
            self._take_allocation_events(update, fresh)
            if records := [record for each in fresh if (record := each.payload.deployment)]:
                update.deployments = _latest(self._deployments, records)
            self._take_evaluation_events(update, events)
            update.nodes, update.jobs = _results(nodes), _results(jobs)
            update.heard = {TOPICS[each.topic]: each.index for each in fresh}

    @contextmanager
    def _updating(self) -> Iterator[_Update]:
        with self._lock:
            pool = ThreadPoolExecutor(NEAR_READS if self._api.is_near else FAR_READS, "nomad-read")
            try:
                update = _Update(self._api, pool, self.state, self.survey, self._volumes)
                yield update
                self._publish(update)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def _changed_nodes(
        self, update: _Update, listed: list[reads.Stub], index: int
    ) -> dict[str, Future[Node | None]]:
        update.indexes["nodes"], known = index, self.state.nodes
        cached = (
            {} if self.listed else read_nodes(cache_path(self._api.address, update.survey.region))
        )
        update.nodes = dict.fromkeys(known.keys() - {stub.id for stub in listed})
        changed = []
        for stub in listed:
            node = known.get(stub.id) or cached.get(stub.id)
            if not node or node.modify_index != stub.modify_index:
                changed.append(stub.id)
            if stub.id not in known:
                update.nodes[stub.id] = node  # in the list's order, with the cache or without
        return update.start(reads.node, changed)

    def _changed_jobs(
        self,
        update: _Update,
        listed: list[JobStub],
        index: int,
        statuses: Future[dict[JobKey, JobStatus]] | None,
    ) -> dict[JobKey, Future[Job | None]]:
        """A job that has been read whole stays so. The others need no request of their own."""
        update.indexes["jobs"], known = index, self.state.jobs
        status_of = statuses.result() if statuses else {}
        to_read = []
        for stub in listed:
            job = known.get(stub.key)
            if job and job.changed_index == stub.modify_index:
                continue
            is_whole = job and not isinstance(job, JobOutline)
            update.jobs[stub.key] = None if is_whole else stub.outline(status_of.get(stub.key))
            if update.jobs[stub.key] is None:
                to_read.append(stub.key)
        for key in known.keys() - {stub.key for stub in listed}:
            update.jobs[key] = None
            if not isinstance(known[key], JobOutline):  # a token may read jobs that it cannot list
                to_read.append(key)
        return update.start(reads.job, to_read)

    def _take_allocations(
        self, update: _Update, listed: Iterable[AllocationRecord], index: int
    ) -> None:
        update.indexes["allocations"], rules, known = index, update.state.rules, self._allocations
        update.allocations = dict.fromkeys(known)  # gone, unless they are listed
        for record in listed:
            if (now := record.model(rules)) == known.get(now.id):
                update.allocations.pop(now.id, None)
            else:
                update.allocations[now.id] = now

    def _take_allocation_events(self, update: _Update, events: list[Event]) -> None:
        """An event does not say which version of its job an allocation runs."""
        newest: dict[str, AllocationRecord] = {}
        unsure = set()
        for event in events:
            if record := event.payload.allocation:
                newest[record.id] = record
                is_placed = event.type == "PlanResult" and record.desired_status == "run"
                if is_placed or record.id not in self._allocations:
                    unsure.add(record.job)
        versions = _results(update.start(reads.allocation_versions, unsure))
        for key, record in newest.items():
            known = self._allocations.get(key)
            version = versions.get(record.job, {}).get(key, known.job_version if known else None)
            if version is not None:  # or else it has been collected already
                versioned = structs.replace(record, job_version=version)
                update.allocations[key] = versioned.model(update.state.rules)

    def _take_evaluation_events(self, update: _Update, events: list[Event]) -> None:
        listed_at = self.listed.get("evaluations")
        if listed_at is None:
            return
        update.blocked = dict(self._blocked)
        for event in events:
            if (record := event.payload.evaluation) and event.index > listed_at:
                update.blocked.pop(record.id, None)
                if record.status == "blocked":
                    update.blocked[record.id] = record

    def _publish(self, update: _Update) -> None:
        changed = list(filter(None, update.allocations.values()))
        gone = [self._allocations[key] for key, each in update.allocations.items() if not each]
        state = update.state
        jobs = {key: job for key, job in update.jobs.items() if job != state.jobs.get(key)}
        nodes = {key: node for key, node in update.nodes.items() if node != state.nodes.get(key)}
        if changed or gone or jobs or nodes:
            state = state.derive(
                nodes=filter(None, nodes.values()),
                jobs=filter(None, jobs.values()),
                allocations=changed,
                without_nodes=[key for key, node in nodes.items() if not node],
                without_jobs=[key for key, job in jobs.items() if not job],
                without_allocations=gone,
            )
            state = _with_running_versions(update, state, {each.job for each in changed} | {*jobs})
        if state.jobs is not self.state.jobs or update.deployments is not None:
            state = self._with_deployments(state, update)
            state = _with_promoted_versions(update, state, self.state)
        if update.blocked is not None:
            self._blocked = update.blocked
            if (blocked := blocked_by_job(update.blocked.values())) != state.blocked:
                state = replace(state, blocked=blocked)
        self._allocations |= {each.id: each for each in changed}
        for each in gone:
            del self._allocations[each.id]
        self.listed = self.listed | update.indexes
        self.survey, self._volumes = update.survey, update.volumes
        # A list of them all starts the count again, as a server restored from a backup does.
        heard = {} if len(update.indexes) == len(self.listed) else self._heard
        news = update.indexes | update.heard
        self._heard = heard | {table: max(at, heard.get(table, 0)) for table, at in news.items()}
        if state is not self.state:
            self.state = replace(state, index=self.index)

    def _with_deployments(self, state: ClusterState, update: _Update) -> ClusterState:
        """One whose job is still unknown waits for it. One whose job was purged goes with it."""
        latest = self._deployments if update.deployments is None else update.deployments
        self._deployments = {
            key: each for key, each in latest.items() if update.jobs.get(key, True)
        }
        models = {
            key: each.deployment for key, each in self._deployments.items() if key in state.jobs
        }
        return state if models == state.deployments else replace(state, deployments=models)


def _with_running_versions(update: _Update, state: ClusterState, keys: set[JobKey]) -> ClusterState:
    """With each version of these jobs that an allocation runs. The lists were not read at once."""
    unknown = {
        (key, each.job_version): each
        for key in keys
        for each in state.allocations_of(key)
        if (each.holds_resources or _may_be_rescheduled(each)) and not state.job_of(each)
    }
    behind = {
        key
        for key, version in unknown
        if key not in state.jobs or state.jobs[key].version < version
    }
    if behind:
        state = state.derive(jobs=filter(None, _results(update.start(reads.job, behind)).values()))
    samples = [
        each for each in unknown.values() if each.job in state.jobs and not state.job_of(each)
    ]
    older = [job for job in _results(update.start(reads.job_of, samples)).values() if job]
    return state.derive(older_jobs=older) if older else state


def _may_be_rescheduled(allocation: Allocation) -> bool:
    """The policy of its own version decides."""
    return (allocation.desired, allocation.status) == ("run", "failed") and not allocation.replaced


def _with_promoted_versions(
    update: _Update, state: ClusterState, before: ClusterState
) -> ClusterState:
    """With the versions that allocations go back to while canaries wait, though none runs them."""
    unknown = [
        (key, version)
        for key, deployment in state.deployments.items()
        if deployment is not before.deployments.get(key)
        for version in {each.promoted_version for each in deployment.groups.values()}
        if version is not None and not state.job_at(key, version)
    ]
    older = [job for job in _results(update.start(reads.job_version, unknown)).values() if job]
    return state.derive(older_jobs=older) if older else state


def _nodes_in(events: list[Event], state: ClusterState) -> Iterator[str]:
    """A node also has an event whenever it reports on an allocation, which leaves it as it was."""
    for event in events:
        if event.topic == "Node":
            sent, known = event.payload.node, state.nodes.get(event.key)
            is_same = sent and known and sent.modify_index == known.modify_index
            if not is_same or event.type == "NodeDeregistration":
                yield event.key
        elif (evaluation := event.payload.evaluation) and evaluation.triggered_by == "node-update":
            yield from filter(None, [evaluation.node_id])


def _jobs_in(events: list[Event]) -> Iterator[JobKey]:
    for event in events:
        evaluation = event.payload.evaluation
        if event.topic == "Job":
            yield JobKey(event.namespace, event.key)
        elif evaluation and evaluation.triggered_by == "job-deregister":
            yield JobKey(event.namespace, evaluation.job_id)


def _latest(
    known: Mapping[JobKey, _Latest], records: list[DeploymentRecord]
) -> dict[JobKey, _Latest]:
    latest = dict(known)
    for record in sorted(records, key=lambda each: each.create_index):
        before = latest.get(record.job)
        if before is None:
            latest[record.job] = _Latest(record.create_index, record.model())
        elif record.create_index >= before.create_index:
            latest[record.job] = _Latest(record.create_index, record.model(before.deployment))
    return latest
