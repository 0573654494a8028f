"""Evaluations, with the scheduler's reasons in plain words."""

from collections.abc import Callable

from console.clusters.records import Evaluation
from console.health.shortfalls import failures, reasons
from console.screens.links import JobLink
from console.screens.listing import cells
from console.screens.listing.view import NEWEST_FIRST, Source, View
from console.screens.resources.job_actions import WHY
from embedded_agent.model.job import JobKey
from embedded_agent.model.text import plural
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column


def _outcome(evaluation: Evaluation) -> str:
    return ". ".join(failures(evaluation)) or evaluation.description


def _detail(evaluation: Evaluation) -> list[Line]:
    lines: list[Line] = []
    for group, shortfall in evaluation.failures.items():
        unplaced = plural(shortfall.coalesced_failures + 1, "allocation")
        lines.append(Span(f"No room for {unplaced} of {group}:", "error", bold=True))
        lines += [["  ", reason] for reason in reasons(shortfall)]
    notes = [evaluation.description, f"Triggered by {evaluation.triggered_by}"]
    return [*lines, *map(muted, filter(None, notes))]


COLUMNS: list[Column[Evaluation]] = [
    cells.time_column("Time", lambda each: each.created_ns / 1e9),
    cells.name_column("Job", lambda each: each.job_id),
    cells.namespace_column(lambda each: each.job, spare=4),
    cells.status_column(lambda each: each.status),
    cells.text_column("Trigger", lambda each: each.triggered_by, spare=1),
    cells.id_column(lambda each: each.id, spare=3),
    Column(
        "Outcome",
        _outcome,
        lambda each: Span(_outcome(each), "error" if each.failures else "muted"),
    ),
]


def _view(
    title: str, fetch: Callable[[Source], list[Evaluation]], links_on: bool
) -> View[Evaluation]:
    return View(
        title,
        COLUMNS,
        lambda source: source.ask("evaluations", lambda: fetch(source)).get(),
        key=lambda each: each.id,
        empty="No evaluations. Nomad forgets finished ones after an hour or so.",
        order=NEWEST_FIRST,
        opens=(lambda each: JobLink(each.job)) if links_on else None,
        actions=[WHY],
        detail=_detail,
        copied=lambda each: each.id,
        raw=lambda source, each: source.raw("evaluation", each.id, each.namespace, each),
    )


def all_evaluations() -> View[Evaluation]:
    return _view("Evals", lambda source: source.operations.evaluations(source.namespace), True)


def evaluations_of(job: JobKey) -> View[Evaluation]:
    return _view("Evaluations", lambda source: source.operations.evaluations(*job), False)
