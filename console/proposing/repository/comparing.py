"""A repository's drift: which of a cluster's jobs are its concern, and how they differ."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from console.clusters.protocol import Cluster, Progress
from console.proposing.repository.gathering import Repository
from console.proposing.repository.reading import Reading, distinct, read_all
from console.proposing.repository.recognising import likely_id, stem
from embedded_agent.analysis.drift import Drift, JobDrift, job_drift, jobs_with_no_file
from embedded_agent.model.job import JobKey
from embedded_agent.model.notice import Notice
from embedded_agent.model.state import ClusterState


def drift(
    repository: Repository,
    cluster: Cluster,
    ignored: Sequence[str] = (),
    progress: Progress | None = None,
) -> Drift:
    """This blocks. `ignored` are fields, beside those that the manifests name."""
    return compare(repository, read_all(repository, cluster, progress), cluster, ignored)


def compare(
    repository: Repository, reading: Reading, cluster: Cluster, ignored: Sequence[str] = ()
) -> Drift:
    state = cluster.read_specs(reading.runs)
    jobs = []
    for run in reading.runs.values():
        manifest = repository.manifest_of(run.source.path) if run.source else None
        fields = manifest.ignored_fields if manifest else ()
        jobs.append(job_drift(run, state, [*ignored, *fields]))
    strays = _strays(repository, reading, state) if repository.folders else []
    namespaces = _namespaces(reading, cluster.identity.namespace)
    ours = [key for key in strays if "*" in namespaces or key.namespace in namespaces]
    jobs += (JobDrift(key, "only-in-cluster") for key in ours)
    return Drift(
        state,
        tuple(sorted(jobs, key=lambda each: each.job)),
        tuple(distinct([*repository.problems, *(each.error for each in reading.unread)])),
        (*repository.notices, *_doubts(jobs, cluster)),
        len(strays) - len(ours),
    )


def _doubts(jobs: Sequence[JobDrift], cluster: Cluster) -> Iterator[Notice]:
    """The cluster's other warnings are about placing work, which is no matter here."""
    state, freshness = cluster.state, cluster.freshness
    if freshness.status in ("stale", "reconnecting"):
        yield Notice("cluster", f"The cluster's state may be out of date: {freshness.detail}")
    if state.partial:
        seen = {key.namespace for key in state.jobs}
        for name in sorted({each.job.namespace for each in jobs} - seen):
            text = f'The token sees no job in the namespace "{name}", and may not be allowed to.'
            yield Notice("namespace-unseen", text)


def _namespaces(reading: Reading, current: str) -> set[str]:
    """The namespaces to compare: those that the files use, and one that the operator chose.

    Any others are taken to belong to other teams.
    """
    used = {key.namespace for key in reading.runs}
    return used if used and current == "default" else used | {current}


def _strays(repository: Repository, reading: Reading, state: ClusterState) -> list[JobKey]:
    """A job whose file is there, and is broken, is no stray."""
    broken = {likely_id(each.source.text) for each in reading.unread}
    broken |= {stem(os.path.basename(each.path)) for each in repository.problems}
    unmanaged = [pattern for each in repository.manifests for pattern in each.unmanaged_jobs]
    return [
        job.key
        for job in jobs_with_no_file(state, reading.runs)
        if job.id not in broken
        if not any(_is_named(job.key, pattern) for pattern in unmanaged)
    ]


def _is_named(job: JobKey, pattern: str) -> bool:
    return fnmatchcase(job.id, pattern) or fnmatchcase(f"{job.namespace}/{job.id}", pattern)
