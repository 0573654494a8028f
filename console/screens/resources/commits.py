"""This operator's runs and commits, each commit with the preview that was confirmed."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from console.committing import journal
from console.committing.journal import Entry
from console.committing.kept_preview import Step
from console.committing.runs import journal as run_journal
from console.committing.runs.journal import RunRecord
from console.committing.runs.report import headline, run_fields
from console.reports.commit import FATES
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
    by: str
    status: str
    changes: str
    lines: list[Line]
    run: RunRecord | None = None  # if the row is a run
    made_by: str = ""  # the ID of the run, if the row is one of its commits


def _rows() -> list[CommitRow]:
    unsettled = set(journal.unsettled())
    rows = []
    for path in journal.saved():
        with suppress(OSError):  # another console has pruned it
            written_ns = path.stat().st_mtime_ns
            rows.append(_row(path) if path in unsettled else _remembered_row(path, written_ns))
    for path in run_journal.saved():
        with suppress(NomadtuiError):  # the `history` command says what is wrong with it
            rows.append(_run_row(path, run_journal.read(path)))
    return sorted(rows, key=lambda row: -row.time)


def _run_row(path: Path, run: RunRecord) -> CommitRow:
    words = f"{run.kind} run {run.id}: {run.tally}"
    lines: list[Line] = [headline(run).text, *filter(None, (run.summary, *run.left))]
    return CommitRow(path, run.time, run.cluster.name, run.by, run.status, words, lines, run)


@lru_cache(journal.KEPT_COMMITS)
def _remembered_row(path: Path, _written_ns: int) -> CommitRow:
    return _row(path)


def _row(path: Path) -> CommitRow:
    """A record that cannot be read is a row that says so."""
    try:
        entry = journal.read(path)
    except NomadtuiError as error:
        return CommitRow(path, 0, "", "", "unreadable", path.name, [Span(str(error), "error")])
    changes = "; ".join(words for write in entry.writes for words in write.changes)
    lines = [*_changes(entry), _verdict(entry)]
    head = entry.time, entry.cluster.name, entry.by, entry.status
    return CommitRow(path, *head, changes, lines, made_by=entry.run)


def _changes(entry: Entry) -> list[Line]:
    lines: list[Line] = [Span(f"{UNICODE.good} {each}") for each in entry.changes("done")]
    lines += [Span(f"? {FATES['unknown']}: {c}", "warning") for c in entry.changes("unknown")]
    for each in entry.changes("not_done"):
        lines.append(Span(f"{UNICODE.bad} {FATES['not_done']}: {each}", "error"))
    role = "error" if entry.status in ("failed", "interrupted", "blocked") else "muted"
    return lines + [Span(line, role) for line in entry.summary.splitlines()]


def _verdict(entry: Entry) -> Line:
    return [cells.status(entry.preview.verdict), f": {entry.preview.headline}"]


def _facts(entry: Entry) -> list[Fact]:
    facts = [
        Fact("when", cells.timestamp(entry.time)),
        Fact("by", entry.by or muted("not recorded")),
        Fact("cluster", [entry.cluster.name, muted(f" {entry.cluster.address}")]),
        *(Fact("change", line, wide=True) for line in _changes(entry)[:4]),
        Fact("preview", _verdict(entry), wide=True),
    ]
    if left_out := entry.preview.step_count - len(entry.preview.steps):
        facts.append(Fact("", muted(f"Its last {left_out:,} steps were not kept."), wide=True))
    return facts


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
    Column("Core IDs", lambda step: step.cores, role="primary", spare=1, exported_as="cores"),
    cells.text_column("Sureness", lambda step: "certain" if step.certain else "likely", spare=2),
    cells.text_column("Reason", lambda step: step.reason, spare=3),
]


def _opened(row: CommitRow) -> Page[None] | View[CommitRow]:
    if not (run := row.run):
        return _page(row)
    return _history(f"Run {run.id}", lambda: [each for each in _rows() if each.made_by == run.id])


def _page(row: CommitRow) -> Page[None]:
    def commit(source: Source) -> Entry:
        return source.ask("record", lambda: journal.read(row.path), float("inf")).get()

    def notes(source: Source) -> list[tuple[str, str]]:
        kinds = {
            "unplaced": commit(source).preview.failures,
            "warning": commit(source).preview.warnings,
        }
        return [(kind, text) for kind, texts in kinds.items() for text in texts]

    steps = View(
        "Preview",
        STEP_COLUMNS,
        lambda source: commit(source).preview.steps,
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
    cells.text_column("By", lambda row: row.by, spare=1),
    cells.status_column(lambda row: row.status),
    Column("Changes", lambda row: row.changes),
]


def all_commits() -> View[CommitRow]:
    """A run's own commits are behind its row."""
    return _history("History", lambda: [each for each in _rows() if not each.made_by])


def _history(title: str, rows: Callable[[], list[CommitRow]]) -> View[CommitRow]:
    return View(
        title,
        COLUMNS,
        lambda source: source.ask("history", rows, 1).get(),
        key=lambda row: row.path,
        empty="Nothing has been committed from here yet.",
        order=AS_GIVEN,
        opens=_opened,
        detail=lambda row: row.lines,
        copied=lambda row: row.changes,
        raw=lambda _, row: run_fields(row.run) if row.run else journal.read(row.path),
    )
