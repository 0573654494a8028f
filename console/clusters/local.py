"""What the embedded, demo and snapshot clusters share: no server, and nothing really runs."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator

from console.clusters.inventory.local import LocalInventory
from console.clusters.inventory.protocol import Inventory
from console.clusters.operations import Operations
from console.clusters.protocol import (
    Early,
    Freshness,
    Identity,
    NoServer,
    Progress,
    Receipt,
    Review,
    RolloutStatus,
    Unsupported,
)
from console.clusters.usage_source import UsageSource
from console.clusters.writes import Adopted, Evidence, Sent, Write
from embedded_agent.model.draft import Draft, IndexedChange, InPlace, JobSource, PublishHardware
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.plan import Plan
from embedded_agent.model.rules import EMBEDDED_RULES
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural


class LocalCluster:
    title: str  # "the demo", for messages
    note = ""  # what a commit means here
    keeps_settings = False  # whether variables and the scheduler's settings can be changed

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.state = ClusterState(EMBEDDED_RULES)
        self.freshness = Freshness()
        self._changed: Callable[[], None] = lambda: None

    def load(self, progress: Progress | None = None) -> ClusterState:
        raise NotImplementedError

    def load_lists(
        self, progress: Progress | None = None, early: Early | None = None
    ) -> ClusterState:
        return self.load(progress)

    def load_node(self, node_id: str) -> ClusterState:
        return self.load()

    def read_specs(self, keys: Iterable[JobKey], progress: Progress | None = None) -> ClusterState:
        return self.state

    def watch(self, changed: Callable[[], None]) -> None:
        self._changed = changed

    def parse_job(self, source: JobSource) -> Job:
        raise Unsupported(f"{self.title} has no Nomad server to read the file with")

    def refusal(self, draft: Draft) -> str:
        if self.identity.read_only:
            return f"{self.title} is open read-only"
        if draft.hypothetical:
            return "the draft supposes a made-up node, loss or reservation; take that out to commit"
        if any(isinstance(each, InPlace | PublishHardware) for each in draft.changes):
            return f"nothing really runs in {self.title}; this needs a Nomad cluster"
        if not self.keeps_settings and any(isinstance(c, IndexedChange) for c in draft.changes):
            return f"{self.title} keeps no settings or variables; this needs a Nomad cluster"
        return ""

    def own_plan(self, state: ClusterState, draft: Draft) -> Plan:
        raise Unsupported(f"{self.title} has no Nomad server to ask for a plan")

    def review(self, draft: Draft, plan: Plan) -> Review:
        return Review(note=self.note)

    def prepare(self, draft: Draft, plan: Plan) -> list[Write]:
        if refusal := self.refusal(draft):
            raise Unsupported(refusal)
        return [Write(draft.changes, Adopted(plan.state.index, _digest(plan.after)))]

    def send(self, write: Write, plan: Plan) -> Sent:
        self._adopt(plan)
        self._changed()
        return Sent(self.state.index)

    def verify(self, write: Write) -> None:
        """Adopting a plan is atomic, so it has no races."""

    def has_landed(self, evidence: Evidence) -> bool | None:
        if not isinstance(evidence, Adopted):
            return None
        if self.state.index == evidence.index_before:
            return False
        return True if _digest(self.state) == evidence.digest else None

    def _adopt(self, plan: Plan) -> None:
        """Make `plan.after` the state, or raise `Conflict`."""
        raise Unsupported(f"{self.title} cannot be changed")

    def follow(self, receipt: Receipt, plan: Plan) -> Iterator[RolloutStatus]:
        placed = {action.new.id for action in plan.actions if action.new}
        landed = tuple(each for each in plan.after.allocations() if each.id in placed)
        summary = f"{plural(len(landed), 'allocation')} recorded"
        if unplaced := sum(failure.unplaced for failure in plan.immediate_failures):
            yield RolloutStatus("blocked", f"{summary}, and {unplaced:,} found no room", landed)
        elif any(group.awaiting_promotion for group in plan.outcome):
            yield RolloutStatus(
                "awaiting-promotion", f"{summary}; canaries await promotion", landed
            )
        else:
            yield RolloutStatus("successful", summary if landed else "recorded", landed)

    def run_support(self) -> None:
        """A commit takes effect at once here, and no other workstation has this cluster."""

    def operations(self) -> Operations:
        raise NoServer(f"nothing really runs in {self.title}; this needs a Nomad cluster")

    def usage_source(self) -> UsageSource | None:
        return None

    def inventory(self) -> Inventory:
        return LocalInventory(self.title, lambda: self.state)

    def environment(self) -> dict[str, str]:
        return {}

    def core_load(self, node_id: str) -> dict[int, float]:
        raise Unsupported(f"nothing really runs in {self.title}, so its cores have no load")

    def close(self) -> None:
        self._changed = lambda: None


def _digest(state: ClusterState) -> str:
    """Of all that a commit can change."""
    facts = (
        sorted((job.key, job.version, job.stopped) for job in state.jobs.values()),
        sorted((each.id, each.desired, each.job_version) for each in state.allocations()),
        sorted((node.id, node.eligible, bool(node.drain)) for node in state.nodes.values()),
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()
