"""Asking about a cluster whose jobs are read only as they are needed.

After `Cluster.load_lists`, a job may be a `JobOutline`. Pure code that needs more of one raises
`SpecsNeeded`, and the functions here read what it names and ask again. All of them block.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from console.clusters.protocol import Cluster, Progress
from embedded_agent.model import draft as changes
from embedded_agent.model.draft import Draft
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import SpecsNeeded
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.planner import preview
from embedded_agent.scheduler.simulation import ShouldStop

T = TypeVar("T")

# Each miss costs a round trip and a fresh start, so later ones read more than was asked for.
MISSES_BEFORE_NEIGHBOURS, MISSES_BEFORE_EVERYTHING = 3, 8


def preview_on(cluster: Cluster, draft: Draft, should_stop: ShouldStop | None = None) -> Plan:
    """The final plan of a draft, exactly as it would be with every job read."""

    def make_plan(state: ClusterState) -> Plan:
        if state.unseen_nodes:
            return cluster.own_plan(state, draft)
        return preview(state, draft, should_stop)

    return answer_on(cluster, make_plan, draft)


def answer_on(
    cluster: Cluster,
    question: Callable[[ClusterState], T],
    draft: Draft | None = None,
    first: ClusterState | None = None,
) -> T:
    """`question` may be called several times. Name the draft that it plans, to spare a few.

    It begins on the state `first`, if that is given, and goes on to the cluster's newest.
    """
    state, misses = first or cluster.state, 0
    if draft and (unread := state.unread(_touched_by(draft, state))):
        state = cluster.read_specs(unread)
    while True:
        try:
            return question(state)
        except SpecsNeeded as needed:
            if not state.unread(needed.keys):  # it holds on to a job of some earlier state
                raise
            misses += 1
            state = cluster.read_specs(_worth_reading(state, needed.keys, misses))


def answer_about(cluster: Cluster, plan: Plan, draft: Draft, question: Callable[[Plan], T]) -> T:
    """Answer a question about a plan, planning again if more jobs have to be read."""

    def ask(state: ClusterState) -> T:
        return question(plan if state is plan.state else preview(state, draft))

    return answer_on(cluster, ask, first=plan.state)


def job_on(cluster: Cluster, job_id: str, namespace: str) -> Job:
    """Find a job as `ClusterState.find_job` does, and read its specification."""
    key = cluster.state.find_job(job_id, namespace).key
    return cluster.read_specs([key]).find_job(key.id, key.namespace)


def analysis_state(cluster: Cluster, progress: Progress | None = None) -> ClusterState:
    """Whole enough for any draft that names no finished child of a periodic or dispatched job."""
    cluster.state.require_nodes()
    return cluster.read_specs(_all_but_finished_children(cluster.state), progress)


def whole_state(cluster: Cluster, progress: Progress | None = None) -> ClusterState:
    return cluster.read_specs(cluster.state.jobs, progress)


def _touched_by(draft: Draft, state: ClusterState) -> Iterator[JobKey]:
    """The jobs that a plan is sure or likely to need. It costs only time to leave one out."""
    changes_a_node = False
    for change in draft.changes:
        if isinstance(change, changes.JobChange):
            yield changes.job_changed_by(change)
        elif isinstance(change, changes.RestartAllocation):
            yield change.job
        elif isinstance(change, changes.DrainNode | changes.LoseNode):
            yield from _jobs_on(state, [change.node_id])
        changes_a_node |= not isinstance(change, changes.JobChange | changes.InPlace)
    if changes_a_node:
        yield from (key for key, job in state.jobs.items() if job.type == "system")


def _worth_reading(state: ClusterState, needed: tuple[JobKey, ...], misses: int) -> list[JobKey]:
    if misses >= MISSES_BEFORE_EVERYTHING:
        return [*needed, *_all_but_finished_children(state)]
    if misses >= MISSES_BEFORE_NEIGHBOURS:
        node_ids = {each.node_id for key in needed for each in state.allocations_of(key)}
        return [*needed, *_jobs_on(state, node_ids)]
    return list(needed)


def _jobs_on(state: ClusterState, node_ids: Iterable[str]) -> Iterator[JobKey]:
    for node_id in node_ids:
        yield from (each.job for each in state.allocations_on(node_id) if each.holds_resources)


def _all_but_finished_children(state: ClusterState) -> Iterator[JobKey]:
    for key, job in state.jobs.items():
        is_finished_child = job.parent_id and job.status == "dead"
        holds_room = any(each.holds_resources for each in state.allocations_of(key))
        # Nomad counts the CSI volumes of finished work against a node's limit.
        if holds_room or state.volumes.csi or not is_finished_child:
            yield key
