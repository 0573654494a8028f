"""Moving a batch's work away, no faster than each service's `migrate` block allows.

Nomad's drainer goes on past an unhealthy replacement, and past a kill of nomadtui. So the run
stops allocations itself, wave by wave, and drains the nodes once a single wave is left.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs

from console.committing.runs import health, undoing
from console.committing.runs.health import DoesNotFit, Waiting
from console.committing.runs.maintenance.choosing import surge
from console.committing.runs.maintenance.visits import occupants
from console.committing.runs.steps import Steps
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import Draft, DrainNode, RescheduleAllocation
from embedded_agent.model.node import Drain, Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.rollout.drain import leaves_last

OVERLOOKED_S = 5  # the drainer takes a second or two to finish with an empty node


def scale_up(steps: Steps, groups: Sequence[GroupKey]) -> None:
    scalings = surge(groups)
    for each in scalings:
        steps.wait(partial(undoing.before_scaling, key=each.job))
    steps.carry_out(Draft(tuple(scalings)))


def move_a_wave(steps: Steps, state: ClusterState, node_ids: Sequence[str], drain: Drain) -> None:
    """Or wait until one may go."""
    services = health.services_on(state, node_ids)
    due = [each for each in services if not leaves_last(state.jobs[each.job])] or services
    wave = health.next_wave(state, due)
    if not wave:
        steps.wait(_until_one_may_move(due))
        return
    is_last = len(wave) == len(services) and all(map(health.is_healthy, wave))
    try:
        steps.carry_out(_drains(node_ids, drain) if is_last else _stops(wave))
    except DoesNotFit:
        if len(wave) == 1 or steps.steered():
            raise
        steps.carry_out(_stops(wave[:1]))  # it evicts less


def finish_drains(steps: Steps, node_ids: Sequence[str], drain: Drain) -> None:
    """Of nodes that run no service any more. This waits for their batch work."""
    state, held = steps.state(), steps.record.nodes
    due = []
    for node in _present(state, node_ids):
        was_drained = node.id in held and held[node.id].drains
        is_in_use = any(each.live for each in occupants(state, node.id, drain))
        if not node.drain and (is_in_use or not was_drained):
            due.append(node.id)
    if due:
        steps.carry_out(_drains(due, drain))
    steps.wait(lambda now: _draining(now, _with_work(now, node_ids, drain), drain))
    _remind_the_drainer(steps, node_ids, drain)
    steps.wait(lambda now: _draining(now, node_ids, drain))


def is_drained(state: ClusterState, node_id: str, drain: Drain) -> bool:
    node = state.nodes.get(node_id)
    return bool(node and not (node.eligible or node.drain or occupants(state, node_id, drain)))


def _remind_the_drainer(steps: Steps, node_ids: Sequence[str], drain: Drain) -> None:
    """Nomad overlooks the end of a node's last allocation if it is marking another's to move.

    That drain then never finishes, unless its deadline passes or changes.
    """
    give_up = time.monotonic() + OVERLOOKED_S
    steps.wait(lambda now: _draining(now, node_ids, drain) if time.monotonic() < give_up else None)
    reminders = [
        DrainNode(node.id, structs.replace(node.drain, deadline_s=node.drain.deadline_s + 3600))
        for node in _present(steps.cluster.state, node_ids)  # the wait has just caught up
        if node.drain
    ]
    if reminders:
        steps.carry_out(Draft(tuple(reminders)))


def _present(state: ClusterState, node_ids: Sequence[str]) -> list[Node]:
    return [state.nodes[each] for each in node_ids if each in state.nodes]


def _with_work(state: ClusterState, node_ids: Sequence[str], drain: Drain) -> list[str]:
    """Those that still run more than what a drain stops at its end."""

    def has_work(node_id: str) -> bool:
        jobs = (state.jobs.get(each.job) for each in occupants(state, node_id, drain))
        return not all(job and leaves_last(job) for job in jobs)

    return list(filter(has_work, node_ids))


def _draining(state: ClusterState, node_ids: Sequence[str], drain: Drain) -> Waiting | None:
    for node in _present(state, node_ids):
        if not (node.eligible or is_drained(state, node.id, drain)):
            left = occupants(state, node.id, drain)
            runs = f"still runs {health.names(left)}" if left else "is ending its drain"
            return Waiting(f"{node.name} {runs}")
    return None


def _until_one_may_move(due: Sequence[Allocation]) -> Callable[[ClusterState], Waiting | None]:
    groups = dict.fromkeys((each.job, each.group) for each in due)

    def check(state: ClusterState) -> Waiting | None:
        found = list(filter(None, (health.hindrance(state, key) for key in groups)))
        is_as_it_was = all(each in state.allocations_on(each.node_id) for each in due)
        if len(found) < len(groups) or not is_as_it_was:
            return None
        return min(found, key=lambda each: each.hopeless)

    return check


def _stops(wave: Sequence[Allocation]) -> Draft:
    return Draft(tuple(RescheduleAllocation(each.job, each.id) for each in wave))


def _drains(node_ids: Sequence[str], drain: Drain) -> Draft:
    return Draft(tuple(DrainNode(each, drain) for each in node_ids))
