"""Reading what a cluster's tasks have used. Every function blocks."""

import time
from collections.abc import Iterator, Sequence

from console.clusters.protocol import Cluster, Progress
from console.clusters.usage_source import NoUsageSource, UsageSource
from console.contact import PrometheusContact
from embedded_agent.analysis.rightsizing.history import Histories, TaskKey
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.analysis.rightsizing.survey import (
    memory_limit_in,
    worth_sizing,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import JobOutline


def usage_source(cluster: Cluster, prometheus: PrometheusContact | None) -> UsageSource:
    """The Prometheus that was named, or else the cluster's own. Raises `NoUsageSource`."""
    if prometheus:
        from console.clusters.prometheus.source import Prometheus  # not for the first frame

        return Prometheus(prometheus)
    if source := cluster.usage_source():
        return source
    raise NoUsageSource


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
