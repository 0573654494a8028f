"""Our copy of a cluster's state, and the two ways to bring it up to date: lists, and events."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from console.clusters.nomad import reads
from console.clusters.nomad.allocations import AllocationRecord
from console.clusters.nomad.api import Api
from console.clusters.nomad.evaluations import EvaluationRecord, blocked_by_job
from console.clusters.nomad.events import TOPICS, Event, changed_jobs, changed_nodes
from console.clusters.nomad.job_list import JobStatus, JobStub
from console.clusters.nomad.job_versions import with_promoted_versions, with_running_versions
from console.clusters.nomad.node_cache import cache_path, read_nodes, write_nodes
from console.clusters.nomad.reads import TABLES, Table
from console.clusters.nomad.servers import Servers, read_servers
from console.clusters.nomad.survey import Survey
from console.clusters.nomad.update import Latest, Update, results
from console.clusters.nomad.volumes import VolumeListing, have_changed, read_volumes
from console.clusters.protocol import Early, Progress
from embedded_agent.fingerprint.this_host import ThisHost
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.outline import JobOutline
from embedded_agent.model.release import Release
from embedded_agent.model.state import ClusterState

T = TypeVar("T")

EARLY_AFTER_S = 0.2  # if the nodes take longer than this, the other lists are shown without them
# From a near server, more threads would only fight over the interpreter.
NEAR_READS, FAR_READS = 3, 10
# Each change to these has an event of its own topic, so one without was a removal or was missed.
_ANNOUNCED: tuple[Table, ...] = ("nodes", "allocations")


def _tables_of(servers: Servers) -> list[Table]:
    return [table for table in TABLES if table != "nodes" or not servers.unseen]


class Mirror:
    """Any thread may update it. A failure leaves it as it was."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._host = ThisHost(api.address)
        self.state = ClusterState()
        self.survey = Survey(api.connection.region, (), self.state.rules, False, ())
        self.wants_every_spec = False  # or else jobs stay outlines until they are asked for
        self._release = Release()
        self.listed: dict[Table, int] = {}  # each list's index when it was last read whole
        self._heard: dict[Table, int] = {}  # the index of each one's last event or listing
        self._allocations: dict[str, Allocation] = {}
        self._deployments: dict[JobKey, Latest] = {}
        self._blocked: dict[str, EvaluationRecord] = {}
        self._volumes = VolumeListing()
        self._lock = threading.Lock()

    @property
    def index(self) -> int:
        return max(self._heard.values(), default=0)

    def has_heard(self, indexes: dict[Table, int]) -> bool:
        own = all(indexes[table] <= self._heard[table] for table in _ANNOUNCED if table in indexes)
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
                update.take_volumes(read_volumes(self._api, update.state.rules, update.volumes))

    def resurvey(self) -> None:
        """With the volumes, as a plugin's health changes them and not their index."""
        servers = read_servers(self._api)
        self._release = servers.release
        with self._updating() as update:
            update.read_survey(servers)
            if update.survey.outlook != self.survey.outlook:
                self._read_lists(update, _tables_of(servers))

    def load(self, progress: Progress | None = None, early: Early | None = None) -> None:
        servers = read_servers(self._api)  # the quickest way to fail, and to gauge the distance
        self._release = servers.release
        with self._updating() as update:
            has_new_nodes = self._read_lists(update, _tables_of(servers), servers, progress, early)
        if has_new_nodes:
            write_nodes(self._cache_path(self.survey), self.state.nodes.values())

    def load_node(self, node_id: str) -> None:
        servers = read_servers(self._api)
        self._release = servers.release
        with self._updating() as update:
            update.read_survey(servers)
            update.nodes = {node_id: reads.node(self._api, node_id)}

    def read_specs(self, keys: Iterable[JobKey], progress: Progress | None = None) -> None:
        with self._updating() as update:
            started = update.start(reads.job, update.state.unread(keys))
            update.jobs = results(started, "reading jobs", progress)

    def relist(self, tables: Iterable[Table]) -> None:
        if wanted := set(tables):
            with self._updating() as update:
                self._read_lists(update, wanted)

    def _read_lists(
        self,
        update: Update,
        tables: Collection[Table],
        servers: Servers | None = None,
        progress: Progress | None = None,
        early: Early | None = None,
    ) -> bool:
        """With `servers`, the survey too. Returns whether any node had to be read."""

        def start(table: Table, read: Callable[[Api], T]) -> Future[T] | None:
            return update.pool.submit(read, self._api) if table in tables else None

        outlines_do = self._release.lists_job_versions and not self.wants_every_spec
        # Later, this thread reads them: malloc would keep that answer's room for each new thread.
        allocations = None if self.listed else start("allocations", reads.allocations)
        nodes = start("nodes", reads.nodes)
        jobs = start("jobs", reads.jobs)
        statuses = start("jobs", reads.job_statuses) if outlines_do else None
        deployments = start("deployments", reads.deployments)
        blocked = start("evaluations", reads.blocked_evaluations)
        if progress:
            progress("reading the lists", 0, 0)
        if servers:
            update.read_survey(servers)
        if update.survey.unseen_nodes:
            update.nodes = dict.fromkeys(self.state.nodes)
        job_reads = self._changed_jobs(update, *jobs.result(), statuses) if jobs else {}
        node_reads = self._changed_nodes(update, *nodes.result()) if nodes else {}
        if "allocations" in tables:
            answer = allocations.result() if allocations else reads.allocations(self._api)
            self._take_allocations(update, *answer)
        if deployments:
            records, update.indexes["deployments"] = deployments.result()
            update.take_deployments(records, known={})
        if blocked and (listed := blocked.result()):
            evaluations, update.indexes["evaluations"] = listed
            update.blocked = {each.id: each for each in evaluations}
        update.jobs |= results(job_reads, "reading jobs", progress)
        if early and not self.listed and wait(node_reads.values(), EARLY_AFTER_S).not_done:
            early(update.without_nodes())
        update.nodes |= results(node_reads, "reading nodes", progress)
        return bool(node_reads)

    def apply(self, events: list[Event]) -> None:
        """Nodes and jobs are read again. The rest is taken as it comes."""
        with self._updating() as update:
            fresh = [each for each in events if each.index > self.listed.get(TOPICS[each.topic], 0)]
            node_ids = set(changed_nodes(fresh, self.state)) if "nodes" in self.listed else set()
            nodes = update.start(reads.node, node_ids)
            jobs = update.start(reads.job, set(changed_jobs(fresh)))
            self._take_allocation_events(update, fresh)
            if records := [record for each in fresh if (record := each.payload.deployment)]:
                update.take_deployments(records, self._deployments)
            self._take_evaluation_events(update, events)
            update.nodes, update.jobs = results(nodes), results(jobs)
            update.heard = {TOPICS[each.topic]: each.index for each in fresh}

    def _cache_path(self, survey: Survey) -> Path:
        return cache_path(self._api.address, survey.region)

    @contextmanager
    def _updating(self) -> Iterator[Update]:
        with self._lock:
            pool = ThreadPoolExecutor(NEAR_READS if self._api.is_near else FAR_READS, "nomad-read")
            try:
                update = Update(self._api, pool, self.state, self.survey, self._volumes)
                yield update
                self._publish(update)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def _changed_nodes(
        self, update: Update, listed: list[reads.Stub], index: int
    ) -> dict[str, Future[Node | None]]:
        update.indexes["nodes"], known = index, self.state.nodes
        cached = {} if self.listed else read_nodes(self._cache_path(update.survey))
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
        update: Update,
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
        self, update: Update, listed: Iterable[AllocationRecord], index: int
    ) -> None:
        update.indexes["allocations"], known = index, self._allocations
        update.allocations = dict.fromkeys(known)  # gone, unless they are listed
        for record in listed:
            if (now := update.allocation_of(record)) == known.get(now.id):
                update.allocations.pop(now.id, None)
            else:
                update.allocations[now.id] = now

    def _take_allocation_events(self, update: Update, events: list[Event]) -> None:
        """An event does not say which version of its job an allocation runs."""
        newest: dict[str, AllocationRecord] = {}
        unsure = set()
        for event in events:
            if record := event.payload.allocation:
                newest[record.id] = record
                is_placed = event.type == "PlanResult" and record.desired_status == "run"
                if is_placed or record.id not in self._allocations:
                    unsure.add(record.job)
        versions = results(update.start(reads.allocation_versions, unsure))
        for key, record in newest.items():
            known = self._allocations.get(key)
            version = versions.get(record.job, {}).get(key, known.job_version if known else None)
            if version is not None:  # or else it has been collected already
                versioned = structs.replace(record, job_version=version)
                update.allocations[key] = update.allocation_of(versioned)

    def _take_evaluation_events(self, update: Update, events: list[Event]) -> None:
        listed_at = self.listed.get("evaluations")
        if listed_at is None:
            return
        update.blocked = dict(self._blocked)
        for event in events:
            if (record := event.payload.evaluation) and event.index > listed_at:
                update.blocked.pop(record.id, None)
                if record.status == "blocked":
                    update.blocked[record.id] = record

    def _publish(self, update: Update) -> None:
        changed = list(filter(None, update.allocations.values()))
        gone = [self._allocations[key] for key, each in update.allocations.items() if not each]
        state = update.state
        jobs = {key: job for key, job in update.jobs.items() if job != state.jobs.get(key)}
        read = {key: node and self._host.merged_into(node) for key, node in update.nodes.items()}
        nodes = {key: node for key, node in read.items() if node != state.nodes.get(key)}
        if changed or gone or jobs or nodes:
            state = state.derive(
                nodes=filter(None, nodes.values()),
                jobs=filter(None, jobs.values()),
                allocations=changed,
                without_nodes=[key for key, node in nodes.items() if not node],
                without_jobs=[key for key, job in jobs.items() if not job],
                without_allocations=gone,
            )
            state = with_running_versions(update, state, {each.job for each in changed} | {*jobs})
        if state.jobs is not self.state.jobs or update.deployments is not None:
            state = self._with_deployments(state, update)
            state = with_promoted_versions(update, state, self.state)
        if update.blocked is not None:
            self._blocked = update.blocked
            if (blocked := blocked_by_job(update.blocked.values())) != state.blocked:
                state = replace(state, blocked=blocked)
        if state.unseen_nodes and not update.node_names.items() <= state.node_names.items():
            state = replace(state, node_names={**state.node_names, **update.node_names})
        self._allocations |= {each.id: each for each in changed}
        for each in gone:
            del self._allocations[each.id]
        self.listed = self.listed | update.indexes
        if state.unseen_nodes:
            self.listed.pop("nodes", None)
        self.survey, self._volumes = update.survey, update.volumes
        # A list of them all starts the count again, as a server restored from a backup does.
        heard = {} if len(update.indexes) == len(self.listed) else self._heard
        news = update.indexes | update.heard
        self._heard = heard | {table: max(at, heard.get(table, 0)) for table, at in news.items()}
        if state is not self.state:
            self.state = replace(state, index=self.index)

    def _with_deployments(self, state: ClusterState, update: Update) -> ClusterState:
        """One whose job is still unknown waits for it. One whose job was purged goes with it."""
        latest = self._deployments if update.deployments is None else update.deployments
        self._deployments = {
            key: each for key, each in latest.items() if update.jobs.get(key, True)
        }
        models = {
            key: each.deployment for key, each in self._deployments.items() if key in state.jobs
        }
        return state if models == state.deployments else replace(state, deployments=models)
