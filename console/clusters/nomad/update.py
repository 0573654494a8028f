"""One round of reading for the mirror, to be shown all at once or not at all."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from console.clusters.nomad.allocations import AllocationRecord, DeploymentRecord
from console.clusters.nomad.api import Api
from console.clusters.nomad.evaluations import EvaluationRecord
from console.clusters.nomad.reads import Table
from console.clusters.nomad.servers import Servers
from console.clusters.nomad.survey import Survey, survey
from console.clusters.nomad.volumes import VolumeListing, read_volumes
from console.clusters.protocol import Progress
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

REPORT_EVERY = 25  # reads


class Latest(NamedTuple):
    """A job's latest deployment."""

    create_index: int
    deployment: Deployment


@dataclass
class Update:
    """What has been read so far. None is for what has gone."""

    api: Api
    pool: ThreadPoolExecutor
    state: ClusterState
    survey: Survey
    volumes: VolumeListing
    nodes: dict[str, Node | None] = field(default_factory=dict)
    jobs: dict[JobKey, Job | None] = field(default_factory=dict)
    allocations: dict[str, Allocation | None] = field(default_factory=dict)
    node_names: dict[str, str] = field(default_factory=dict)  # as the allocations give them
    deployments: dict[JobKey, Latest] | None = None  # all of them, if any has changed
    blocked: dict[str, EvaluationRecord] | None = None  # likewise, by ID
    indexes: dict[Table, int] = field(default_factory=dict)
    heard: dict[Table, int] = field(default_factory=dict)

    def start(self, read: Callable[[Api, K], V], keys: Iterable[K]) -> dict[K, Future[V]]:
        return {key: self.pool.submit(read, self.api, key) for key in keys}

    def read_survey(self, servers: Servers) -> None:
        volumes = None
        if not servers.unseen:  # with no nodes, nothing is planned that needs them
            volumes = self.pool.submit(read_volumes, self.api, servers.release, self.volumes)
        found = survey(self.api, servers, self.pool)
        if found.rules != self.state.rules:
            self.state = self.state.with_rules(found.rules)
        if found != self.survey:
            self.survey = found
            self.state = replace(
                self.state,
                partial=found.partial,
                caveats=found.caveats,
                unseen_nodes=found.unseen_nodes,
            )
        if volumes:
            self.take_volumes(volumes.result())

    def take_volumes(self, listing: VolumeListing) -> None:
        self.volumes, self.state = listing, self.state.with_volumes(listing.volumes)

    def allocation_of(self, record: AllocationRecord) -> Allocation:
        self.node_names[record.node_id] = record.node_name
        return record.model(self.state.rules)

    def take_deployments(
        self, records: list[DeploymentRecord], known: Mapping[JobKey, Latest]
    ) -> None:
        latest = self.deployments = dict(known)
        for record in sorted(records, key=lambda each: each.create_index):
            before = latest.get(record.job)
            if before is None:
                latest[record.job] = Latest(record.create_index, record.model())
            elif record.create_index >= before.create_index:
                latest[record.job] = Latest(record.create_index, record.model(before.deployment))

    def without_nodes(self) -> ClusterState:
        """The state of a first reading, enough for lists while the nodes are still on their way."""
        state = self.state.derive(
            jobs=filter(None, self.jobs.values()),
            allocations=filter(None, self.allocations.values()),
        )
        return replace(
            state,
            deployments={key: each.deployment for key, each in (self.deployments or {}).items()},
            unseen_nodes="they are still being read",
            node_names=self.node_names,
        )


def results(
    started: Mapping[K, Future[V]], what: str = "", progress: Progress | None = None
) -> dict[K, V]:
    found: dict[K, V] = {}
    for key, future in started.items():
        if progress and len(found) % REPORT_EVERY == 0:
            progress(what, len(found), len(started))
        found[key] = future.result()
    return found
