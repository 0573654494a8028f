"""From a cluster and its usage history to one previewed draft. Every function blocks."""

from collections.abc import Sequence

from msgspec import structs

from console.clusters.protocol import Cluster, Progress
from console.clusters.specs import analysis_state, preview_on
from console.clusters.usage_source import UsageSource
from console.committing.counts import with_cut_counts
from console.proposing.usage_history import histories_of, recorded_kills
from console.reports.changes import job_name
from embedded_agent.analysis.rightsizing.freed_nodes import spare_around
from embedded_agent.analysis.rightsizing.history import with_kills
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.analysis.rightsizing.survey import (
    Rightsizing,
    Survey,
    draft_of,
    has_ended,
    survey,
    worth_sizing,
)
from embedded_agent.analysis.trials import unreported
from embedded_agent.model.draft import RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.scheduler.simulation import ShouldStop


def rightsize(
    cluster: Cluster,
    source: UsageSource,
    rule: Rule,
    runs: Sequence[RunJob] | None = None,
    progress: Progress = unreported,
) -> Rightsizing:
    """Size the jobs of `runs`, or else all of the cluster's, and preview the result."""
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
