"""Which nodes can be drained at once, and which the cluster could do without."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from msgspec import Struct

from embedded_agent.analysis.node_sets import by_name
from embedded_agent.analysis.trials import (
    Progress,
    Trials,
    doubt,
    judged,
    largest,
    unreported,
)
from embedded_agent.model.draft import CancelDrain, Draft, DrainNode
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner
from embedded_agent.scheduler.simulation import ShouldStop

_REFUSALS_BORNE = 12  # nodes that do not go with a batch, before it is taken to be full
_DRAINS_TRIED = 500  # each try drains the whole batch again, so a large one bears fewer
_FIRST_SHARE_GIVEN_UP = 1 / 32


class Batch(NamedTuple):
    nodes: tuple[Node, ...] = ()
    moves: int = 0  # allocations that migrate
    evictions: int = 0


class Stuck(NamedTuple):
    node: Node
    reason: str


class Maintenance(Struct, frozen=True):
    # In order, with each batch back at work before the next. Each fits on the cluster as it is
    # now, and on the cluster as the batches before it are likely to leave it.
    batches: tuple[Batch, ...]
    stuck: tuple[Stuck, ...]  # even alone, their drain leaves work unplaced
    spare: Batch  # all of these could go for good, together


def drains(nodes: Sequence[Node]) -> Draft:
    return Draft(tuple(DrainNode(node.id) for node in nodes))


def maintenance(
    state: ClusterState,
    nodes: Collection[Node],
    at_most: int = 0,
    progress: Progress = unreported,
    should_stop: ShouldStop | None = None,
) -> Maintenance:
    """`at_most` nodes in a batch, if it is set. The batches are large, though not the fewest."""
    able, stuck = [], []
    for done, node in enumerate(
        sorted(nodes, key=lambda n: (state.usage(n.id).fullness, by_name(n)))
    ):
        progress("trying each node alone", done, len(nodes))
        plan = judged(state, drains([node]), should_stop)
        if plan.verdict == "fits":
            able.append(node)
        else:
            stuck.append(Stuck(node, _reason(plan)))

    def gather(on: list[ClusterState], among: list[Node], most: int) -> tuple[Batch, Plan | None]:
        trials = [Trials(each, should_stop) for each in dict.fromkeys(on)]
        return _gather(trials, among, most or len(among))

    progress("finding the spare nodes", 0, 0)
    spare, spare_plan = gather([state], able, 0)
    batches, rest, later = list[Batch](), able, state
    while rest:
        progress("forming batches", len(able) - len(rest), len(able))
        is_spare = not batches and len(spare.nodes) <= (at_most or len(able))
        batch, planned = (spare, spare_plan) if is_spare else gather([state, later], rest, at_most)
        if planned:
            back = Draft(tuple(CancelDrain(node.id) for node in batch.nodes))
            later = planner.plan(planned.after, back, should_stop=should_stop).after
            batches.append(batch)
        else:
            batch = Batch((rest[0],))
            stuck.append(Stuck(rest[0], "it can be drained now, but not after the batches"))
        taken = {node.id for node in batch.nodes}
        rest = [node for node in rest if node.id not in taken]
    return Maintenance(tuple(batches), tuple(sorted(stuck, key=lambda s: by_name(s.node))), spare)


def _reason(plan: Plan) -> str:
    if plan.verdict == "may-not-fit":
        return doubt(plan)
    first, others = plan.failures[0], len(plan.failures) - 1
    more = f" (and {others:,} more)" if others else ""
    return f"{first.job.id}.{first.group}, {first.unplaced:,} unplaced: {first.reason}{more}"


def _gather(trials: list[Trials], nodes: list[Node], most: int) -> tuple[Batch, Plan | None]:
    """A set that is proved on the state of each of the trials, and its plan on the last."""

    def works(chosen: list[Node]) -> bool:
        return not any(each.failing_run(drains(chosen)) for each in trials)

    def proof(chosen: list[Node]) -> Plan | None:
        plan = None
        for each in trials:
            if not (plan := each.proof(drains(chosen))):
                break
        return plan

    chosen, share = _greedily(nodes, most, works), _FIRST_SHARE_GIVEN_UP
    while chosen:
        if plan := proof(chosen):
            kinds = [each.kind for each in plan.actions]
            named = tuple(sorted(chosen, key=by_name))
            return Batch(named, kinds.count("migrate"), kinds.count("evict")), plan
        # Full to the brim, it fails in some runs. Giving up more each time bounds the proofs.
        fewer = len(chosen) - math.ceil(len(chosen) * share)
        chosen, share = _greedily(chosen, fewer, works), min(0.5, 2 * share)
    return Batch(), None


def _greedily(nodes: list[Node], most: int, works: Callable[[list[Node]], bool]) -> list[Node]:
    """Takes the longest run of nodes that works, passes over the next, and goes on."""
    chosen: list[Node] = []

    def longest(guess: int | None) -> int:
        room = min(len(nodes), most - len(chosen))
        return largest(1, room, lambda count: works(chosen + nodes[:count]), guess) or 0

    for refusals in range(_REFUSALS_BORNE):
        count = longest(None if refusals else most)
        chosen, nodes = chosen + nodes[:count], nodes[count + 1 :]
        if refusals * len(chosen) > _DRAINS_TRIED:
            break
    return chosen
