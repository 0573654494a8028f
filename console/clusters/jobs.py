"""Jobs to run on one cluster: from a file, or from the cluster's own copy."""

from msgspec import structs

from console import variable_values
from console.clusters.protocol import Cluster, Unsupported
from console.clusters.specs import job_on
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.jobspec.concealing import without_given_values
from embedded_agent.jobspec.errors import UnknownSyntax
from embedded_agent.jobspec.preserving import preserving
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.scaling import scaled
from embedded_agent.model.draft import (
    Draft,
    FailDeployment,
    JobSource,
    RevertJob,
    RunJob,
    ScaleGroup,
)
from embedded_agent.model.errors import InputError, NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.outline import require_spec
from embedded_agent.model.state import ClusterState


def read_run(source: JobSource, cluster: Cluster) -> RunJob:
    """A job file as this cluster would be sent it. This may block."""
    return with_preserved(read_as_written(source, cluster), cluster)


def with_preserved(run: RunJob, cluster: Cluster) -> RunJob:
    """With the parts that its source leaves to the cluster's copy, such as the counts."""
    if not (run.source and run.source.preserved and run.job.key in cluster.state.jobs):
        return run
    state = cluster.read_specs([run.job.key])
    held = state.jobs.get(run.job.key)
    job = preserving(run.job, held, run.source.preserved, state.rules) if held else run.job
    return RunJob(job, source=run.source)


def read_as_written(source: JobSource, cluster: Cluster) -> RunJob:
    try:
        run = RunJob(_read(source, cluster), source=source)
    except InputError as error:
        error.message = without_given_values(error.message, source)
        raise
    variable_values.note(run, cluster.state)
    return run


def _read(source: JobSource, cluster: Cluster) -> Job:
    """With our reader, or with the cluster's where the file is too new for ours."""
    namespace = source.namespace or cluster.identity.namespace.replace("*", "default")
    try:
        return read_job(source, namespace=namespace, rules=cluster.state.rules)
    except UnknownSyntax as ours:
        try:
            return cluster.parse_job(source)
        except Unsupported:
            raise ours from None
        except NomadtuiError as theirs:
            # Most often a misspelling, and our message has its line and the near miss.
            said = without_given_values(str(theirs), source)
            ours.excerpt = f"{ours.excerpt}\nNomad could not read it either: {said}".lstrip("\n")
            raise ours from None


def run_of(name: str, cluster: Cluster) -> RunJob:
    """The cluster's own copy of a job. One that is stopped would be started again."""
    job = job_on(cluster, name, cluster.identity.namespace)
    return RunJob(amended(job, Stop=False) if job.stopped else job)


def job_in(state: ClusterState, key: JobKey) -> Job:
    if key not in state.jobs:
        raise NomadtuiError(f"the job {key.id} is no longer in the cluster")
    return require_spec(state.jobs[key])


def amended(job: Job, **fields: object) -> Job:
    """A copy to register again. A tag names one version, so it does not go along."""
    fields["VersionTag"] = None
    return structs.replace(stored_job(job.stored | fields), spec=job.spec | fields)


def proposed_job(change: RunJob | ScaleGroup | RevertJob, state: ClusterState) -> Job:
    """The job as the change would leave it."""
    match change:
        case ScaleGroup():
            return scaled(state.jobs[change.job], change)
        case RevertJob():
            return change.back_to
    return change.job


def proposed_runs(draft: Draft, state: ClusterState) -> list[RunJob]:
    """Every job of which the draft makes a version, for comparing with the cluster's."""
    runs = []
    for change in draft.changes:
        if isinstance(change, RunJob):
            runs.append(change)
        elif isinstance(change, ScaleGroup | RevertJob) and change.job in state.jobs:
            runs.append(RunJob(proposed_job(change, state)))
        elif isinstance(change, FailDeployment) and change.back_to:
            runs.append(RunJob(change.back_to))
    return runs
