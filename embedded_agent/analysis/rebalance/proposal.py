"""A rebalance from its terms to its moves."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from embedded_agent.analysis.rebalance.improvement import Improvement
from embedded_agent.analysis.rebalance.layout import Layout
from embedded_agent.analysis.rebalance.misplaced import is_misplaced
from embedded_agent.analysis.rebalance.movable import Reason, matches, names_of
from embedded_agent.analysis.rebalance.moves import Move, Replay
from embedded_agent.analysis.rebalance.search import Limit
from embedded_agent.analysis.rebalance.survival import Coverage, Survival
from embedded_agent.analysis.rebalance.terms import Terms
from embedded_agent.analysis.trials import Progress, judged, unreported
from embedded_agent.model.draft import Draft
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.simulation import ShouldStop

NOTHING = Draft()


class Left(NamedTuple):
    """Allocations of one group that stay where they are, whatever the goal."""

    job: JobKey
    group: str
    reasons: tuple[Reason, ...]
    misplaced: bool  # though their nodes no longer meet their constraints
    allocations: int


class RebalanceProposal(Struct, frozen=True):
    terms: Terms
    before: ClusterState
    after: ClusterState  # if every move lands where it is meant to
    moves: tuple[Move, ...]  # in order
    emptied: tuple[Node, ...]  # they could then go, and `survive` would still hold
    left: tuple[Left, ...]
    limit: Limit
    losses: Coverage | None  # that were simulated, to keep `survive`
    wanted: Draft  # what room is made for
    wanted_plan: Plan | None  # of that, after the moves
    notices: tuple[Notice, ...]

    @property
    def falls_short(self) -> bool:
        """Whether what room is made for still does not fit."""
        return bool(self.wanted_plan and self.wanted_plan.verdict != "fits")


def propose(
    state: ClusterState,
    terms: Terms,
    wanted: Draft = NOTHING,
    progress: Progress = unreported,
    should_stop: ShouldStop | None = None,
) -> RebalanceProposal:
    """`wanted` runs the jobs that the goal `room` is for."""
    layout = Layout(state, terms, wanted, should_stop)
    found = Improvement(layout, progress)
    progress("judging the moves", 0, 0)
    replay = Replay(layout, found.hops)
    after = layout.outcome()
    plan = judged(after, wanted, should_stop) if wanted.changes else None
    occupied = {each.node_id for each in layout.work}
    notices = [*state.notices, *_unmatched(layout), *replay.notices(), *_exposed(found)]
    if plan and plan.verdict == "fits" and replay.moves and terms.survive:
        notices += _weakened_by(plan, terms, progress, should_stop)
    return RebalanceProposal(
        terms,
        state,
        after,
        replay.moves,
        tuple(state.nodes[n] for n in layout.nodes if n in occupied and n in found.spare),
        tuple(_left(layout)),
        found.limit,
        found.coverage,
        wanted,
        plan,
        tuple(dict.fromkeys(notices)),
    )


def _left(layout: Layout) -> Iterator[Left]:
    """The allocations that are left where they are, counted by group. The misplaced come first."""
    counts = Counter[tuple[JobKey, str, tuple[Reason, ...], bool]]()
    for each in layout.work:
        mover = layout.movers.get(each.id)
        misplaced = is_misplaced(layout, mover.held if mover else each)
        reasons = layout.staying.get(each.id, ())
        if misplaced and not reasons:
            reasons = ("no-room",) if layout.terms.max_moves is None else ("no-move",)
        if reasons and (misplaced or reasons != ("wanted",)):
            counts[each.job, each.group, reasons, misplaced] += 1
    return iter(sorted((Left(*key, n) for key, n in counts.items()), key=lambda a: not a.misplaced))


def _unmatched(layout: Layout) -> Iterator[Notice]:
    if not layout.terms.exclude:
        return
    names = {node.name for node in layout.state.nodes.values()}.union(*map(names_of, layout.work))
    for pattern in layout.terms.exclude:
        if not matches([pattern], *names):
            yield Notice(
                "excludes-nothing", f'"{pattern}" matches nothing, so it excludes nothing.'
            )


def _exposed(found: Improvement) -> Iterator[Notice]:
    for job, group in sorted(found.exposed):
        text = f"{job.id}.{group}: a loss can leave it short, with or without these moves."
        yield Notice("already-exposed", text, job, group)


def _weakened_by(
    plan: Plan, terms: Terms, progress: Progress, should_stop: ShouldStop | None
) -> Iterator[Notice]:
    """`survive` binds the moves. The job that they make room for may itself use up the reserve."""
    if weakness := Survival(plan.state, terms, progress, should_stop).weakness(plan.after):
        unplaced = f"{weakness.unplaced:,} unplaced"
        text = f"Once the job runs, the loss of {weakness.name} would leave {unplaced}."
        yield Notice("reserve-used", text)
