"""Whether some new nodes are enough: which futures to play, and what is known already."""

from collections.abc import Iterator
from itertools import chain, count, filterfalse, islice
from typing import NamedTuple

from embedded_agent.analysis.capacity import events
from embedded_agent.analysis.capacity.events import Event
from embedded_agent.analysis.capacity.futures import (
    Findings,
    Future,
    Futures,
    Mix,
    NotEnough,
    Witness,
)
from embedded_agent.analysis.capacity.losses import Losses
from embedded_agent.analysis.node_sets import NODE
from embedded_agent.analysis.trials import Progress
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from embedded_agent.scheduler.verdict.sampling import FEWEST_RUNS

FEWEST_FUTURES, MOST_FUTURES = 4, 100
_WORK_FOR_FUTURES = 12_000
_LOSSES_AT_A_GLANCE, _LOSSES_IN_A_FUTURE = 2, 12
_WORK_OF_CHANGES_FOR_A_LOSS = 2_000
_EVENTS_REMEMBERED = 8


class Margins(NamedTuple):
    """What there must be room for, besides the changes."""

    survive: int = 1  # nodes, or sets of nodes, that can be lost at once
    by: str = NODE
    canaries: bool = True  # whether each job's next rollout must have room


class Proof(NamedTuple):
    after: ClusterState  # in the first future, once the changes are made
    findings: Findings
    futures: int
    losses_tried: int
    losses_possible: int
    rollouts_tried: int


class Odds(NamedTuple):
    witness: Witness
    failing: int
    futures: int


