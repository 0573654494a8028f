"""The warning for a file that would cut a count which an autoscaler or an operator has set."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce

from msgspec import structs

from console.clusters.protocol import Cluster
from console.reports.changes import job_name
from embedded_agent.analysis.drift import autoscaled_groups
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.model.notice import Notice
from embedded_agent.model.plan import Plan

_SERVERS_COPY = re.compile(r'\A\s*\{.*"CreateIndex"\s*:\s*[1-9]', re.DOTALL)


def with_cut_counts(draft: Draft, plan: Plan, cluster: Cluster) -> tuple[Draft, Plan]:
    """The draft keeps the warnings too, for when it is planned again. This blocks."""
    notices = [each for each in _cuts(draft.jobs, cluster) if each not in draft.notices]
    draft = structs.replace(draft, notices=(*draft.notices, *notices))
    return draft, reduce(Plan.with_notice, notices, plan)


def _cuts(runs: Iterable[RunJob], cluster: Cluster) -> Iterator[Notice]:
    """A count that is given with --set is meant."""
    from_files = [run for run in runs if run.source]
    state = cluster.read_specs([run.job.key for run in from_files])
    for run in from_files:
        held = state.jobs.get(run.job.key)
        if held is None or held.stopped:
            continue
        edited = {edit.field.group for edit in run.edits if edit.field.name == "count"}
        for group in run.job.groups:
            now = held.group(group.name)
            if not now or now.count <= group.count or group.name in edited:
                continue
            if origin := _origin(held, now, cluster):
                cut = f"from {now.count:,} to its file's {group.count:,}"
                text = f"{job_name(held.key)}.{group.name} would be cut {cut}, though {origin}."
                yield Notice(
                    "count-cut", f"{text} --preserve-counts keeps it.", held.key, group.name
                )


def _origin(job: Job, group: TaskGroup, cluster: Cluster) -> str:
    """What has set the count, if that is known not to be a file."""
    if group.name in autoscaled_groups(job):
        return "its scaling block owns that count"
    with suppress(NomadtuiError):  # only a server keeps records, and the token may not read them
        operations = cluster.operations()
        if operations.scaled_counts(job.key).get(group.name) == group.count:
            return "it was scaled to that count"
        if _SERVERS_COPY.match(operations.submission(job.key, job.version).text):
            earlier = (each.group(group.name) for each in operations.versions(job.key))
            if any(each and each.count != group.count for each in earlier):
                return "it was last edited on the cluster"
    return ""
