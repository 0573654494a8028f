"""The whole map in a given size: gauges above, the cores, and below them what is selected."""

from typing import NamedTuple

from widgets.core_map import captions
from widgets.core_map.occupancy import Owner
from widgets.core_map.roster import roster
from widgets.core_map.tiles import Painter
from widgets.lines import Line, muted

NARROW = 60  # below this width, the selected core's siblings are named in the legend


class Margins(NamedTuple):
    """How many lines stand above the cores, how many the cores may have, and how many follow."""

    above: int
    room: int
    below: int

    @classmethod
    def within(cls, height: int) -> "Margins":
        above = sum(height >= least for least in (5, 24))  # the gauges, then a blank line
        below = sum(height >= least for least in (3, 12))  # one caption, then a second
        return cls(above, max(1, height - above - below), below)


class Page:
    """Lines that the cores do not need show a table of allocations, or a key to their letters."""

    def __init__(self, painter: Painter, width: int, height: int, notice: str = "") -> None:
        self.painter, self._width = painter, width
        occupancy, self._rows = painter.occupancy, painter.layout.rows
        self.top, room, below = Margins.within(height)
        self.hidden = max(0, len(self._rows) - room)
        spare = max(0, room - len(self._rows))
        said = self._captions(notice)
        # Under a cursor the captions keep all their lines, or the table would jump as it moves.
        unsaid = max(0, below - len(said)) if painter.cursor is None else 0
        lettered = painter.layout.form.zoom in ("numbers", "marks")
        tabled = spare > (len(occupancy.owners) if lettered else 0)
        self.room = room + unsaid if tabled else room - spare
        self._roster = roster(occupancy, width, spare + unsaid) if tabled else []
        count = below + room - self.room
        if lettered and not tabled and painter.layer == "owners":
            keys = captions.flowed(captions.owner_keys(occupancy), width, count - len(said))
            said += (list(line) for line in keys)
        blanks = [""] * max(0, count - len(said))
        self._footer: list[Line] = [*blanks, *said[:count]]

    def _captions(self, notice: str) -> list[Line]:
        """What matters most comes first, as there may be room for only one line."""
        painter, occupancy = self.painter, self.painter.occupancy
        lines: list[Line] = [muted(notice)] if notice else []
        if painter.cursor is not None:
            core = occupancy.topology.by_id[painter.cursor]
            load, roomy = painter.load.get(core.id), self._width >= NARROW
            lines.append(captions.core_line(occupancy, core, load, with_siblings=roomy))
        if painter.lit:
            lines.append(captions.owner_line(occupancy, painter.lit))
        if conflict := captions.conflicts(occupancy):
            lines.append(conflict)
        return lines

    def line(self, y: int, scrolled: int) -> Line:
        if y < self.top:
            return "" if y else list(captions.gauges(self.painter.occupancy, self._width))
        y -= self.top
        if y >= self.room:
            y -= self.room
            return self._footer[y] if y < len(self._footer) else ""
        y += scrolled
        if y < len(self._rows):
            return list(self.painter.paint(self._rows[y]))
        return self._roster_at(y)[0]

    def _roster_at(self, y: int) -> tuple[Line, Owner | None]:
        y -= len(self._rows)
        return self._roster[y] if y < len(self._roster) else ("", None)

    def at(self, x: int, y: int, scrolled: int) -> int | Owner | None:
        """The core or the allocation that is drawn there."""
        if not 0 <= y - self.top < self.room:
            return None
        y += scrolled - self.top
        if y < len(self._rows):
            return self.painter.layout.core_at(x, y)
        return self._roster_at(y)[1]

    def legend(self, scrolled: int) -> Line:
        entries = captions.legend(self.painter)
        if self.hidden:
            up = "↑" if scrolled > 0 else ""
            down = "↓" if scrolled < self.hidden else ""
            entries.insert(0, [muted(f"{up}{down} more")])
        if self.painter.cursor is not None and self._width < NARROW:
            entries.insert(
                0, captions.siblings(self.painter.occupancy.topology.by_id[self.painter.cursor])
            )
        return [span for line in captions.flowed(entries, self._width - 2, 1) for span in line]
