"""The jobs whose files are gone."""

from collections.abc import Collection, Iterator

from console.clusters.protocol import Cluster
from console.proposing.repository.gathering import Repository
from console.proposing.repository.reading import Reading
from console.proposing.repository.recognising import likely_id
from console.reports.changes import job_name
from embedded_agent.hcl.json_syntax import is_json
from embedded_agent.hcl.parser import parse_file
from embedded_agent.hcl.source import Mistake
from embedded_agent.jobspec.document import read_document
from embedded_agent.jobspec.sources import with_text
from embedded_agent.model.draft import JobFile, JobSource
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.notice import Notice


def deleted_jobs(
    repository: Repository, cluster: Cluster, reading: Reading
) -> tuple[list[JobFile], list[Notice]]:
    """A job that has only moved to another file is not one. The notices are of unreadable files."""
    namespace = cluster.identity.namespace.replace("*", "default")
    present = {each.path for each in repository.sources}
    unread = {likely_id(each.source.text) for each in reading.unread}
    found, notices = {}, []
    for source in repository.removed:
        key = _key_of(source, namespace)
        if key and key not in reading.runs and key.id not in unread:
            found[key] = JobFile(key, source.path, "deleted")
        elif not key and source.path not in present:
            text = f"{source.path} is deleted. It cannot be read, so its job is not known."
            notices.append(Notice("job-deleted", text))
    return list(found.values()), notices


def still_running(
    deleted: list[JobFile], stopped: Collection[JobKey], cluster: Cluster
) -> Iterator[Notice]:
    for each in deleted:
        job = cluster.state.jobs.get(each.job)
        if job and not job.stopped and each.job not in stopped:
            fact = f"{job_name(each.job)} is no longer in {each.path}, and goes on running"
            yield Notice("job-deleted", f"{fact}. --stop-deleted stops it.", each.job)


def _key_of(source: JobSource, namespace: str) -> JobKey | None:
    try:
        spec = read_document(with_text(source, _without_groups(source.text)), lenient=True).spec
    except (NomadtuiError, Mistake, RecursionError):
        return None
    job_id = spec.get("ID") or spec.get("Name") or ""
    return JobKey(spec.get("Namespace") or source.namespace or namespace, job_id)


def _without_groups(text: str) -> str:
    """The files that its templates read have most likely been deleted with it."""
    if is_json(text):
        return text
    jobs = [block for block in parse_file(text).blocks if block.name == "job"]
    for inner in reversed([inner for job in jobs for inner in job.body.blocks]):
        text = text[: inner.start] + text[inner.end :]
    return text
