"""What the loss of each node, or of each set of nodes, would leave unplaced."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from embedded_agent.analysis import node_sets
from embedded_agent.analysis.node_sets import NODE
from embedded_agent.analysis.trials import GroupKey, Progress, doubt, judged, unreported
from embedded_agent.model.draft import Draft, LoseNode
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Failure, Verdict
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.simulation import ShouldStop, Stopped


class Outage(NamedTuple):
    """A group whose every instance is on the nodes that are lost."""

    job: JobKey
    group: str
    instances: int
    recovers: bool  # at least one starts again elsewhere


class Loss(Struct, frozen=True):
    name: str  # of the node, or the value that the nodes share
    nodes: tuple[Node, ...]
    allocations: int  # that run there
    verdict: Verdict = "fits"  # only `fits` is safe
    failures: tuple[Failure, ...] = ()
    outages: tuple[Outage, ...] = ()
    evictions: int = 0
    doubt: str = ""  # why it only may not fit
    worse: tuple[str, ...] = ()  # than without the staged change

    @property
    def unplaced(self) -> int:
        return sum(each.unplaced for each in self.failures)

    @property
    def safe(self) -> bool:
        return self.verdict == "fits"


def losses(
    state: ClusterState,
    by: str = NODE,
    before: ClusterState | None = None,
    progress: Progress = unreported,
    should_stop: ShouldStop | None = None,
) -> Iterator[Loss]:
    """One after another. With `before`, each says how it is worse than it was there."""
    now, earlier = _Losses(state, should_stop), _Losses(before or state, should_stop)
    domains = _domains(state, by)
    for done, (name, nodes) in enumerate(domains):
        if should_stop and should_stop():
            raise Stopped
        progress("trying each loss", done, len(domains))
        loss = now.of(name, nodes)
        if before and (loss.outages or not loss.safe):
            was = earlier.of(name, [before.nodes[n.id] for n in nodes if n.id in before.nodes])
            loss = structs.replace(loss, worse=tuple(_worsenings(was, loss)))
        yield loss


def worst_first(found: Sequence[Loss]) -> list[Loss]:
    return sorted(
        found, key=lambda each: (not each.worse, each.safe, -each.unplaced, -len(each.outages))
    )


def _domains(state: ClusterState, by: str) -> list[tuple[str, list[Node]]]:
    found = node_sets.domains(state, by).items()
    return [(nodes[0].name if by == NODE else name, nodes) for name, nodes in found]


class _Losses:
    def __init__(self, state: ClusterState, should_stop: ShouldStop | None) -> None:
        self._state, self._should_stop = state, should_stop
        self._running = Counter[GroupKey](
            [(each.job, each.group) for each in state.allocations() if each.live]
        )

    def of(self, name: str, nodes: list[Node]) -> Loss:
        state = self._state
        here = Counter[GroupKey](
            [(a.job, a.group) for node in nodes for a in state.allocations_on(node.id) if a.live]
        )
        if not (here or state.partial):
            return Loss(name, tuple(nodes), 0)
        found = judged(state, Draft(tuple(LoseNode(node.id) for node in nodes)), self._should_stop)
        left = {(each.job, each.group): each.running for each in found.outcome}
        outages = [
            Outage(*group, count, recovers=bool(left.get(group)))
            for group, count in sorted(here.items())
            if count == self._running[group]
        ]
        return Loss(
            name,
            tuple(nodes),
            here.total(),
            found.verdict,
            found.failures,
            tuple(outages),
            sum([each.kind == "evict" for each in found.actions]),
            doubt(found),
        )


def _worsenings(was: Loss, now: Loss) -> Iterator[str]:
    if now.unplaced > was.unplaced:
        yield f"{now.unplaced:,} unplaced, where it was {was.unplaced:,}"
    elif was.safe and not now.safe:
        yield "it was safe"
    known = {each[:2] for each in was.outages}
    for each in now.outages:
        if each[:2] not in known:
            yield f"{each.job.id}.{each.group} now has every instance there"
