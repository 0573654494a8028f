"""How the staged jobs differ from the cluster's, as lines."""

from collections.abc import Iterable, Iterator

from console.reports.job_diff import FieldDiff, job_diff
from embedded_agent.model.draft import RunJob
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.lines import Line, Piece, Span, muted

SIGN_ROLES = {"+": "gain", "-": "loss", "~": "update"}
MOST_LINES = 2000


def diff_lines(runs: Iterable[RunJob], state: ClusterState, *, masked: bool = True) -> list[Line]:
    lines: list[Line] = []
    for run in runs:
        diffs = job_diff(run, state, "allowed" if masked else "all")
        current = state.jobs.get(run.job.key)
        if not current:
            note = "is new"
        elif diffs:
            note = f"against version {current.version}"
        else:
            note = f"is as at version {current.version}"
        lines.append([Span("job ", "primary"), Span(run.job.id, bold=True), muted(f" {note}")])
        lines += (line for diff in diffs for line in field_lines(diff))
    if rest := len(lines[MOST_LINES:]):
        lines[MOST_LINES:] = [muted(f"and {rest:,} more lines, which `nomadtui plan` prints")]
    return lines


def field_lines(diff: FieldDiff) -> Iterator[Line]:
    line: list[Piece] = [Span(f"{diff.sign} ", SIGN_ROLES[diff.sign], True), f"{diff.label}  "]
    if diff.withheld:
        line.append(muted(UNICODE.mask * 6))
    elif diff.old is not None and diff.new is not None:
        line += [muted(f"{diff.old} {UNICODE.arrow} "), Span(diff.new, "edited", True)]
    else:
        line.append(Span(diff.new or diff.old or "", SIGN_ROLES[diff.sign]))
    if diff.forces_replacement:
        line.append(Span(f"  {UNICODE.replace} forces replacement", "replace"))
    yield line
    for sign, text in diff.lines:
        yield [Span(f"  {sign} ", SIGN_ROLES.get(sign, "muted")), signed(sign, text)]


def signed(sign: str, text: str) -> Span:
    return Span(text, SIGN_ROLES.get(sign, "muted"))
