"""Right-sizing, for people and as JSON."""

from collections.abc import Iterator, Sequence

from console.reports.cluster import Json
from console.reports.document import Block, Cell, Fold, Heading, Paragraph, Table, Toned, capped
from console.reports.job_diff import Values
from console.reports.plan import closing_blocks, plan_blocks, warning_blocks
from console.reports.plan_json import plan_fields
from embedded_agent.analysis.rightsizing.rule import period
from embedded_agent.analysis.rightsizing.sizing import Request, Sizing
from embedded_agent.analysis.rightsizing.survey import Rightsizing, SpareNodes, Survey
from embedded_agent.model.draft import FieldName
from embedded_agent.model.text import plural, size

TASKS = 100
NAMED_NODES = 8


def summary(survey: Survey) -> Toned:
    changed = sum(any(each.edits()) for each in survey.tasks)
    unknown = sum(bool(each.withheld) and not any(each.edits()) for each in survey.tasks)
    tasks = plural(len(survey.tasks), "task")
    rest = f" {unknown:,} cannot be judged yet." if unknown else ""
    if changed:
        return Toned(f"{changed:,} of {tasks} should change.{rest}", "strong")
    if not survey.tasks:
        return Toned("There is no task to size.", "strong")
    if unknown == len(survey.tasks):
        return Toned(f"Nothing is suggested: there is too little to go by for {tasks}.", "doubtful")
    return Toned(f"Nothing is worth changing in {tasks}.{rest}", "good")


def booked(survey: Survey) -> str:
    (mhz, mhz_after), (memory, memory_after) = survey.booked("cpu"), survey.booked("memory")
    return (
        f"Booked: {mhz:,} → {mhz_after:,} MHz ({_share(mhz, mhz_after)}), and "
        f"{size(memory)} → {size(memory_after)} ({_share(memory, memory_after)})."
    )


def _share(before: int, after: int) -> str:
    return f"{after / (before or 1) - 1:+.0%}" if after != before else "no change"


def nodes_freed(spare: SpareNodes) -> str:
    before, after = len(spare.before), len(spare.after)
    could_go = f"the cluster could then do without {after:,}, against {before:,} now"
    if spare.freed > 0:
        return f"It frees {plural(spare.freed, 'node')}: {could_go}."
    if spare.freed < 0:
        return f"It takes up {plural(-spare.freed, 'more node')}: {could_go}."
    return "It frees no whole node."


def cpu_used(sizing: Sizing) -> str:
    """The task's CPU use as text, in the unit that it asks in: cores or MHz."""
    mhz, core_mhz = sizing.history.cpu_percentile_mhz, sizing.subject.core_mhz
    if mhz is None:
        return ""
    return f"{mhz / core_mhz:,.1f} cores" if core_mhz else f"{mhz:,.0f} MHz"


def memory_used(sizing: Sizing) -> str:
    if (peak := sizing.history.memory.peak) is None:
        return ""
    return f"≤ {size(round(peak))}" if sizing.history.includes_cache else size(round(peak))


def change_of(name: FieldName, request: Request) -> Toned:
    """Such as `2000 → 450`, in the numbers of a job file."""
    unit = " cores" if name == "cores" else ""
    if not request.change:
        return Toned(f"{request.requested}{unit}", "dim")
    text = f"{request.requested} → {request.suggested}{unit}"
    return Toned(text, "doubtful" if request.change > 0 else "good")


def rightsizing_blocks(found: Rightsizing, values: Values) -> Iterator[Block]:
    survey, draft, plan = found.survey, found.draft, found.plan
    yield Paragraph(summary(survey))
    basis = f"From {period(survey.rule.window)} of {survey.source}: {survey.rule}"
    yield Paragraph(Toned(basis, "dim"))
    if survey.tasks:
        yield from (Heading("Tasks"), _table(survey))
    if not draft.changes:
        yield from warning_blocks("Warnings", plan.warnings)
        return
    # Where there are many jobs, each one's actions would bury the table. JSON has them.
    yield from (each for each in plan_blocks(draft, plan, values) if not isinstance(each, Fold))
    yield Paragraph(booked(survey))
    if found.spare:
        names = [node.name for node in found.spare.after]
        spare = f" Those {len(names):,} are {', '.join(capped(names, NAMED_NODES, str))}."
        yield Paragraph(nodes_freed(found.spare) + (spare if found.spare.freed > 0 else ""))
    yield from closing_blocks(plan)


def _table(survey: Survey) -> Table:
    """What has to grow comes first, then what can shrink."""
    rank = f"p{survey.rule.cpu_percentile:g}"
    columns = ("task", "count", f"cpu {rank}", "cpu", "memory peak", "memory", "note")
    tasks = sorted(survey.tasks, key=lambda each: (not each.grows, not any(each.edits())))
    rows = [_row(each, survey) for each in tasks]
    return Table(columns, capped(rows, TASKS, lambda more: (more, *[""] * 5, "JSON has all")))


def _row(sizing: Sizing, survey: Survey) -> Sequence[Cell]:
    notes = ["OOM-killed"] if sizing.was_killed else []
    if sizing.memory_max and sizing.memory_max.change:
        notes.append(f"memory_max {change_of('memory_max', sizing.memory_max).text}")
    if sizing.withheld:
        notes.append(sizing.withheld)
    elif sizing.history.span_s < 0.9 * survey.rule.window:
        notes.append(f"{period(sizing.history.span_s)} of history")
    return (
        str(sizing.key),
        f"{sizing.subject.instances:,}",
        cpu_used(sizing),
        change_of("cores", sizing.cores) if sizing.cores else change_of("cpu", sizing.cpu),
        memory_used(sizing),
        change_of("memory", sizing.memory),
        Toned("; ".join(notes), "bad" if sizing.was_killed else "dim"),
    )


def rightsizing_fields(found: Rightsizing, values: Values) -> Json:
    survey, spare, rule = found.survey, found.spare, found.survey.rule
    return plan_fields(found.draft, found.plan, values) | {
        "source": survey.source,
        "rule": {
            "window_s": rule.window,
            "cpu_percentile": rule.cpu_percentile,
            "memory_margin": rule.memory_margin,
            "oom_margin": rule.oom_margin,
            "min_change": rule.min_change,
            "min_history_s": rule.least_history_s,
            "look_ahead_s": rule.look_ahead,
        },
        "tasks": [_task(each) for each in survey.tasks],
        "booked": {
            name: dict(zip(("requested", "suggested"), survey.booked(name), strict=True))
            for name in ("cpu", "memory")
        },
        "nodes_freed": spare.freed if spare else None,
        "spare_nodes": [node.name for node in spare.after] if spare else None,
    }


def _task(sizing: Sizing) -> Json:
    key, history = sizing.key, sizing.history
    return {
        "namespace": key.job.namespace,
        "job": key.job.id,
        "group": key.group,
        "task": key.task,
        "count": sizing.subject.instances,
        "cpu": _request(sizing.cpu) | {"used": _rounded(history.cpu_percentile_mhz)},
        "memory": _request(sizing.memory) | {"used": _rounded(history.memory.peak)},
        "cores": _request(sizing.cores) if sizing.cores else None,
        "memory_max": _request(sizing.memory_max) if sizing.memory_max else None,
        "history_s": history.span_s,
        "oom_killed": sizing.was_killed,
        "includes_cache": history.includes_cache,
        "withheld": sizing.withheld or None,
    }


def _request(request: Request) -> Json:
    return {"requested": request.requested, "suggested": request.suggested}


def _rounded(amount: float | None) -> float | None:
    return None if amount is None else round(amount, 1)
