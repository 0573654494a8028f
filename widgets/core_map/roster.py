"""The node's allocations as a table, for the room that the cores leave."""

from collections.abc import Callable

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.text import plural, size
from themes.glyphs import UNICODE
from widgets.core_map.captions import cpuset_change, owner_flags
from widgets.core_map.occupancy import Occupancy, Owner, in_order
from widgets.core_map.tiles import shortened, speed
from widgets.lines import Piece, Span, muted, padded

WIDEST_NAME, WIDEST_FIGURE = 32, 22


def roster(occupancy: Occupancy, width: int, height: int) -> list[tuple[list[Piece], Owner | None]]:
    """Each line, and the owner that it names. Those with cores come first, then what changes."""
    before = {in_order(each): each for each in occupancy.now.allocations}
    after = {in_order(each): each for each in occupancy.then.allocations}
    entries = [_Entry(occupancy, before.get(key), after.get(key)) for key in sorted(before | after)]
    entries.sort(key=lambda entry: entry.rank)
    shown = entries if len(entries) <= height else entries[: max(0, height - 1)]
    name = min(WIDEST_NAME, width // 2, max((len(each.name) for each in shown), default=0))
    cpu = min(WIDEST_FIGURE, max((len(each.cpu) for each in shown), default=0))
    memory = max((len(each.memory) for each in shown), default=0)
    lines = [(entry.line(name, cpu, memory), entry.owner) for entry in shown]
    if shown and (left_out := len(entries) - len(shown)):
        lines.append(([muted(f"   and {plural(left_out, 'more allocation')}")], None))
    return lines


class _Entry:
    def __init__(self, occupancy: Occupancy, old: Allocation | None, new: Allocation | None):
        either = new or old
        assert either
        self._occupancy, self._old, self._new = occupancy, old, new
        self.name, self.owner = either.name, occupancy.owner_of(either)
        place = occupancy.owners.index(self.owner) if self.owner else len(occupancy.owners)
        self.rank = place, not self.owner and old is new
        self.memory = self._change(lambda each: size(each.memory_mb))
        self.cpu = self._change(lambda each: speed(each.cpu_mhz))
        if self.owner:
            self.cpu = cpuset_change(self.owner)

    def _change(self, show: Callable[[Allocation], str]) -> str:
        figures = dict.fromkeys(show(each) for each in (self._old, self._new) if each)
        return f" {UNICODE.arrow} ".join(figures)

    def line(self, name_width: int, cpu_width: int, memory_width: int) -> list[Piece]:
        if not (self._old and self._new):
            sign = Span(UNICODE.gained, "gain") if self._new else Span(UNICODE.lost, "loss")
        else:
            sign = Span(" " if self._old.id == self._new.id else UNICODE.replace, "replace")
        owner, figures = self.owner, "muted" if self._old is self._new else "foreground"
        flags = owner_flags(self._occupancy, owner) if owner else []
        return [
            sign._replace(bold=True),
            Span(owner.letter, owner.role, bold=True) if owner else " ",
            " ",
            padded(shortened(self.name, name_width), name_width, owner.role if owner else figures),
            "  ",
            padded(self.cpu, cpu_width, figures),
            Span(f"  {self.memory:>{memory_width}}", figures),
            *(piece for flag in flags for piece in (Span("  "), flag)),
        ]
