"""Where each node of a maintenance stands, and what the cluster says of it."""

from typing import Literal

from msgspec import Struct

from console.committing.runs import health
from console.committing.runs.health import Stop, Waiting
from console.reports.document import capped
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.node import Drain, Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.placement.feasibility import Feasibility

Stage = Literal[
    "to-do",
    "moving",  # its work is leaving
    "drained",
    "working",  # its command has begun
    "handed-over",  # the run has stopped for the operator to work on it
    "failed",  # its command has, and the run has yet to stop for that
    "returning",
    "done",
    "skipped",
]


class Visit(Struct, omit_defaults=True):
    id: str
    name: str
    batch: int  # as it was proposed
    stage: Stage = "to-do"
    failure: str = ""
    # What it had before its drain:
    drivers: tuple[str, ...] = ()
    system_groups: tuple[GroupKey, ...] = ()
    namesakes: tuple[str, ...] = ()  # the IDs of other nodes of that name

    def begin(self, state: ClusterState) -> None:
        node, live = state.nodes[self.id], [a for a in state.allocations_on(self.id) if a.live]
        self.stage = "moving"
        self.drivers = tuple(name for name, is_healthy in node.drivers.items() if is_healthy)
        self.system_groups = tuple((a.job, a.group) for a in live if _is_system(state, a))
        self.namesakes = tuple(each.id for each in self._named_alike(state))

    def come_back(self, state: ClusterState) -> Node | None:
        """The node if it is ready. One that was installed afresh has the same name and a new ID."""
        newcomers = [each for each in self._named_alike(state) if each.id not in self.namesakes]
        found = (*newcomers, state.nodes.get(self.id))
        return next((each for each in found if each and each.status == "ready"), None)

    def absence(self, state: ClusterState) -> Waiting | None:
        node = self.come_back(state)
        if node is None:
            return Waiting(f"{self.name} is not ready")
        if missing := [name for name in self.drivers if not node.drivers.get(name)]:
            return Waiting(f"on {self.name}, the driver {', '.join(missing)} is not healthy")
        return None

    def missing_system_jobs(self, state: ClusterState) -> Waiting | None:
        """Raises if one of them has failed there."""
        node = self.come_back(state)
        if node is None or not node.accepts_work:
            return self.absence(state)
        for key in self.system_groups:
            here = [a for a in state.allocations_on(node.id) if (a.job, a.group) == key]
            if any(map(health.is_serving, here)):
                continue
            latest = max(here, key=lambda each: each.created_at, default=None)
            if latest and latest.desired == "run" and health.has_failed(latest):
                raise Stop(f"a system job is not back: {health.failure_words(state, latest)}")
            if _belongs_on(state, key, node):
                return Waiting(f"{health.group_name(key)} is not running on {self.name}")
        return None

    def _named_alike(self, state: ClusterState) -> list[Node]:
        return [n for n in state.nodes.values() if n.name == self.name and n.id != self.id]


def occupants(state: ClusterState, node_id: str, drain: Drain) -> list[Allocation]:
    """What must have stopped before the node counts as drained."""
    running = [a for a in state.allocations_on(node_id) if a.status in ("pending", "running")]
    return [each for each in running if not (drain.ignore_system and _is_system(state, each))]


def names_of(visits: list[Visit]) -> str:
    return ", ".join(capped([each.name for each in visits], 8, str))


def _is_system(state: ClusterState, allocation: Allocation) -> bool:
    job = state.jobs.get(allocation.job)
    return job is not None and job.type == "system"


def _belongs_on(state: ClusterState, key: GroupKey, node: Node) -> bool:
    """The job may have been changed or stopped since, or the node's attributes by its patch."""
    job = state.jobs.get(key[0])
    group = job.group(key[1]) if job and not job.stopped else None
    if not (job and group and group.count):
        return False
    return Feasibility(job, group, state.rules, state.volumes).suits(node)
