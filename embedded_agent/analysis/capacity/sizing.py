"""The fewest or cheapest nodes with which some growth fits, and still survives a loss."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from embedded_agent.analysis.capacity import events
from embedded_agent.analysis.capacity.futures import Findings, Futures, Mix, Unhelped, Witness
from embedded_agent.analysis.capacity.judge import Judge, Margins
from embedded_agent.analysis.capacity.offers import Offer, market
from embedded_agent.analysis.capacity.scales import Scale, Scaled, with_scales
from embedded_agent.analysis.capacity.search import cheapest_mix
from embedded_agent.analysis.capacity.shapes import Shape
from embedded_agent.analysis.capacity.shortfalls import what_binds, why_none_helps
from embedded_agent.analysis.headroom import free_capacity
from embedded_agent.analysis.node_sets import by_name
from embedded_agent.analysis.trials import GroupKey, Progress, unreported
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice, texts
from embedded_agent.model.plan import Failure, Verdict
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.planner import Trial
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import ShouldStop
from embedded_agent.scheduler.verdict import outcome

_USUAL_MARGINS = Margins()
_WORK_FOR_ODDS = 10_000  # for all the additions together


class Setback(Struct, frozen=True):
    """A group that is left short, and when."""

    failure: Failure
    kind: events.Kind
    subjects: tuple[str, ...] = ()  # what is lost, or the job that is rolled out


class Addition(Struct, frozen=True):
    shape: str
    pool: str
    datacenter: str
    count: int
    node: Node  # one of them
    like: Node  # the present node that they are set up like
    within: str  # with `by`, the rack or the like that they go in
    price: Decimal | None  # of them all
    binds: str  # a dimension, distinct_hosts, distinct_property, volumes or nodes
    with_one_fewer: Setback
    # Of so many simulated futures with one node fewer, so many fail. Some other run did.
    failing_futures: int
    futures: int


class BeyondHelp(NamedTuple):
    setback: Setback
    why: str  # no new node would take it
    decides: bool  # False for a next rollout, and for a job that waited before the changes


class Sizing(Struct, frozen=True):
    verdict: Verdict  # with the additions
    additions: tuple[Addition, ...]
    price: Decimal | None  # of them all, if the shapes have prices
    beyond_help: tuple[BeyondHelp, ...]
    is_cheapest: bool  # if not, there were too many mixes to try them all
    margins: Margins
    scaled: tuple[Scaled, ...]
    places: tuple[free_capacity.Capacity, ...]  # with the additions, after the changes
    futures: int
    losses_tried: int
    losses_possible: int
    rollouts_tried: int
    notices: tuple[Notice, ...]

    @property
    def count(self) -> int:
        return sum(each.count for each in self.additions)

    @property
    def warnings(self) -> tuple[str, ...]:
        return texts(self.notices)


def capacity(
    state: ClusterState,
    draft: Draft,
    scales: Sequence[Scale] = (),
    shapes: Sequence[Shape] = (),
    margins: Margins = _USUAL_MARGINS,
    progress: Progress = unreported,
    should_stop: ShouldStop | None = None,
) -> Sizing:
    state.require_nodes()
    if margins.survive < 0:
        raise NomadtuiError("the number of losses to survive cannot be negative")
    draft, scaled = with_scales(state, draft, scales)
    asked = set(staging.stage(state, draft).jobs)
    on_offer = market(state, draft, shapes, margins.by)
    futures = Futures(on_offer, draft, events.waiting_jobs(state, asked), should_stop)
    judge = Judge(futures, margins, progress)
    mix, is_cheapest = cheapest_mix(judge)
    proof = judge.proofs[mix]
    unhelped, doubts = proof.findings.unhelped.values(), proof.findings.doubts
    beyond_help = _once_each(_beyond_help(each, judge, asked, state) for each in unhelped)
    notices = dict.fromkeys((*state.notices, *draft.notices, *on_offer.notices, *doubts))
    additions = sorted(_additions(judge, mix, state), key=_by_place)
    price = sum((each.price for each in additions if each.price), Decimal(0))
    return Sizing(
        _verdict(beyond_help, proof.findings),
        tuple(additions),
        price if any(each.price for each in shapes) else None,
        tuple(beyond_help),
        is_cheapest,
        margins,
        tuple(scaled),
        tuple(free_capacity.capacity(proof.after)),
        proof.futures,
        proof.losses_tried,
        proof.losses_possible,
        proof.rollouts_tried,
        tuple(notices),
    )


def _once_each(found: Iterable[BeyondHelp]) -> list[BeyondHelp]:
    """One entry for each group, preferring one that decides, then one caused by the changes."""
    kept: dict[GroupKey, BeyondHelp] = {}
    for each in sorted(found, key=lambda each: (not each.decides, each.setback.kind != "changes")):
        kept.setdefault((each.setback.failure.job, each.setback.failure.group), each)
    return list(kept.values())


def _verdict(beyond_help: Sequence[BeyondHelp], findings: Findings) -> Verdict:
    if any(each.decides for each in beyond_help):
        return "does-not-fit"
    return "may-not-fit" if findings.doubts else "fits"


def _by_place(each: Addition) -> tuple[str, ...]:
    return each.pool, each.datacenter, each.within, each.shape, by_name(each.like)


def _additions(judge: Judge, mix: Mix, state: ClusterState) -> Iterator[Addition]:
    work = _WORK_FOR_ODDS // max(1, sum(map(bool, mix)))
    for at, (offer, count) in enumerate(zip(judge.offers, mix, strict=True)):
        if not count:
            continue
        one_fewer = *mix[:at], count - 1, *mix[at + 1 :]
        witness, failing, futures = judge.odds(one_fewer, work)
        queue = _most_telling(witness, offer)
        own = {node_id for node_id, each in witness.new_nodes.items() if each is offer}
        price = offer.shape and offer.shape.price
        yield Addition(
            offer.name,
            *offer.place,
            count,
            offer.idle.node,
            offer.like,
            offer.within,
            count * price if price else None,
            what_binds(queue, own),
            _setback(witness.event, witness.trial, queue, state),
            failing,
            futures,
        )


def _most_telling(witness: Witness, offer: Offer) -> Queue:
    return max(witness.shortfalls, key=lambda each: (offer in each.offers, each.unplaced)).queue


def _beyond_help(
    unhelped: Unhelped, judge: Judge, asked: set[JobKey], state: ClusterState
) -> BeyondHelp:
    event, trial, queue = unhelped
    decides = event.kind != "rollout" and (queue.key in asked or bool(queue.lost))
    why = why_none_helps(queue, judge.offers, event.lost)
    return BeyondHelp(_setback(event, trial, queue, state), why, decides)


def _setback(event: events.Event, trial: Trial, queue: Queue, state: ClusterState) -> Setback:
    own = [each for each in trial.groups if (each.job, each.group) == (queue.key, queue.group.name)]
    (failure,) = outcome.failures(trial.run, tuple(own))
    if event.job:
        return Setback(failure, event.kind, (event.job.id,))
    lost = [_name(each, trial, state) for each in event.lost]
    return Setback(failure, event.kind, tuple(sorted(lost)))


def _name(lost: str, trial: Trial, state: ClusterState) -> str:
    if lost in state.nodes:
        return state.nodes[lost].name
    return "a new node" if lost in trial.run.stage.nodes else lost
