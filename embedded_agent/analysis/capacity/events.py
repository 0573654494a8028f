"""What a cluster has to get through to be large enough, each as a draft."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from msgspec import structs

from embedded_agent.analysis.capacity.losses import Loss, Losses
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.jobspec.merging import merged
from embedded_agent.model.draft import (
    Draft,
    Edit,
    EvaluateJob,
    JobField,
    LoseNode,
    RunJob,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.backlog import is_active, short_jobs
from embedded_agent.scheduler.refusals import require_admissible

Kind = Literal["changes", "loss", "rollout"]
Subject = tuple[Loss, JobKey | None]  # what tells one loss or rollout from another


class Event(NamedTuple):
    kind: Kind
    draft: Draft
    lost: Loss = frozenset()
    job: JobKey | None = None  # that is rolled out

    @property
    def subject(self) -> Subject:
        return self.lost, self.job


def waiting_jobs(state: ClusterState, changed: Collection[JobKey]) -> list[EvaluateJob]:
    """Jobs that wait for room now will take the new nodes, so they count as well."""
    waiting = short_jobs(state) if state.blocked is None else state.blocked
    jobs = [state.jobs[key] for key in sorted(waiting.keys() & state.jobs.keys())]
    return [
        EvaluateJob(job.key)
        for job in jobs
        if is_active(job) and not job.on_every_node and job.key not in changed
    ]


def losing(loss: Loss, losses: Losses) -> Event:
    node_ids = [node_id for name in sorted(loss) for node_id in losses.members[name]]
    return Event("loss", Draft(tuple(map(LoseNode, node_ids))), loss)


def next_rollouts(state: ClusterState) -> Iterator[Event]:
    """The next rollout of each service job that has canaries.

    Only canaries need room: a rolling update stops each allocation as it places the next.
    """
    for job in state.jobs.values():
        if job.type == "service" and is_active(job) and (edits := _restarting_canaries(job)):
            try:
                require_admissible(job, state)
            except NomadtuiError:
                continue  # the servers would take no other version of it
            changed = stored_job(merged(job.stored, edits))
            version = structs.replace(job, groups=changed.groups, stored=changed.stored)
            yield Event("rollout", Draft((RunJob(version),), promote=True), job=job.key)


def _restarting_canaries(job: Job) -> list[Edit]:
    return [
        Edit(JobField("env", group.name, group.tasks[0].name, "NOMADTUI_NEXT_VERSION"), "1")
        for group in job.groups
        if group.count and group.update and group.update.canary and group.update.max_parallel
    ]
