"""What each loss would do, for people and as JSON."""

from collections.abc import Iterator, Sequence

from console.reports.changes import job_name
from console.reports.cluster import Json
from console.reports.document import Block, Bullets, Cell, Heading, Paragraph, Table, Toned, capped
from console.reports.notices import notice_fields
from console.reports.plan import ROWS, warning_blocks
from embedded_agent.analysis.node_sets import NODE
from embedded_agent.analysis.resilience import Loss, Outage, worst_first
from embedded_agent.analysis.what_if import Supposed
from embedded_agent.model.plan import Failure
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE

DETAILS = 3  # of each kind, for one loss


def summary(by: str, found: Sequence[Loss]) -> Toned:
    noun = by.rpartition(".")[2]
    if not found:
        return Toned("There is no node to lose.", "plain")
    if not (unsafe := sum(not each.safe for each in found)):
        return Toned(f"Everything is placed again after the loss of any one {noun}.", "good")
    certain = sum(each.verdict == "does-not-fit" for each in found)
    among = f"of {len(found):,} {noun} {'losses' if found[1:] else 'loss'}"
    if not certain:
        return Toned(f"{unsafe:,} {among} may leave work unplaced.", "doubtful")
    others = f", and {unsafe - certain:,} more may" if certain < unsafe else ""
    return Toned(f"{certain:,} {among} would leave work unplaced{others}.", "bad")


def result(loss: Loss) -> Toned:
    if loss.verdict == "does-not-fit":
        return Toned(f"{UNICODE.bad} {loss.unplaced:,} unplaced", "bad")
    if loss.verdict == "may-not-fit":
        return Toned(f"{UNICODE.doubtful} may not fit", "doubtful")
    return Toned(f"{UNICODE.good} safe", "good")


def failure_words(failure: Failure) -> str:
    return (
        f"{job_name(failure.job)}.{failure.group}, {failure.unplaced:,} unplaced: {failure.reason}"
    )


def outage_words(outage: Outage) -> str:
    lost = "its only instance" if outage.instances == 1 else f"all {outage.instances:,} instances"
    then = "until it starts elsewhere" if outage.recovers else "and stays down"
    return f"{job_name(outage.job)}.{outage.group} loses {lost}, {then}"


def resilience_blocks(supposed: Supposed, by: str, found: Sequence[Loss]) -> Iterator[Block]:
    yield Paragraph(summary(by, found))
    ranked = worst_first(found)
    if supposed.before:
        worse = [
            Toned(f"{each.name}: {'; '.join(each.worse)}", "bad") for each in ranked if each.worse
        ]
        yield Heading("What the changes make worse")
        yield Bullets(capped(worse, ROWS, str) or ["nothing"])
    notable = [each for each in ranked if each.outages or not each.safe]
    shown = (ranked if len(ranked) <= ROWS else notable)[:ROWS]
    if shown:
        rows = [row for loss in shown for row in _rows(loss, by)]
        yield Heading("Losses")
        yield Table((by, "nodes", "allocations", "result", "what follows"), rows)
    if shown and (rest := len(ranked) - len(shown)):
        which = "more" if notable[ROWS:] else "more, all safe"
        yield Paragraph(Toned(f"Not shown: {rest:,} {which}. JSON lists them all.", "dim"))
    yield from warning_blocks("Warnings", supposed.warnings)


def _rows(loss: Loss, by: str) -> Iterator[Sequence[Cell]]:
    details: list[Cell] = [loss.doubt] if loss.doubt else []
    details += capped([failure_words(each) for each in loss.failures], DETAILS, str)
    details += capped([Toned(outage_words(e), "doubtful") for e in loss.outages], DETAILS, str)
    if loss.evictions:
        details.append(f"{plural(loss.evictions, 'other allocation')} evicted")
    nodes = "" if by == NODE else f"{len(loss.nodes):,}"
    front: Sequence[Cell] = loss.name, nodes, f"{loss.allocations:,}", result(loss)
    for detail in details or [""]:
        yield *front, detail
        front = "", "", "", ""


def resilience_fields(supposed: Supposed, by: str, found: Sequence[Loss]) -> Json:
    def group(each: Failure | Outage) -> Json:
        return {"namespace": each.job.namespace, "job": each.job.id, "group": each.group}

    listed = [
        {
            "name": loss.name,
            "nodes": [node.name for node in loss.nodes],
            "allocations": loss.allocations,
            "safe": loss.safe,
            "verdict": loss.verdict,
            "doubt": loss.doubt or None,
            "unplaced": loss.unplaced,
            "evictions": loss.evictions,
            "failures": [
                group(each) | {"unplaced": each.unplaced, "reason": each.reason}
                for each in loss.failures
            ],
            "outages": [
                group(each) | {"instances": each.instances, "recovers": each.recovers}
                for each in loss.outages
            ],
            "worse": loss.worse,
        }
        for loss in worst_first(found)
    ]
    safe = all(each.safe for each in found) and not supposed.problem
    return {"by": by, "safe": safe, "losses": listed, **notice_fields(supposed.notices)}
