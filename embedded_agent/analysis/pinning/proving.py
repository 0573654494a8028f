"""Whether a draft mends what it is meant to: it fits, evicts nobody, and pins nothing badly."""

from typing import NamedTuple

from embedded_agent.analysis.pinning.landings import Landings, Move, Odds
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import Change, Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.pinning import problems_on
from embedded_agent.model.plan import Action, Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner, staging
from embedded_agent.scheduler.simulation import ShouldStop

_SURE = Odds(frozenset(), frozenset())


class Attempt(NamedTuple):
    """One run of a draft in which all is placed."""

    draft: Draft
    plan: Plan
    bad_nodes: set[str]  # on which this run gives bad cores
    odds: Odds

    def replacement_of(self, allocation: Allocation) -> Action | None:
        moves = (each for each in self.plan.actions if each.kind != "update" and each.old)
        return next((each for each in moves if each.old and each.old.id == allocation.id), None)


class Prover:
    def __init__(self, state: ClusterState, should_stop: ShouldStop | None = None) -> None:
        self.state, self._should_stop = state, should_stop
        self._landings = Landings(state)

    def attempt(self, *changes: Change) -> Attempt | None:
        """The quick look. It goes past canaries, since a remedy is the whole rollout."""
        draft = Draft(changes, promote=True)
        try:
            plan = planner.plan(self.state, draft, should_stop=self._should_stop)
        except NomadtuiError:
            return None
        if plan.failures or _evicts(plan) or any(each.decides for each in plan.notices):
            return None
        stage = staging.stage(self.state, draft)
        moves = [each for each in plan.actions if each.kind != "update"]
        bad_nodes = _badly_pinned_on(stage, moves)
        if not bad_nodes and _speaks_for_every_run(plan):
            return Attempt(draft, plan, bad_nodes, _SURE)
        odds = self._landings.odds(stage, list(map(Move.of, moves)))
        return Attempt(draft, plan, bad_nodes, odds._replace(risky=odds.risky | bad_nodes))

    def odds_of_moving(self, allocation: Allocation) -> Odds:
        """The odds of moving an allocation. They need no plan, so hopeless moves cost none."""
        move = Move((allocation.job, allocation.group), allocation, gets_cores=True)
        return self._landings.odds(staging.Stage(self.state), [move])

    def fits(self, attempt: Attempt) -> bool:
        """The final verdict, as a preview gives it."""
        plan = planner.check(attempt.plan, attempt.draft, self._should_stop, most_failures=1)
        return plan.verdict == "fits"


def _evicts(plan: Plan) -> bool:
    return any(each.kind == "evict" for each in plan.actions)


def _badly_pinned_on(stage: staging.Stage, moves: list[Action]) -> set[str]:
    gone = {each.old.id for each in moves if each.old}
    placed: dict[str, list[Allocation]] = {}
    for action in moves:
        if action.new and action.new.cores and action.new.id not in gone:
            placed.setdefault(action.new.node_id, []).append(action.new)
    found = set()
    for node_id, new in placed.items():
        staying = [each for each in stage.state.allocations_on(node_id) if each.id not in gone]
        problems = problems_on(stage.node(node_id), [*staying, *new])
        if any(each in new for problem in problems for each in problem.allocations):
            found.add(node_id)
    return found


def _speaks_for_every_run(plan: Plan) -> bool:
    """A cluster with no server commits the very run that it previews. Nomad takes any free GPU."""
    if not plan.state.rules.quirks:
        return not plan.checking
    placing = [each for each in plan.actions if each.new and each.kind != "update"]
    return all(each.certain and not each.allocation.devices for each in placing)
