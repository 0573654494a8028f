"""This operator's commits, each with the preview that was confirmed."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from console.committing import history
from console.committing.history import Commit, Step
from console.screens.listing import cells
from console.screens.listing.view import AS_GIVEN, Page, Panel, Source, View
from embedded_agent.model.errors import NomadtuiError
from themes.glyphs import UNICODE
from widgets.facts import Fact, Facts
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column


class CommitRow(NamedTuple):
    path: Path
    time: float
    cluster: str
    result: str
    changes: str
    lines: list[Line]


@lru_cache(history.KEPT_COMMITS)
def _row(path: Path) -> CommitRow:
    """A record never changes. One that cannot be read is a row that says so."""
    try:
        commit = history.read(path)
    except NomadtuiError as error:
        return CommitRow(path, 0, "", "unreadable", path.name, [Span(str(error), "error")])
    changes = "; ".join((*commit.done, *commit.not_done))
    lines = [*_changes(commit), _verdict(commit)]
    return CommitRow(path, commit.time, commit.cluster.name, _result(commit), changes, lines)


def _result(commit: Commit) -> str:
    return "committed" if not commit.not_done else "partly done" if commit.done else "failed"


def _changes(commit: Commit) -> list[Line]:
    return [
        *(Span(f"{UNICODE.good} {each}") for each in commit.done),
        *(Span(f"{UNICODE.bad} not done: {each}", "error") for each in commit.not_done),
        *(Span(line, "error") for line in commit.error.splitlines()),
    ]


def _verdict(commit: Commit) -> Line:
    return [cells.status(commit.verdict), f": {commit.headline}"]


def _facts(commit: Commit) -> list[Fact]:
    left_out = commit.step_count - len(commit.steps)
    return [
        Fact("when", cells.timestamp(commit.time)),
        Fact("cluster", [commit.cluster.name, muted(f" {commit.cluster.address}")]),
        *(Fact("change", line, wide=True) for line in _changes(commit)[:4]),
        Fact("preview", _verdict(commit), wide=True),
        *[Fact("", muted(f"Its last {left_out:,} steps were not kept."), wide=True)]
        * bool(left_out),
    ]


def _where(step: Step) -> str:
    return f" {UNICODE.arrow} ".join(dict.fromkeys(filter(None, (step.from_node, step.node))))


STEP_COLUMNS: list[Column[Step]] = [
    cells.count_column("Wave", lambda step: step.wave),
    Column(
        "Action",
        lambda step: step.kind,
        lambda step: Span(f"{getattr(UNICODE, step.kind)} {step.kind}", step.kind),
    ),
    cells.name_column("Allocation", lambda step: step.name),
    Column("Node", _where),
    Column("Cores", lambda step: step.cores, role="primary", spare=1),
    cells.text_column("Sureness", lambda step: "certain" if step.certain else "likely", spare=2),
    cells.text_column("Reason", lambda step: step.reason, spare=3),
]


def _page(row: CommitRow) -> Page[None]:
    def commit(source: Source) -> Commit:
        return source.ask("record", lambda: history.read(row.path), float("inf")).get()

    def notes(source: Source) -> list[tuple[str, str]]:
        kinds = {"unplaced": commit(source).failures, "warning": commit(source).warnings}
        return [(kind, text) for kind, texts in kinds.items() for text in texts]

    steps = View(
        "Preview",
        STEP_COLUMNS,
        lambda source: commit(source).steps,
        key=id,
        empty="No allocation was to change.",
        order=AS_GIVEN,
    )
    warnings = View[tuple[str, str]](
        "Warnings",
        [cells.status_column(lambda note: note[0], "Kind"), Column("Text", lambda note: note[1])],
        notes,
        key=lambda note: note,
        detail=lambda note: [note[1]],
    )
    panel = Panel("Commit", Facts, lambda source: _facts(commit(source)))
    return Page(cells.clock(row.time), [steps, warnings], [panel])


COLUMNS: list[Column[CommitRow]] = [
    cells.time_column("Time", lambda row: row.time),
    cells.name_column("Cluster", lambda row: row.cluster),
    cells.status_column(lambda row: row.result, "Result"),
    Column("Changes", lambda row: row.changes),
]


def all_commits() -> View[CommitRow]:
    return View(
        "History",
        COLUMNS,
        lambda source: source.ask("history", lambda: list(map(_row, history.saved())), 1).get(),
        key=lambda row: row.path,
        empty="Nothing has been committed from here yet.",
        order=AS_GIVEN,
        opens=_page,
        detail=lambda row: row.lines,
        copied=lambda row: row.changes,
        raw=lambda _, row: history.read(row.path),
    )
