"""The journal as a report."""

import time
from collections.abc import Iterator, Sequence

from console.committing.journal import Entry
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


def history_blocks(entries: Sequence[Entry], notices: Sequence[Notice]) -> Iterator[Block]:
    if entries:
        rows = [row for entry in entries for row in _rows(entry)]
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
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(entry.time))
    yield when, entry.by, Toned(entry.status, _TONES.get(entry.status, "plain")), first
    for change in rest:
        yield "", "", "", change


def history_fields(entries: Sequence[Entry], notices: Sequence[Notice]) -> Json:
    return {"commits": list(map(_commit, entries)), **notice_fields(notices)}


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
    }
