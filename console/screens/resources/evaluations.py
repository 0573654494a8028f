"""Evaluations, with the scheduler's reasons in plain words."""

from collections.abc import Callable, Iterator

from console.clusters.records import Evaluation, Shortfall
from console.screens.links import JobLink
from console.screens.listing import cells
from console.screens.listing.view import NEWEST_FIRST, Source, View
from console.screens.resources.job_actions import WHY
from embedded_agent.model.job import JobKey
from embedded_agent.model.text import plural
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column

RULED_OUT = {
    "missing drivers": "its driver is missing or unhealthy",
    "missing devices": "its devices are missing",
    "missing compatible host volumes": "its host volume is missing",
    "missing network": "its network is missing",
    "distinct_hosts": "one of it runs already (distinct_hosts)",
    "computed class ineligible": "a constraint fails, as on like nodes",
}
RUN_OUT = {
    "cpu": "too little CPU is free",
    "cores": "too few whole cores are free",
    "memory": "too little memory is free",
    "disk": "too little disk is free",
    "bandwidth exceeded": "too little bandwidth is free",
    "max allocation exceeded": "no more allocations are allowed",
}
PORT_COLLISION = "network: reserved port collision "


def _ruled_out(key: str) -> str:
    return RULED_OUT.get(key) or (f"the constraint {key} fails" if key[:2] == "${" else key)


def _run_out(key: str) -> str:
    if key.startswith(PORT_COLLISION):
        return f"the port {key.removeprefix(PORT_COLLISION)} is taken"
    if key.startswith("devices"):
        return "too few of its devices are free"
    return RUN_OUT.get(key, f"{key} has run out")


def reasons(shortfall: Shortfall) -> list[str]:
    """What ran out comes first, as those nodes would otherwise have done."""
    if not shortfall.nodes_evaluated:
        return ["no node is ready in its datacenters and pool"]
    kinds = ((shortfall.dimension_exhausted, _run_out), (shortfall.constraint_filtered, _ruled_out))
    return [
        *(f"its quota is used up ({quota})" for quota in shortfall.quota_exhausted),
        *(
            f"{words(key)} on {plural(count, 'node')}"
            for counts, words in kinds
            for key, count in sorted(counts.items(), key=lambda pair: -pair[1])
        ),
    ]


def failures(evaluation: Evaluation) -> Iterator[str]:
    for group, shortfall in evaluation.failures.items():
        count = shortfall.coalesced_failures + 1
        yield f"No room for {count:,} of {group}: {'; '.join(reasons(shortfall))}"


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
