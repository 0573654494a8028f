"""How many allocations of a group may move, and whether a step's replacements are healthy.

Nomad's drainer takes a replacement as done once it has any verdict, even a bad one. Here only a
good one counts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from console.committing.runs.journal import Awaited
from console.reports.changes import allocation_name, by_name, job_name, node_name
from console.reports.document import capped
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import Draft, DrainNode, RescheduleAllocation, ScaleGroup
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Migrate, TaskGroup
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

NAMED = 5  # allocations in one message


class Stop(NomadtuiError):
    """The run cannot go on, for want of room or health. It can be resumed or aborted."""


class DoesNotFit(Stop):
    """A step was not committed, since its preview forbids it."""


class Waiting(NamedTuple):
    """What a run is waiting for."""

    text: str
    hopeless: bool = False  # time alone will not mend it


def is_healthy(allocation: Allocation) -> bool:
    return is_serving(allocation) and allocation.healthy is True


def is_serving(allocation: Allocation) -> bool:
    """One with no verdict may be too: an update in place takes its verdict away for a while."""
    is_running = allocation.live and allocation.status == "running"
    return is_running and allocation.healthy is not False and not allocation.canary


def has_failed(allocation: Allocation) -> bool:
    return allocation.status == "failed" or (allocation.live and allocation.healthy is False)


def members(state: ClusterState, key: GroupKey) -> list[Allocation]:
    return by_name(each for each in state.allocations_of(key[0]) if each.group == key[1])


def service_group(state: ClusterState, key: GroupKey) -> TaskGroup | None:
    """None unless it belongs to a service that is meant to run."""
    job = state.jobs.get(key[0])
    return job.group(key[1]) if job and job.type == "service" and not job.stopped else None


def group_name(key: GroupKey) -> str:
    return f"{job_name(key[0])}.{key[1]}"


def fewest_healthy(group: TaskGroup) -> int:
    """What its `migrate` block allows, though a group of several always keeps one."""
    allowed = group.count - (group.migrate or Migrate()).max_parallel
    return max(allowed, 1 if group.count > 1 else 0)


def allowance(state: ClusterState, key: GroupKey) -> int:
    """How many healthy allocations of a service's group may stop now."""
    group = service_group(state, key)
    if group is None or _is_rolling_out(state, key):
        return 0
    healthy = sum(map(is_healthy, members(state, key)))
    return max(0, min(healthy, group.count) - fewest_healthy(group))


def _is_rolling_out(state: ClusterState, key: GroupKey) -> bool:
    """A deployment stops allocations by itself, so the run lets it finish first."""
    deployment = state.deployments.get(key[0])
    return bool(deployment and deployment.status == "running" and not deployment.awaits_promotion)


def next_wave(state: ClusterState, allocations: Iterable[Allocation]) -> list[Allocation]:
    """Those of the allocations that may stop together now. Unhealthy ones always may."""
    wave, left = [], dict[GroupKey, int]()
    for each in allocations:
        key = each.job, each.group
        if not (is_serving(each) and service_group(state, key)):
            wave.append(each)
            continue
        if key not in left:
            left[key] = allowance(state, key)
        if left[key]:
            left[key] -= 1
            wave.append(each)
    return wave


def hindrance(state: ClusterState, key: GroupKey) -> Waiting | None:
    """Why no healthy allocation of a service's group may stop now."""
    group = service_group(state, key)
    if group is None or allowance(state, key):
        return None
    name, everyone = group_name(key), members(state, key)
    if fewest_healthy(group) >= group.count:
        return Waiting(f"the migrate block of {name} lets no allocation move", hopeless=True)
    healthy = sum(map(is_healthy, everyone))
    if healthy > fewest_healthy(group):
        return Waiting(f"the deployment of {job_name(key[0])} is under way")
    figures = f"{name} has {healthy:,} of {group.count:,} healthy, and can spare none"
    if failed := [each for each in everyone if has_failed(each) and each.desired == "run"]:
        return Waiting(f"{figures}: {_failures(state, failed)}", hopeless=True)
    if _lacks_room(state, key, group.count):
        return Waiting(f"{figures}: the rest have no room", hopeless=True)
    return Waiting(figures)


