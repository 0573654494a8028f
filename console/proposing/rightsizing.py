"""From a cluster and its usage history to one previewed draft. Every function blocks."""

import time
from collections.abc import Iterator, Sequence

from msgspec import structs

from console.clusters.prometheus.source import Prometheus
from console.clusters.protocol import Cluster, Progress
from console.clusters.specs import analysis_state, preview_on
from console.clusters.usage_source import NoUsageSource, UsageSource
from console.committing.counts import with_cut_counts
from console.contact import PrometheusContact
from console.reports.changes import job_name
from embedded_agent.analysis.rightsizing.history import Histories, TaskKey, with_kills
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.analysis.rightsizing.survey import (
    Rightsizing,
    Survey,
    draft_of,
    has_ended,
    memory_limit_in,
    spare_around,
    survey,
    worth_sizing,
)
from embedded_agent.analysis.trials import unreported
from embedded_agent.model.draft import RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import JobOutline
from embedded_agent.scheduler.simulation import ShouldStop


def usage_source(cluster: Cluster, prometheus: PrometheusContact | None) -> UsageSource:
    """The Prometheus that was named, or else the cluster's own. Raises `NoUsageSource`."""
    if prometheus:
        return Prometheus(prometheus)
    if source := cluster.usage_source():
        return source
    raise NoUsageSource


def rightsize(
    cluster: Cluster,
    source: UsageSource,
    rule: Rule,
    runs: Sequence[RunJob] | None = None,
    progress: Progress = unreported,
) -> Rightsizing:
    """With no `runs`, of all the cluster's jobs."""
    runs = all_runs(cluster, progress) if runs is None else runs
    jobs = [run.job for run in runs]
    _require_sizable(runs, cluster)
    cluster.read_specs(worth_sizing(cluster.state), progress)  # a job's name is in its spec
    histories = histories_of(jobs, cluster, source, rule, progress)
    histories = with_kills(histories, recorded_kills(cluster, rule))
    found = survey(cluster.state, jobs, histories, rule, source.name)
    return previewed(found, runs, cluster, progress)


def all_runs(cluster: Cluster, progress: Progress) -> list[RunJob]:
    keys = worth_sizing(cluster.state)
    state = cluster.read_specs(keys, progress)
    return [RunJob(state.jobs[key]) for key in keys if key in state.jobs]


def histories_of(
    jobs: Sequence[Job], cluster: Cluster, source: UsageSource, rule: Rule, progress: Progress
) -> Histories:
    """The source is also told of the jobs' namesakes, whose usage it may not tell from theirs."""
    keys, names = {job.key for job in jobs}, {_name(job) for job in jobs}
    state = cluster.state
    others = (state.jobs[key] for key in worth_sizing(state) if key not in keys)
    namesakes = [job for job in others if not isinstance(job, JobOutline) and _name(job) in names]
    return source.histories([*jobs, *namesakes], rule, progress)


def _name(job: Job) -> tuple[str, object]:
    return job.namespace, job.stored.get("Name") or job.id


def recorded_kills(cluster: Cluster, rule: Rule) -> dict[TaskKey, int]:
    """The limit at each OOM kill that Nomad remembers, as a scrape can miss one. 0 is unknown."""
    try:
        return dict(sorted(_kills(cluster, time.time() - rule.window)))  # the highest limit wins
    except NomadtuiError:  # only a real cluster has tasks
        return {}


def _kills(cluster: Cluster, since_s: float) -> Iterator[tuple[TaskKey, int]]:
    state = cluster.state
    for report in cluster.operations().troubled_tasks("*"):
        allocation = next((a for a in state.allocations_of(report.job) if a.id == report.id), None)
        if allocation is None or report.job not in state.jobs:
            continue
        job = JobKey(report.namespace, state.jobs[report.job].parent_id or report.job_id)
        version = state.job_of(allocation)
        for name, task in report.tasks.items():
            if any(each.oom_killed and each.time_ns / 1e9 > since_s for each in task.events):
                key = TaskKey(job, allocation.group, name)
                known = None if isinstance(version, JobOutline) else version
                yield key, memory_limit_in(known, key, state.rules)


def previewed(
    found: Survey,
    runs: Sequence[RunJob],
    cluster: Cluster,
    progress: Progress,
    should_stop: ShouldStop | None = None,
) -> Rightsizing:
    draft = draft_of(found.tasks, {run.job.key: run for run in runs}, cluster.state.rules)
    draft = structs.replace(draft, notices=found.notices)
    if draft.changes and not cluster.state.unseen_nodes:
        analysis_state(cluster, progress)  # any job may have to move off a spare node
    progress("previewing the suggestions", 0, 0)
    draft, plan = with_cut_counts(draft, preview_on(cluster, draft, should_stop), cluster)
    progress("counting the nodes that they free", 0, 0)
    return Rightsizing(found, draft, plan, spare_around(plan, should_stop))


def _require_sizable(runs: Sequence[RunJob], cluster: Cluster) -> None:
    for run in runs:
        job, name = run.job, job_name(run.job.key)
        if job.parent_id:
            raise NomadtuiError(f'"{name}" counts towards its parent; name "{job.parent_id}"')
        if not run.source and has_ended(cluster.state.jobs.get(job.key, job)):
            raise NomadtuiError(
                f'"{name}" has ended, and resizing it would run it again; name its file instead'
            )
