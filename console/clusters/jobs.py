"""Reading a job file for one cluster."""

from console.clusters.protocol import Cluster, Unsupported
from embedded_agent.model.draft import JobSource, RunJob
from embedded_agent.model.errors import NomadtuiError


def read_run(source: JobSource, cluster: Cluster) -> RunJob:
    """With our reader, or with the cluster's where the file is too new for ours. This may block."""
    from embedded_agent.jobspec.errors import UnknownSyntax
    from embedded_agent.jobspec.reading import read_job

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
