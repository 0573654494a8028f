"""Drift, for people and for scripts."""

from collections import Counter
from collections.abc import Iterator, Sequence

from console.reports.changes import job_name
from console.reports.cluster import Json
from console.reports.document import (
    Block,
    Bullets,
    Cell,
    Fold,
    Heading,
    Paragraph,
    Table,
    Toned,
)
from console.reports.job_diff import FieldDiff, Values, job_diff
from console.reports.notices import notice_fields
from console.reports.plan_json import diff_fields
from console.reports.plan_parts import diff_block, field_names, warning_blocks
from embedded_agent.analysis.drift import Drift, DriftState, JobDrift
from embedded_agent.model.notice import texts
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean, plural

STATES: dict[DriftState, Toned] = {
    "differs": Toned("differs", "doubtful"),
    "only-in-files": Toned("only in files", "doubtful"),
    "only-in-cluster": Toned("only in cluster", "doubtful"),
    "same": Toned("same", "dim"),
}


def drift_diff(job: JobDrift, state: ClusterState, values: Values) -> list[FieldDiff]:
    """The job's diff as a plan shows it, kept to the fields that have drifted."""
    if not (job.run and job.changes):
        return []
    places = {tuple(map(clean, (e.group, e.task, ".".join(e.path)))) for e in job.changes}
    diffs = job_diff(job.run, state, values)
    return [each for each in diffs if (each.group, each.task, each.field) in places]


def drift_headline(drift: Drift) -> Toned:
    counts = Counter(each.state for each in drift.jobs)
    words = {state: each.text for state, each in STATES.items()} | {"differs": "different"}
    parts = [f"{counts[state]:,} {words[state]}" for state in STATES if counts[state]]
    if drift.errors:
        parts.append(f"{plural(len(drift.errors), 'mistake')} in the files")
    if drift.drifted:
        return Toned(f"DRIFT: {', '.join(parts)}.", "doubtful")
    if drift.errors:
        return Toned(f"NOT ALL COMPARED: {', '.join(parts)}.", "bad")
    return Toned(f"No drift in {plural(len(drift.jobs), 'job')}.", "good")


def drift_blocks(drift: Drift, values: Values) -> Iterator[Block]:
    yield Paragraph(drift_headline(drift))
    diffs = {each.job: drift_diff(each, drift.state, values) for each in drift.drifted}
    if diffs:
        order = list(STATES)
        drifted = sorted(drift.drifted, key=lambda each: order.index(each.state))
        rows = [_row(each, diffs[each.job], drift.state) for each in drifted]
        yield Table(("job", "state", "file", "fields"), rows)
    if drift.errors:
        places = [f"{e.path}:{e.line}" if e.line else e.path for e in drift.errors]
        yield from (Heading("Not read"), Bullets(places))
    yield from warning_blocks("Warnings", texts(drift.notices))
    if drift.not_compared:
        others = f"{plural(drift.not_compared, 'job')} in namespaces that no file uses"
        yield Paragraph(Toned(f"Not compared: {others}. --namespace '*' takes them in.", "dim"))
    for key, diff in diffs.items():
        if diff:
            yield Fold(job_name(key), "from the cluster to the file", [diff_block(diff)])


def _row(job: JobDrift, diffs: Sequence[FieldDiff], state: ClusterState) -> Sequence[Cell]:
    is_stopped = job.state == "differs" and state.jobs[job.job].stopped
    words = Toned("differs, stopped", "doubtful") if is_stopped else STATES[job.state]
    return job_name(job.job), words, job.file, field_names(diffs)


def drift_fields(drift: Drift, values: Values) -> Json:
    return {
        "jobs": [
            {
                "namespace": each.job.namespace,
                "job": each.job.id,
                "file": clean(each.file) or None,
                "state": each.state,
                "diff": [diff_fields(each.job, d) for d in drift_diff(each, drift.state, values)],
            }
            for each in drift.jobs
        ],
        "errors": [
            {"file": clean(each.path), "line": each.line or None, "message": clean(each.message)}
            for each in drift.errors
        ],
        "not_compared": drift.not_compared,
        **notice_fields(drift.notices),
    }
