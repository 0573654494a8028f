"""Jobs to run on one cluster: from a file, or from the cluster's own copy."""

from msgspec import structs

from console.clusters.protocol import Cluster, Unsupported
from console.clusters.specs import job_on
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.jobspec.errors import UnknownSyntax
from embedded_agent.jobspec.reading import read_job
from embedded_agent.model.allocation import Deployment
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.draft import FailDeployment, JobSource, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job


def read_run(source: JobSource, cluster: Cluster) -> RunJob:
    """With our reader, or with the cluster's where the file is too new for ours. This may block."""
    namespace = cluster.identity.namespace.replace("*", "default")
    try:
        job = read_job(source, namespace=namespace, rules=cluster.state.rules)
    except UnknownSyntax as ours:
        try:
            job = cluster.parse_job(source)
        except Unsupported:
            raise ours from None
        except NomadtuiError as theirs:
            # Most often a misspelling, and our message has its line and the near miss.
            ours.excerpt = f"{ours.excerpt}\nNomad could not read it either: {theirs}".lstrip("\n")
            raise ours from None
    return RunJob(job, source=source)


def run_of(name: str, cluster: Cluster) -> RunJob:
    """The cluster's own copy of a job. One that is stopped would be started again."""
    job = job_on(cluster, name, cluster.identity.namespace)
    return RunJob(amended(job, Stop=False) if job.stopped else job)


def amended(job: Job, **fields: object) -> Job:
    """A copy to register again. A tag names one version, so it does not go along."""
    fields["VersionTag"] = None
    return structs.replace(stored_job(job.stored | fields), spec=job.spec | fields)


def failing(deployment: Deployment, cluster: Cluster) -> FailDeployment:
    """With the version that auto_revert would bring back, which only the servers know."""
    job = job_on(cluster, deployment.job.id, deployment.job.namespace)
    updates = [each.update for each in job.groups if each.name in deployment.groups]
    reverts = any(each and each.auto_revert for each in updates)
    versions = cluster.operations().versions(job.key) if reverts else ()
    stable = next((each for each in versions if each.stable), None)
    back_to = stable if stable and diff_jobs(job, stable, cluster.state.salt) else None
    return FailDeployment(job.key, deployment.id, back_to)
