"""Playing one course of Nomad's random choices with some new nodes. Every run is the planner's.

In a *future* the nodes join and the changes are made. Losses and next rollouts are then tried, each
on the cluster that results.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from embedded_agent.analysis.capacity.events import Event, Subject
from embedded_agent.analysis.capacity.offers import Market, Offer, goes_first
from embedded_agent.analysis.capacity.shortfalls import Shortfall, offers_for
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.draft import AddNode, Change, Draft
from embedded_agent.model.notice import Notice
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner, staging
from embedded_agent.scheduler.planner import Trial
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import ShouldStop
from embedded_agent.scheduler.staging import Stage
from embedded_agent.scheduler.verdict.caveats import doubts
from embedded_agent.scheduler.verdict.settling import settle

Mix = tuple[int, ...]  # how many of each offer

# Work is counted in actions, and not in seconds, so that every machine gives the same answer.
_WORK_FOR_A_RUN, _WORK_FOR_A_JOB = 10, 5
_NODES_TO_AN_ACTION, _STEPS_TO_AN_ACTION = 25, 10


class Witness(NamedTuple):
    """A run that leaves work unplaced which more nodes would take."""

    event: Event
    seed: int
    trial: Trial
    shortfalls: list[Shortfall]
    new_nodes: dict[str, Offer]


class NotEnough(Exception):
    def __init__(self, witness: Witness) -> None:
        self.witness = witness


class Unhelped(NamedTuple):
    """A group that a run leaves short, and that no new node would take."""

    event: Event
    trial: Trial
    queue: Queue


@dataclass
class Findings:
    """What runs have shown that more nodes would not change."""

    unhelped: dict[tuple[GroupKey, str], Unhelped] = field(default_factory=dict)  # by kind of event
    doubts: dict[Notice, None] = field(default_factory=dict)  # the warnings that decide
    _asked_about: set[GroupKey] = field(default_factory=set)

    def note_doubts(self, trial: Trial) -> None:
        """Most losses move only groups that others have moved, and would say the same again."""
        groups = {(each.job, each.group) for each in trial.groups}
        if not (groups and groups <= self._asked_about):
            self._asked_about |= groups
            self.doubts |= dict.fromkeys(doubts(trial.run))


@dataclass
class Future:
    seed: int
    state: ClusterState
    findings: Findings | None  # None where all that matters is whether it fails
    new_nodes: dict[str, Offer] = field(default_factory=dict)
    changes: Trial | None = None  # if there are any
    survived: set[Subject] = field(default_factory=set)  # losses and rollouts


class Futures:
    """Its methods raise `NotEnough` at the first run that more nodes would mend."""

    def __init__(
        self,
        market: Market,
        draft: Draft,
        waiting: Iterable[Change],
        should_stop: ShouldStop | None,
    ) -> None:
        self.offers, self._state, self._should_stop = market.offers, market.state, should_stop
        self._first = tuple(filter(goes_first, draft.changes))
        rest = [each for each in draft.changes if not goes_first(each)]
        self._changes = Event("changes", Draft((*rest, *waiting), promote=True))
        self.work = 0
        self.work_of_changes = 0  # in the latest future
        self.useless: set[tuple[GroupKey, Offer]] = set()

    def begin(self, mix: Mix, seed: int, findings: Findings | None = None) -> Future:
        """Begin a future: the mix's nodes join, and the changes are made."""
        future, began = Future(seed, self._state, findings), self.work
        bought = [(each, count) for each, count in zip(self.offers, mix, strict=True) if count]
        joining = (*(AddNode(each.template.id, count) for each, count in bought), *self._first)
        if joining:
            joined = self._run(future, Event("changes", Draft(joining, promote=True))).run
            offers = [each for each, count in bought for _ in range(count)]
            future.new_nodes = dict(zip(joined.stage.nodes, offers, strict=True))
            future.state = settle(joined)
        if self._changes.draft.changes:
            future.changes = self._run(future, self._changes)
            future.state = settle(future.changes.run)
        self.work_of_changes = self.work - began
        return future

    def try_each(self, future: Future, events: Iterable[Event]) -> None:
        for event in events:
            if event.subject not in future.survived:
                self._run(future, event)
                future.survived.add(event.subject)

    def require_final_verdict(self, future: Future, played: Collection[int]) -> None:
        """The changes must pass the runs of a `plan`, but for the groups beyond help."""
        if future.changes:
            for seed in planner.seeds_of_verdict(future.changes):
                if seed not in played:
                    self._judge(replace(future, seed=seed), self._changes, future.changes.run.stage)

    def _run(self, future: Future, event: Event) -> Trial:
        return self._judge(future, event, staging.stage(future.state, event.draft))

    def _judge(self, future: Future, event: Event, stage: Stage) -> Trial:
        trial = planner.trial(stage, future.seed, self._should_stop)
        self.work += _work_of(trial)
        shortfalls, findings = [], future.findings
        for queue, unplaced in trial.short.items():
            if offers := self._helpful(queue, event, future):
                shortfalls.append(Shortfall(queue, unplaced, offers))
            elif findings:
                subject = (queue.key, queue.group.name), event.kind
                findings.unhelped.setdefault(subject, Unhelped(event, trial, queue))
        if shortfalls:
            raise NotEnough(Witness(event, future.seed, trial, shortfalls, future.new_nodes))
        if findings and event.kind != "rollout":
            findings.note_doubts(trial)
        return trial

    def _helpful(self, queue: Queue, event: Event, future: Future) -> tuple[Offer, ...]:
        """An offer is of no use to a group that stays short while such a node stands empty."""
        group = queue.key, queue.group.name
        offers = offers_for(queue, self.offers, event.lost)
        for node_id, offer in future.new_nodes.items():
            usage = queue.world.usage[node_id]
            is_empty = len(usage.allocations) <= len(offer.idle.allocations)
            if (
                is_empty
                and usage.node.accepts_work
                and offer in offers
                and queue.placer.fits(usage)
            ):
                self.useless.add((group, offer))
        return tuple(each for each in offers if (group, each) not in self.useless)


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
