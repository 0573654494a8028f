"""How a node looks on the fleet map, and the words about it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from embedded_agent.model.node import Node
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import plural, size
from embedded_agent.model.usage import Usage
from themes.glyphs import UNICODE
from themes.palette import heat_role
from widgets.fleet_map.shelves import CARD, CellSize, Group
from widgets.gauges import Meter
from widgets.lines import Line, Piece, Span, fit, muted
from widgets.rows import apart, joined

DOT = Span(" · ", "faint")


class Mark(NamedTuple):
    glyph: str
    role: str
    word: str


GAINS = Mark(UNICODE.gained, "gain", "gains")
LOSES = Mark(UNICODE.lost, "loss", "loses")
BOTH = Mark(UNICODE.replace, "replace", "changes")
DOWN = Mark(UNICODE.disabled, "error", "down")
DRAINING = Mark(UNICODE.migrate, "migrate", "draining")
INELIGIBLE = Mark(UNICODE.off, "muted", "ineligible")
MARKS = (GAINS, LOSES, BOTH, DRAINING, INELIGIBLE, DOWN)


class NodeChanges(NamedTuple):
    """How many allocations a plan starts and ends on a node."""

    starts: int = 0
    ends: int = 0

    @property
    def mark(self) -> Mark | None:
        if self.starts:
            return BOTH if self.ends else GAINS
        return LOSES if self.ends else None


def changes_by_node(plan: Plan | None) -> dict[str, NodeChanges]:
    actions = [action for action in plan.actions if action.kind != "update"] if plan else []
    starts = Counter(action.new.node_id for action in actions if action.new)
    ends = Counter(action.old.node_id for action in actions if action.old)
    return {node_id: NodeChanges(starts[node_id], ends[node_id]) for node_id in starts | ends}


def condition(node: Node) -> Mark | None:
    if node.status != "ready":
        return DOWN._replace(word=node.status)
    if node.drain:
        return DRAINING
    return None if node.eligible else INELIGIBLE


def cell(
    usage: Usage,
    change: NodeChanges,
    state: Mark | None,
    cell_size: CellSize,
    line: int,
    *,
    here: bool,
    tints: bool,
) -> list[Span]:
    """`tints` is whether the theme has quiet backgrounds. If not, only the cursor is a block."""
    share, width = min(1, max(0, usage.fullness)), max(1, cell_size.width - 1)
    gap = Span(" " * (cell_size.width - width))
    mark = change.mark or state
    role = state.role if state else heat_role(share)
    look = f"tint {role}"
    if change.mark:
        look = f"{'badge' if tints else 'tint'} {change.mark.role}"
    if here:
        look = "badge foreground"
    if line:
        return [*_card_line(usage, line, width, f"tint {role}"), gap]
    level = UNICODE.levels[min(7, int(share * 8))] if usage.allocations else UNICODE.free
    if width <= 2 and tints and not (mark or here):  # a wall of bars would hide the marks
        return [Span(UNICODE.cell * width, role), gap]
    glyph, percent = mark.glyph if mark else level, f"{share:.0%}"
    if width >= CARD.width - 1:
        note = f"{_change_figures(change)} {state.word if state else percent} "
        edge = "▎" if cell_size.lines > 1 and not mark else glyph
        texts = apart(f"{edge} {usage.node.name}", note, width)
        return [Span("".join(t.text for t in texts if isinstance(t, Span)), look, True), gap]
    text = f"{mark.glyph if mark else ''}{percent}".center(width) if width > 2 else glyph * width
    return [Span(text, look, bold=bool(mark)), gap]


def _change_figures(change: NodeChanges) -> str:
    counts = ((UNICODE.gained, change.starts), (UNICODE.lost, change.ends))
    return "".join(f" {sign}{count}" for sign, count in counts if count)


def _shares(usage: Usage) -> dict[str, float]:
    return {
        "cpu": 1 - usage.free_mhz / usage.capacity_mhz if usage.capacity_mhz > 0 else 0,
        "mem": 1 - usage.free_memory_mb / max(1, usage.capacity_memory_mb),
    }


def _card_line(usage: Usage, line: int, width: int, look: str) -> list[Span]:
    name, share = list(_shares(usage).items())[line - 1]
    edge = Span("▎", look.removeprefix("tint "))
    return fit([edge, muted(f" {name} "), Meter(share), muted(f"{share:5.0%} ")], width)


def heading(group: Group, mean_fullness: float, width: int) -> Line:
    left = [Span(group.name, "primary", bold=True), muted(f" {plural(len(group.nodes), 'node')} ")]
    right = Span(f" {mean_fullness:.0%} full", heat_role(mean_fullness))
    rule = UNICODE.horizontal * (width - sum(len(span.text) for span in (*left, right)))
    return apart([*left, Span(rule, "faint")], right, width)


def details(usage: Usage, change: NodeChanges, state: Mark | None) -> list[Line]:
    node = usage.node
    about: list[Line] = [
        Span(node.name, bold=True),
        Span("this host", "accent") if node.scanned else "",
        Span(state.word, state.role) if state else "",
        Span(f"plan:{_change_figures(change)}", change.mark.role) if change.mark else "",
        plural(len(usage.allocations), "allocation"),
        *(muted(each) for each in (node.datacenter, node.pool, node.node_class) if each),
    ]
    meters: list[Piece] = []
    for name, share in _shares(usage).items():
        meters += [muted(f"{name} "), Meter(share), f"{share:5.0%}  "]
    free_mb = max(0, usage.on_offer.free_memory_mb)
    spare = muted(f"{size(free_mb)} free · {usage.free_cores_in_words}")
    return [joined(about, DOT), [*meters, spare]]


def legend(changes: Mapping[str, NodeChanges], conditions: set[str], own: Iterable[Mark]) -> Line:
    """`conditions` has the glyph of each that some node is in. `own` are the caller's marks."""
    present = conditions | {change.mark.glyph for change in changes.values() if change.mark}
    scale = [Span(UNICODE.levels[level], heat_role(level / 7)) for level in (0, 2, 4, 5, 7)]
    entries: list[Line] = [[muted("empty "), *scale, muted(" full")]]
    for mark in dict.fromkeys((*own, *(each for each in MARKS if each.glyph in present))):
        entries.append([Span(mark.glyph, mark.role, bold=True), muted(f" {mark.word}")])
    return joined(entries, "  ")
