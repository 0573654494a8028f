"""The editor's rows for a job."""

from collections.abc import Iterator

from console.screens.usage_lines import figure, trend
from console.session.advice import Advice, Usage
from embedded_agent.analysis.rightsizing.rule import period
from embedded_agent.jobspec import edits
from embedded_agent.model.draft import FieldValue, JobField, RunJob
from embedded_agent.model.text import size
from widgets.lines import Line, Piece, Span, muted
from widgets.resource_editor import Entry

_NO_PROMETHEUS = "the console's own readings; :rightsize says how to get more"


def form_rows(run: RunJob, advice: Advice) -> Iterator[Entry | Line]:
    """A group's count and its tasks come before the rest of it, as they are edited most."""
    by_owner: dict[tuple[str, str], list[Entry]] = {}
    for field in edits.fields_of(run.job):
        by_owner.setdefault((field.group, field.task), []).append(_entry(run, field, advice))
    yield _heading("job", run.job.id, run.job.type)
    yield from by_owner["", ""]
    for group in run.job.groups:
        own = by_owner.get((group.name, ""), [])
        yield _heading("group", group.name)
        yield from (entry for entry in own if entry.field.name == "count")
        for task in group.tasks:
            yield _heading(" task", task.name, task.driver)
            yield from by_owner.get((group.name, task.name), ())
        yield _heading(" all of", group.name)
        yield from (entry for entry in own if entry.field.name != "count")


def _heading(kind: str, name: str, note: str = "") -> Line:
    return [Span(f"{kind} ", "primary"), Span(name, bold=True), muted(f"  {note}")]


def _entry(run: RunJob, field: JobField, advice: Advice) -> Entry:
    value, before = (edits.value_of(job, field) for job in (run.job, run.base or run.job))
    entry = Entry(
        field,
        edits.show_value(field, value),
        was=edits.show_value(field, before) if before != value else None,
        unit=_unit(field, value),
        unset=value in (0, (), "none") and field.name != "count",
        hint=edits.hint(field),
        limit=advice.limits.get(field, ""),
    )
    return _with_usage(entry, advice.usage)


def _with_usage(entry: Entry, usage: Usage) -> Entry:
    name = entry.field.name
    if not (sizing := usage.by_field.get(entry.field)):
        return entry
    request, line = sizing.requests[name], list[Piece]()
    if used := figure(sizing, name, usage.rule):
        over = period(sizing.history.span_s).replace(" days", "d")  # the editor is narrow
        line = ["    ", trend(sizing, name), Span(f" {used}", "secondary"), muted(f" {over} ")]
    remarks = []
    if sizing.was_killed and name.startswith("memory"):
        remarks.append("OOM-killed")
    if request.suggested is None:
        remarks.append(_NO_PROMETHEUS if usage.is_own else sizing.withheld)
    suggestion = str(request.suggested) if request.change else ""
    return entry._replace(usage=line, suggestion=suggestion, remark="; ".join(remarks))


def _unit(field: JobField, value: FieldValue) -> str:
    if not isinstance(value, int) or value <= 0:
        return ""
    if field.name in ("memory", "memory_max", "disk"):
        return "MiB" if size(value).endswith("MiB") else f"= {size(value)}"
    return "MHz" if field.name == "cpu" else ""
