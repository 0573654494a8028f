"""A run, for people and as JSON."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from console.committing.runs.attending import Standing
from console.committing.runs.health import NAMED
from console.committing.runs.journal import RunRecord
from console.committing.runs.undoing import Undoing
from console.reports.changes import describe, node_name
from console.reports.cluster import Json
from console.reports.document import Block, Bullets, Heading, Paragraph, Tone, Toned, capped
from console.reports.plan import ROWS
from embedded_agent.model.draft import Change, DrainNode, SetEligibility
from embedded_agent.model.state import ClusterState

TONES: dict[str, Tone] = {
    "running": "doubtful",
    "stopped": "bad",
    "interrupted": "bad",
    "successful": "good",
}


def rough_time(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def progress_words(standing: Standing) -> str:
    left = f", about {rough_time(standing.left_s)} left" if standing.left_s else ""
    return f"{standing.record.tally}{left}"


def step_words(changes: Sequence[Change], state: ClusterState) -> str:
    """Like changes share their verb, as in `drain node-1, node-2`."""
    names = defaultdict[str, list[str]](list)
    for change in changes:
        match change:
            case SetEligibility(node_id, eligible):
                names["reopen" if eligible else "close"].append(node_name(state, node_id))
            case DrainNode(node_id):
                names["drain"].append(node_name(state, node_id))
            case _:
                verb, _, rest = describe(change, state).partition(" ")
                names[verb].append(rest)
    return "; ".join(
        f"{verb} {', '.join(capped(each, NAMED, str))}" for verb, each in names.items()
    )


def headline(record: RunRecord) -> Toned:
    outcome = {
        "running": "is under way",
        "stopped": "has stopped",
        "interrupted": "was interrupted",
        "successful": "is finished",
        "aborted": "was aborted",
    }[record.status]
    text = f"{record.kind.capitalize()} run {record.id} {outcome}: {record.tally}."
    return Toned(text, TONES.get(record.status, "plain"))


def run_blocks(record: RunRecord) -> Iterator[Block]:
    yield Paragraph(headline(record))
    if details := list(filter(None, (record.summary, *record.left))):
        yield Bullets(capped(details, ROWS, str))


def undoing_blocks(undoing: Undoing, state: ClusterState) -> Iterator[Block]:
    if undoing.changes:
        yield Heading("Aborting it will")
        yield Bullets(capped([describe(each, state) for each in undoing.changes], ROWS, str))
        yield from (Paragraph(Toned(each, "bad")) for each in undoing.warnings)
    else:
        yield Paragraph("Aborting it changes nothing on the cluster.")
    if undoing.left:
        yield Heading("It will not put back")
        yield Bullets(capped([Toned(each, "doubtful") for each in undoing.left], ROWS, str))


def run_fields(record: RunRecord) -> Json:
    """Without its work, whose command may hold a secret."""
    return {
        "id": record.id,
        "kind": record.kind,
        "at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.time)),
        "by": record.by,
        "status": record.status,
        "summary": record.summary,
        "left": record.left,
        "done": record.tally.done,
        "total": record.tally.total,
        "unit": record.tally.unit,
    }
