"""Whether some new nodes are enough. Every run is the planner's.

A *future* is one course of Nomad's random choices: the nodes join, the changes are made, and then
each loss and each next rollout is tried on the cluster that results.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from embedded_agent.analysis.capacity import events
from embedded_agent.analysis.capacity.events import Event
from embedded_agent.analysis.capacity.losses import Loss, Losses
from embedded_agent.analysis.capacity.offers import Market, Offer, goes_first
from embedded_agent.analysis.capacity.shortfalls import Shortfall, offers_for
from embedded_agent.analysis.node_sets import NODE
from embedded_agent.analysis.trials import GroupKey, Progress
from embedded_agent.model.draft import AddNode, Change, Draft
from embedded_agent.model.notice import Notice
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from embedded_agent.scheduler import planner, staging
from embedded_agent.scheduler.planner import Trial
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import ShouldStop
from embedded_agent.scheduler.verdict.caveats import caveats
from embedded_agent.scheduler.verdict.sampling import FEWEST_RUNS
from embedded_agent.scheduler.verdict.settling import settle

Mix = tuple[int, ...]  # how many of each offer

FEWEST_FUTURES, MOST_FUTURES = 4, 100
_LOSSES_AT_A_GLANCE, _LOSSES_IN_A_FUTURE = 2, 12
_EVENTS_REMEMBERED = 8
# Work is counted in actions, and not in seconds, so that every machine gives the same answer.
_WORK_FOR_FUTURES = 12_000
_WORK_FOR_A_RUN, _WORK_FOR_A_JOB = 10, 5
_NODES_TO_AN_ACTION, _STEPS_TO_AN_ACTION = 25, 10


class Margins(NamedTuple):
    """What there must be room for, besides the changes."""

    survive: int = 1  # nodes, or sets of nodes, that can be lost at once
    by: str = NODE
    canaries: bool = True  # whether each job's next rollout must have room


class Witness(NamedTuple):
    """A run that leaves work unplaced which more nodes would take."""

    event: Event
    trial: Trial
    shortfalls: list[Shortfall]
    new_nodes: dict[str, Offer]


class Odds(NamedTuple):
    witness: Witness
    failing: int
    futures: int


class Unhelped(NamedTuple):
    """A group that a run leaves short, and that no new node would take."""

    event: Event
    trial: Trial
    queue: Queue


@dataclass
class Proof:
    after: ClusterState  # in the first future, once the changes are made
    futures: int = 0
    losses_tried: int = 0
    losses_possible: int = 0
    rollouts_tried: int = 0
    unhelped: dict[tuple[GroupKey, str], Unhelped] = field(default_factory=dict)  # by kind of event
    notices: dict[Notice, None] = field(default_factory=dict)  # those that decide
    _asked_about: set[GroupKey] = field(default_factory=set)

    def note_doubts(self, trial: Trial) -> None:
        """Most losses move only groups that others have moved, and would say the same again."""
        groups = {(each.job, each.group) for each in trial.groups}
        if not (groups and groups <= self._asked_about):
            self._asked_about |= groups
            self.notices |= dict.fromkeys(each for each in caveats(trial.run) if each.decides)


class _NotEnough(Exception):
    def __init__(self, witness: Witness) -> None:
        self.witness = witness


@dataclass
class _Future:
    seed: int
    proof: Proof  # gathers what the runs find
    state: ClusterState
    new_nodes: dict[str, Offer] = field(default_factory=dict)
    before_changes: ClusterState | None = None


class Judge:
    """It takes it that more nodes never do harm, so a failure also speaks for smaller mixes."""

    def __init__(
        self,
        market: Market,
        draft: Draft,
        waiting: Iterable[Change],
        margins: Margins,
        progress: Progress,
        should_stop: ShouldStop | None,
    ) -> None:
        self.offers, self._state, self._margins = market.offers, market.state, margins
        self._progress, self._should_stop = progress, should_stop
        self._first = tuple(filter(goes_first, draft.changes))
        rest = [each for each in draft.changes if not goes_first(each)]
        self._changes = Event("changes", Draft((*rest, *waiting), promote=True))
        self.work = 0
        self._work_of_changes = 0  # in the latest future
        self.proofs: dict[Mix, Proof] = {}
        self._witnesses: dict[Mix, Witness] = {}
        self._passed_a_glance: set[Mix] = set()
        self._telling: list[Event] = []  # losses and rollouts that have failed, the latest first
        self._useless: set[tuple[GroupKey, Offer]] = set()

    def glance(self, mix: Mix) -> Witness | None:
        """The quick look: one future, with the hardest losses and whatever has failed before."""
        if mix in self._passed_a_glance and mix not in self._witnesses:
            return None
        if witness := self._known_failure(mix):
            return witness
        self._progress(f"trying {plural(sum(mix), 'more node')}", 0, 0)
        try:
            future = self._future(mix, 0, Proof(self._state))
            self._try(future, self._likeliest(future.state, _LOSSES_AT_A_GLANCE))
        except _NotEnough as failure:
            return self._remember(mix, failure.witness)
        self._passed_a_glance.add(mix)
        return None

    def failure(self, mix: Mix) -> Witness | None:
        """The whole test. If the mix passes, it has an entry in `proofs`."""
        if mix in self.proofs:
            return None
        if witness := self.glance(mix):
            return witness
        try:
            self.proofs[mix] = self._prove(mix)
        except _NotEnough as failure:
            return self._remember(mix, failure.witness)
        return None

    def odds(self, mix: Mix, most_work: int) -> Odds:
        """How often a mix fails that is not enough. Where futures are dear, none is tried."""
        witness = self.failure(mix)
        assert witness
        self._remember(mix, witness)
        failures: list[Witness] = []
        tried, limit = 0, self.work + most_work
        while tried < FEWEST_RUNS and self.work + self._work_of_changes < limit:
            try:
                future = self._future(mix, tried, Proof(self._state))
                self._try(future, self._likeliest(future.state, _LOSSES_AT_A_GLANCE))
            except _NotEnough as failure:
                failures.append(failure.witness)
            tried += 1
        return Odds(failures[0] if failures else witness, len(failures), tried)

    def _known_failure(self, mix: Mix) -> Witness | None:
        if mix in self._witnesses:
            return self._witnesses[mix]
        for larger, witness in self._witnesses.items():
            if all(map(int.__le__, mix, larger)):
                return witness
        return None

    def _remember(self, mix: Mix, witness: Witness) -> Witness:
        self._witnesses[mix] = witness
        if witness.event.kind != "changes":
            others = [each for each in self._telling if _subject(each) != _subject(witness.event)]
            self._telling = [witness.event, *others][:_EVENTS_REMEMBERED]
        return witness

    def _prove(self, mix: Mix) -> Proof:
        """What is likeliest to fail, for the least work, comes first."""
        what, limit = f"checking {plural(sum(mix), 'more node')}", self.work + _WORK_FOR_FUTURES
        proof = Proof(self._state)
        first = self._future(mix, 0, proof, with_notices=True)
        proof.after, losses = first.state, self._losses(first.state)
        hardest = list(losses.hardest())
        rollouts = self._rollouts(first.state)
        self._try(first, [*(events.losing(each, losses) for each in hardest), *rollouts], True)

        proof.futures = 1
        while proof.futures < FEWEST_FUTURES or (
            proof.futures < MOST_FUTURES and self.work < limit
        ):
            self._progress(what, proof.futures, MOST_FUTURES)
            self._try_another_future(mix, proof)
        self._require_final_verdict(first)

        tried = set(hardest)
        rest = [each for each in losses.every() if each not in tried]
        for done, loss in enumerate(rest):
            self._progress(f"{what} against each loss", done, len(rest))
            self._try(first, [events.losing(loss, losses)], with_notices=True)
        proof.losses_possible, proof.rollouts_tried = losses.total, len(rollouts)
        proof.losses_tried = losses.total if losses.are_few else len(hardest) + len(rest)
        return proof

    def _try_another_future(self, mix: Mix, proof: Proof) -> None:
        future = self._future(mix, proof.futures, proof)
        self._try(future, self._likeliest(future.state, _LOSSES_IN_A_FUTURE))
        self._try(future, self._rollouts(future.state))
        proof.futures += 1

    def _require_final_verdict(self, first: _Future) -> None:
        """The changes must pass as they would in `plan`, but for the groups beyond help."""
        state, draft = first.before_changes, self._changes.draft
        if state is None:
            return
        plan = planner.plan(state, draft, should_stop=self._should_stop)
        plan = planner.check(plan, draft, self._should_stop, most_failures=1)
        first.proof.notices |= dict.fromkeys(each for each in plan.notices if each.decides)
        if plan.failing_seed is not None:
            for seed in dict.fromkeys((plan.failing_seed, *range(FEWEST_RUNS))):
                self._run(_Future(seed, first.proof, state, first.new_nodes), self._changes)

    def _future(self, mix: Mix, seed: int, proof: Proof, with_notices: bool = False) -> _Future:
        """As far as the changes, which have been made."""
        future, began = _Future(seed, proof, self._state), self.work
        bought = [(each, count) for each, count in zip(self.offers, mix, strict=True) if count]
        joining = (*(AddNode(each.template.id, count) for each, count in bought), *self._first)
        if joining:
            joined = self._run(future, Event("changes", Draft(joining, True)), with_notices).run
            offers = [each for each, count in bought for _ in range(count)]
            future.new_nodes = dict(zip(joined.stage.nodes, offers, strict=True))
            future.state = settle(joined)
        if self._changes.draft.changes:
            future.before_changes = future.state
            future.state = settle(self._run(future, self._changes, with_notices).run)
        self._work_of_changes = self.work - began
        return future

    def _losses(self, state: ClusterState) -> Losses:
        return Losses(state, self._margins.survive, self._margins.by)

    def _rollouts(self, state: ClusterState) -> list[Event]:
        return list(events.next_rollouts(state)) if self._margins.canaries else []

    def _likeliest(self, state: ClusterState, most_losses: int) -> Iterator[Event]:
        """What has failed before, and then the hardest losses."""
        losses, tried = self._losses(state), set[Loss]()
        for event in list(self._telling):
            if event.lost <= losses.members.keys():
                tried.add(event.lost)
                yield events.losing(event.lost, losses) if event.lost else event
        is_few = losses.total <= most_losses
        for loss in losses.every() if is_few else islice(losses.hardest(), most_losses):
            if loss not in tried:
                yield events.losing(loss, losses)

    def _try(self, future: _Future, each: Iterable[Event], with_notices: bool = False) -> None:
        for event in each:
            self._run(future, event, with_notices)

    def _run(self, future: _Future, event: Event, with_notices: bool = False) -> Trial:
        trial = planner.trial(
            staging.stage(future.state, event.draft), future.seed, self._should_stop
        )
        self.work += _work_of(trial)
        shortfalls = []
        for queue, unplaced in trial.short.items():
            group = queue.key, queue.group.name
            if offers := self._helpful(queue, event, future):
                shortfalls.append(Shortfall(queue, unplaced, offers))
            else:
                future.proof.unhelped.setdefault((group, event.kind), Unhelped(event, trial, queue))
        if shortfalls:
            raise _NotEnough(Witness(event, trial, shortfalls, future.new_nodes))
        if with_notices and event.kind != "rollout":
            future.proof.note_doubts(trial)
        return trial

    def _helpful(self, queue: Queue, event: Event, future: _Future) -> tuple[Offer, ...]:
        """An offer is of no use to a group that stays short while such a node stands empty."""
        group = queue.key, queue.group.name
        offers = offers_for(queue, self.offers, event.lost)
        for node_id, offer in future.new_nodes.items():
            usage = queue.world.usage[node_id]
            is_empty = len(usage.allocations) <= len(offer.idle.allocations)
            if not (is_empty and usage.node.accepts_work and offer in offers):
                continue
            if queue.placer.fits(usage) and (group, offer) not in self._useless:
                self._useless.add((group, offer))
                self._witnesses.clear()  # some may have counted on that offer
        return tuple(each for each in offers if (group, each) not in self._useless)


def _work_of(trial: Trial) -> int:
    run = trial.run
    steps = sum(placer.steps for queue in run.queues for placer in queue.placers.values())
    return (
        _WORK_FOR_A_RUN
        + _WORK_FOR_A_JOB * len(run.stage.jobs)
        + len(run.stage.state.nodes) // _NODES_TO_AN_ACTION
        + steps // _STEPS_TO_AN_ACTION
        + len(run.world.actions)
    )


def _subject(event: Event) -> object:
    return event.lost, event.job