class Judge:
    """It takes it that more nodes never do harm, so a failure also speaks for smaller mixes."""

    def __init__(self, futures: Futures, margins: Margins, progress: Progress) -> None:
        self.offers = futures.offers
        self._futures, self._margins, self._progress = futures, margins, progress
        self.proofs: dict[Mix, Proof] = {}
        self._witnesses: dict[Mix, Witness] = {}
        self._passed_a_glance: set[Mix] = set()
        self._telling: list[Event] = []  # losses and rollouts that have failed, the latest first
        self._seeds = [0]  # of futures that have failed, likewise
        self._glanced_at: dict[Mix, Future] = {}  # the last to pass, for its proof to go on with

    @property
    def work(self) -> int:
        return self._futures.work

    def glance(self, mix: Mix) -> Witness | None:
        """The quick look: one future, with the hardest losses and whatever has failed before."""
        if mix in self.proofs:
            return None
        witness = self.known_failure(mix)
        if witness or mix in self._passed_a_glance:
            return witness
        self._progress(f"trying {plural(sum(mix), 'more node')}", 0, 0)
        try:
            self._glanced_at = {mix: self._look_at(mix, self._seeds[0], Findings())}
        except NotEnough as failure:
            return self._remember(mix, failure.witness)
        self._passed_a_glance.add(mix)
        return None

    def prove(self, mix: Mix) -> None:
        """The whole test. The mix then has an entry in `proofs`, or a known failure."""
        try:
            self.proofs[mix] = self._proof_of(mix)
        except NotEnough as failure:
            self._remember(mix, failure.witness)

    def odds(self, mix: Mix, most_work: int) -> Odds:
        """How often a mix fails that is not enough. Where futures are dear, none is tried."""
        witness = self.known_failure(mix)
        assert witness
        self._remember(mix, witness)
        tried: list[Witness | None] = []
        limit = self.work + most_work
        while len(tried) < FEWEST_RUNS and self.work + self._futures.work_of_changes < limit:
            tried.append(self._failure_in(mix, seed=len(tried)))
        failures = list(filter(None, tried))
        return Odds(failures[0] if failures else witness, len(failures), len(tried))

    def _failure_in(self, mix: Mix, seed: int) -> Witness | None:
        try:
            self._look_at(mix, seed)
        except NotEnough as failure:
            return failure.witness
        return None

    def _look_at(self, mix: Mix, seed: int, findings: Findings | None = None) -> Future:
        """Where the changes are much work, a few more losses cost little beside them."""
        futures = self._futures
        future = futures.begin(mix, seed, findings)
        more = futures.work_of_changes // _WORK_OF_CHANGES_FOR_A_LOSS
        futures.try_each(future, self._likeliest(future.state, _LOSSES_AT_A_GLANCE + more))
        return future

    def known_failure(self, mix: Mix) -> Witness | None:
        larger = [each for each in self._witnesses if _is_within(mix, each)]
        found = map(self._witnesses.__getitem__, sorted(larger, key=sum))
        return next(filter(self._still_holds, found), None)

    def _still_holds(self, witness: Witness) -> bool:
        """Whether a witness still holds: none of its offers has since proved to be of no use."""
        return not any(
            ((each.queue.key, each.queue.group.name), offer) in self._futures.useless
            for each in witness.shortfalls
            for offer in each.offers
        )

    def _remember(self, mix: Mix, witness: Witness) -> Witness:
        for smaller in [each for each in self._witnesses if _is_within(each, mix)]:
            del self._witnesses[smaller]  # a witness holds a whole run
        self._witnesses[mix] = witness
        self._seeds = list(dict.fromkeys((witness.seed, *self._seeds)))
        if witness.event.kind != "changes":
            others = [each for each in self._telling if each.subject != witness.event.subject]
            self._telling = [witness.event, *others][:_EVENTS_REMEMBERED]
        return witness

    def _proof_of(self, mix: Mix) -> Proof:
        """What is likeliest to fail, for the least work, comes first."""
        what, limit = f"checking {plural(sum(mix), 'more node')}", self.work + _WORK_FOR_FUTURES
        futures = self._futures
        first = self._glanced_at.pop(mix, None) or futures.begin(mix, self._seeds[0], Findings())
        findings = first.findings
        assert findings
        losses, rollouts = self._losses(first.state), self._rollouts(first.state)
        hardest = dict.fromkeys(losses.hardest())
        futures.try_each(first, [*(events.losing(each, losses) for each in hardest), *rollouts])

        played = {first.seed}
        for seed in filterfalse(played.__contains__, chain(self._seeds, count())):
            is_enough = self.work >= limit or len(played) == MOST_FUTURES
            if is_enough and len(played) >= FEWEST_FUTURES:
                break
            self._progress(what, len(played), MOST_FUTURES)
            future = futures.begin(mix, seed, findings)
            futures.try_each(future, self._likeliest(future.state, _LOSSES_IN_A_FUTURE))
            futures.try_each(future, self._rollouts(future.state))
            played.add(seed)
        futures.require_final_verdict(first, played)

        rest = [each for each in losses.every() if each not in hardest]
        for done, loss in enumerate(rest):
            self._progress(f"{what} against each loss", done, len(rest))
            futures.try_each(first, [events.losing(loss, losses)])
        tried = losses.total if losses.are_few else len(hardest) + len(rest)
        return Proof(first.state, findings, len(played), tried, losses.total, len(rollouts))

    def _losses(self, state: ClusterState) -> Losses:
        return Losses(state, self._margins.survive, self._margins.by)

    def _rollouts(self, state: ClusterState) -> list[Event]:
        return list(events.next_rollouts(state)) if self._margins.canaries else []

    def _likeliest(self, state: ClusterState, most_losses: int) -> Iterator[Event]:
        """What has failed before, and then the hardest losses."""
        losses = self._losses(state)
        for event in list(self._telling):
            if event.lost <= losses.members.keys():
                yield events.losing(event.lost, losses) if event.lost else event
        is_few = losses.total <= most_losses
        for loss in losses.every() if is_few else islice(losses.hardest(), most_losses):
            yield events.losing(loss, losses)


def _is_within(mix: Mix, other: Mix) -> bool:
    return all(map(int.__le__, mix, other))