def require_within_limits(plan: Plan) -> None:
    """Raises if a plan moves or evicts more of a service than its `migrate` block allows."""
    state, ended = plan.state, defaultdict[GroupKey, list[Allocation]](list)
    for action in plan.actions:
        if action.kind != "update" and action.old and is_serving(action.old):
            ended[action.old.job, action.old.group].append(action.old)
    for key, allocations in ended.items():
        if service_group(state, key) and len(allocations) > allowance(state, key):
            raise DoesNotFit(
                f"the next step would stop {names(allocations)}, which is more than the migrate "
                f"block of {group_name(key)} allows now"
            )


def to_await(draft: Draft, plan: Plan) -> tuple[Awaited, ...]:
    """Every group must get back to the health that it had, or reach the count that it is given."""
    state, leaving = plan.state, defaultdict[GroupKey, list[str]](list)
    for each in _sent_away(draft, state):
        leaving[each.job, each.group].append(each.id)
    counts = {(c.job, c.group): c.count for c in draft.changes if isinstance(c, ScaleGroup)}
    evicted = [(a.allocation.job, a.allocation.group) for a in plan.actions if a.kind == "evict"]
    awaited = []
    for key in dict.fromkeys((*leaving, *counts, *evicted)):
        everyone = members(state, key)
        healthy = counts.get(key, sum(map(is_healthy, everyone)))
        excused = tuple(each.id for each in everyone if has_failed(each))
        awaited.append(Awaited(*key, healthy, tuple(leaving[key]), excused))
    return tuple(awaited)


def _sent_away(draft: Draft, state: ClusterState) -> Iterator[Allocation]:
    for change in draft.changes:
        if isinstance(change, RescheduleAllocation):
            yield from (a for a in state.allocations_of(change.job) if a.id == change.alloc_id)
        elif isinstance(change, DrainNode):
            yield from services_on(state, [change.node_id])


def services_on(state: ClusterState, node_ids: Iterable[str]) -> list[Allocation]:
    live = [each for node_id in node_ids for each in state.allocations_on(node_id) if each.live]
    return by_name(each for each in live if service_group(state, (each.job, each.group)))


def recovery(state: ClusterState, awaited: Iterable[Awaited]) -> Waiting | None:
    """None once every group has recovered from a step. Raises if a replacement has failed."""
    found = list(filter(None, (_recovery(state, each) for each in awaited)))
    if hopeless := [each.text for each in found if each.hopeless]:
        return Waiting("; ".join(capped(hopeless, NAMED, str)), hopeless=True)
    return Waiting("; ".join(capped([each.text for each in found], 2, str))) if found else None


def _recovery(state: ClusterState, awaited: Awaited) -> Waiting | None:
    key = awaited.job, awaited.group
    group, everyone = service_group(state, key), members(state, key)
    old = [each for each in everyone if each.id in awaited.leaving]
    rest = [each for each in everyone if each.id not in awaited.leaving]
    wanted = min(awaited.healthy, group.count) if group else 0
    healthy = sum(map(is_healthy, rest))
    stopping = [each for each in old if each.status in ("pending", "running")]
    if healthy >= wanted:
        return Waiting(f"stopping {names(stopping)}") if stopping else None
    if failed := [each for each in rest if has_failed(each) and each.id not in awaited.excused]:
        raise Stop(f"a replacement has failed: {_failures(state, failed)}")
    if not stopping and _lacks_room(state, key, wanted):
        missing = f"the replacement of {names(old)}" if old else group_name(key)
        return Waiting(f"there is no room for {missing}", hopeless=True)
    return Waiting(f"{group_name(key)}: {healthy:,} of {wanted:,} healthy")


def _lacks_room(state: ClusterState, key: GroupKey, wanted: int) -> bool:
    placed = sum(each.live for each in members(state, key))
    return placed < wanted and key[0] in (state.blocked or ())


def names(allocations: Iterable[Allocation]) -> str:
    return ", ".join(capped(list(map(allocation_name, allocations)), NAMED, str))


def failure_words(state: ClusterState, allocation: Allocation) -> str:
    verdict = "has failed" if allocation.status == "failed" else "is unhealthy"
    place = node_name(state, allocation.node_id)
    return f"{allocation_name(allocation)} ({allocation.id[:8]}) on {place} {verdict}"


def _failures(state: ClusterState, failed: list[Allocation]) -> str:
    return ", ".join(capped([failure_words(state, each) for each in failed], NAMED, str))
