"""The journal as a report."""

import time
from collections.abc import Iterator, Sequence

from console.committing.journal import Entry
from console.committing.runs.journal import RunRecord
from console.committing.runs.report import TONES, run_fields
from console.reports.cluster import Json
from console.reports.commit import FATES
from console.reports.document import Block, Cell, Paragraph, Table, Tone, Toned, capped
from console.reports.notices import notice_fields
from console.reports.plan import warning_blocks
from embedded_agent.model.notice import Notice, texts

CHANGES_SHOWN = 8  # of one commit
_TONES: dict[str, Tone] = {
    "successful": "good",
    "interrupted": "bad",
    "failed": "bad",
    "blocked": "bad",
}


def history_blocks(
    entries: Sequence[Entry], runs: Sequence[RunRecord], notices: Sequence[Notice]
) -> Iterator[Block]:
    """A run stands for its commits, except for any with a write in doubt."""
    listed = {each.id for each in runs}
    shown = [each for each in entries if each.run not in listed or each.changes("unknown")]
    if shown or runs:
        timed = [(each.time, _rows(each)) for each in shown]
        timed += [(each.time, _run_rows(each)) for each in runs]
        timed.sort(key=lambda each: -each[0])
        rows = [row for _, its_rows in timed for row in its_rows]
        yield Table(("when", "by", "status", "changes"), rows)
    else:
        yield Paragraph("Nothing has been committed to this cluster from here.")
    yield from warning_blocks("Warnings", texts(notices))


def _rows(entry: Entry) -> Iterator[Sequence[Cell]]:
    changes: list[Cell] = [
        Toned(f"{FATES['unknown']}: {c}", "bad") for c in entry.changes("unknown")
    ]
    changes += entry.changes("done")
    changes += [Toned(f"{FATES['not_done']}: {c}", "dim") for c in entry.changes("not_done")]
    first, *rest = capped(changes, CHANGES_SHOWN, str) or [""]
    yield _when(entry.time), entry.by, Toned(entry.status, _TONES.get(entry.status, "plain")), first
    for change in rest:
        yield "", "", "", change


def _run_rows(run: RunRecord) -> Iterator[Sequence[Cell]]:
    status = Toned(run.status, TONES.get(run.status, "plain"))
    yield _when(run.time), run.by, status, f"{run.kind} run {run.id}: {run.tally}"
    for detail in capped(list(filter(None, (run.summary, *run.left))), CHANGES_SHOWN, str):
        yield "", "", "", Toned(detail, "dim")


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def history_fields(
    entries: Sequence[Entry], runs: Sequence[RunRecord], notices: Sequence[Notice]
) -> Json:
    return {
        "commits": list(map(_commit, entries)),
        "runs": list(map(run_fields, runs)),
        **notice_fields(notices),
    }


def _commit(entry: Entry) -> Json:
    return {
        "id": entry.id,
        "at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(entry.time)),
        "by": entry.by,
        "status": "running" if entry.status == "committing" else entry.status,
        "summary": entry.summary,
        "verdict": entry.preview.verdict,
        "done": entry.changes("done"),
        "unknown": entry.changes("unknown"),
        "not_done": entry.changes("not_done"),
        "run": entry.run or None,
    }
