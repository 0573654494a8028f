"""The run of a rebalance. Steered, it keeps to its moves; otherwise it plans again as it goes."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import ClassVar, Self

from msgspec import Struct, structs

from console.committing.runs import health
from console.committing.runs.attending import Mark
from console.committing.runs.health import DoesNotFit, Waiting
from console.committing.runs.journal import Tally
from console.committing.runs.steps import Steps
from console.committing.runs.work import Work
from console.reports.changes import job_name, node_name
from embedded_agent.analysis.rebalance.moves import worth_trying
from embedded_agent.analysis.rebalance.proposal import NOTHING, RebalanceProposal, propose
from embedded_agent.analysis.rebalance.steering import arrive, steered, stops
from embedded_agent.analysis.rebalance.terms import Terms
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural

NEEDS_STEERING = "Nomad would put them elsewhere, unless they are steered"
_NODES_FOR_A_MOVE = 10  # an unsteered step makes one move for every so many nodes


class PlannedMove(Struct, frozen=True):
    """An allocation keeps its name when it moves, and not its ID."""

    job: JobKey
    name: str
    from_node_id: str
    node_id: str
    worth_trying: bool = True

    def __str__(self) -> str:
        return job_name(self.job._replace(id=self.name))

    def running(self, state: ClusterState) -> Allocation | None:
        named = (each for each in state.allocations_of(self.job) if each.name == self.name)
        return next((each for each in named if each.live), None)

    def to_stop(self, state: ClusterState) -> Allocation | None:
        found = self.running(state)
        return found if found and found.node_id == self.from_node_id else None


class Rebalancing(Work, dict=True):
    kind: ClassVar[str] = "rebalance"

    terms: Terms
    to_do: list[PlannedMove]
    confirmed: int  # it never makes more moves
    made: list[PlannedMove] = []
    under_way: dict[str, PlannedMove] = {}  # by the ID of the allocation that is stopped
    planned_at: int = 0  # how many moves had been made when `to_do` was planned

    def __post_init__(self) -> None:
        self._wanted = NOTHING  # a job holds secrets, so it is not journaled

    @classmethod
    def of(cls, proposal: RebalanceProposal) -> Self:
        work = cls(proposal.terms, _planned(proposal), len(proposal.moves))
        work._wanted = proposal.wanted
        return work

    @property
    def has_moves_to_try(self) -> bool:
        return bool(self._to_try())

    def tally(self) -> Tally:
        return Tally(len(self.made), len(self.made) + len(self.to_do), "move")

    def marks(self) -> Mapping[str, Mark]:
        found: dict[str, Mark] = {each.from_node_id: "done" for each in self.made}
        found |= {each.from_node_id: "to-do" for each in self.to_do}
        for each in self.under_way.values():
            found |= {each.from_node_id: "moving", each.node_id: "receiving"}
        return found

    def still_to_do(self) -> Iterator[str]:
        how = "steered" if self.terms.steer else "planned again after each step"
        yield f"make {plural(len(self.to_do), 'move')}, {how}"

    def step(self, steps: Steps) -> bool:
        state = steps.state()
        self._take_stock(steps, state)
        if not self.terms.steer and self.planned_at < len(self.made):
            self._plan_again(steps, state)
        moves = self._to_try()
        if not moves:
            if self.to_do:
                left = plural(len(self.to_do), "more move")
                steps.leave_as_is(f"{left} would help, and were not made: {self._why_not()}")
            return False
        first = moves[0].to_stop(state)
        if first is None:
            source = node_name(state, moves[0].from_node_id)
            steps.leave_as_is(f"{moves[0]} was not moved, since it no longer runs on {source}")
            self.to_do.remove(moves[0])
        elif not health.next_wave(state, [first]):
            steps.wait(lambda now: health.hindrance(now, (first.job, first.group)))
        elif self.terms.steer:
            to_one_node = takewhile(lambda each: each.node_id == moves[0].node_id, moves)
            self._move_steered(steps, state, _wave(state, list(to_one_node)))
        else:
            wave = _wave(state, moves[: max(1, len(state.nodes) // _NODES_FOR_A_MOVE)])
            self.under_way = {each.id: move for each, move in wave}
            steps.carry_out(stops([each for each, _ in wave]))
        return True

    def _to_try(self) -> list[PlannedMove]:
        """Unsteered, no allocation is tried twice. That is what keeps the run from churning."""
        if self.terms.steer:
            return self.to_do
        tried = {(each.job, each.name) for each in self.made}
        fresh = [m for m in self.to_do if m.worth_trying and (m.job, m.name) not in tried]
        return fresh[: self.confirmed - len(self.made)]

    def _why_not(self) -> str:
        if len(self.made) < self.confirmed:
            return NEEDS_STEERING
        return f"the run was confirmed for {plural(self.confirmed, 'move')}"

    def _take_stock(self, steps: Steps, state: ClusterState) -> None:
        """Of the last step, which may have been cut short."""
        for alloc_id, move in list(self.under_way.items()):
            del self.under_way[alloc_id]
            now = move.running(state)
            if now and now.id == alloc_id:
                continue
            self.to_do.remove(move)
            self.made.append(move)
            if now:
                landed = f"{move} is on {node_name(state, now.node_id)}"
                if self.terms.steer and now.node_id != move.node_id:
                    steps.leave_as_is(f"{landed}, and not on {node_name(state, move.node_id)}")
                else:
                    steps.tell(landed)

    def _plan_again(self, steps: Steps, state: ClusterState) -> None:
        """A resumed run no longer has the job that it makes room for, and keeps to its plan."""
        terms = self.terms
        if terms.goal == "room" and not self._wanted.changes:
            return
        if terms.max_moves is not None:
            terms = structs.replace(terms, max_moves=terms.max_moves - len(self.made))
        steps.show("planning again")
        proposal = propose(state, terms, self._wanted, should_stop=steps.should_stop)
        self.to_do, self.planned_at = _planned(proposal), len(self.made)

    def _move_steered(
        self, steps: Steps, state: ClusterState, wave: list[tuple[Allocation, PlannedMove]]
    ) -> None:
        """The nodes reopen as soon as the replacements are placed, before these are healthy."""
        allocations, move = [each for each, _ in wave], wave[0][1]
        draft = steered(state, allocations, move.node_id)
        try:
            if not arrive(state, draft, move.node_id):
                raise DoesNotFit(f"{move} no longer fits on {node_name(state, move.node_id)}")
            self.under_way = {each.id: move for each, move in wave}
            steps.carry_out(draft, steering=True, wait=False)
        except DoesNotFit:
            if len(wave) == 1:
                raise
            self._move_steered(steps, state, wave[:1])
            return
        steps.wait(lambda now: _placement(now, allocations))
        steps.steer(())


def _planned(proposal: RebalanceProposal) -> list[PlannedMove]:
    moves = proposal.moves
    hopeful = set(map(id, moves if proposal.terms.steer else worth_trying(moves)))
    return [
        PlannedMove(
            m.allocation.job, m.allocation.name, m.from_node.id, m.node.id, id(m) in hopeful
        )
        for m in moves
    ]


def _wave(state: ClusterState, moves: list[PlannedMove]) -> list[tuple[Allocation, PlannedMove]]:
    """Those of the moves that their `migrate` blocks allow at once."""
    found = []
    for move in moves:
        if not (allocation := move.to_stop(state)):
            break
        found.append((allocation, move))
    allowed = {each.id for each in health.next_wave(state, [each for each, _ in found])}
    return [(each, move) for each, move in found if each.id in allowed]


def _placement(state: ClusterState, stopped: list[Allocation]) -> Waiting | None:
    """Nomad stops an allocation in the same plan that places its successor, or finds no room."""
    ids = {each.id for each in stopped}
    for key in dict.fromkeys(each.job for each in stopped):
        if left := [each for each in state.allocations_of(key) if each.id in ids and each.live]:
            return Waiting(f"placing {health.names(left)}")
    return None


def course(proposal: RebalanceProposal) -> str:
    """What an operator agrees to."""
    if proposal.terms.steer:
        how = "closes the other nodes that have room until each move is placed"
    else:
        how = (
            "makes the moves that are likely to help, and plans again after each step. So it may "
            f"move other allocations, though none twice, and {len(proposal.moves):,} at most"
        )
    return (
        f"The run {how}. It previews every step, waits until the replacements are healthy, and "
        "stops if a step does not fit or a replacement fails."
    )
