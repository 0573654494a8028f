"""How each core looks, in each layer and at each zoom."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.topology import Core, CoreState
from themes.glyphs import UNICODE
from themes.palette import heat_role, owner_role
from widgets.core_map.layout import Heading, Layout, Row, Tile
from widgets.core_map.occupancy import LETTERS, Occupancy, Owner, Status
from widgets.lines import Span, fit, padded, text_width

# "hardware" is for a host whose allocations are unknown, where no core may be called free.
Layer = Literal["owners", "load", "speed", "cache", "hardware"]

CURSOR, SIBLING = "badge foreground", "badge core-sibling"
STATE_WORDS: dict[CoreState, str] = {
    "usable": "free",
    "reserved": "reserved",
    "not-reservable": "not reservable",
    "outside-cpuset": "outside cpuset",
    "offline": "offline",
}
# The glyph and colour of each status but "held", which has its owner's.
STATUS_MARKS: dict[Status, tuple[str, str]] = {
    "free": (UNICODE.free, "core-free"),
    "reserved": (UNICODE.reserved, "core-reserved"),
    "disabled": (UNICODE.disabled, "core-disabled"),
    "gained": (UNICODE.gained, "gain"),
    "lost": (UNICODE.lost, "loss"),
    "passed": (UNICODE.replace, "replace"),
    "conflict": ("!", "error"),
}


class Face(NamedTuple):
    """What a tile can say, from the tightest zoom to the roomiest."""

    glyph: str
    mark: str  # up to two cells
    words: str
    role: str
    strong: bool = False


def speed(mhz: int) -> str:
    return f"{round(mhz / 1000, 2):g} GHz" if mhz >= 1000 else f"{mhz} MHz"


@dataclass(frozen=True)
class Painter:
    occupancy: Occupancy
    layout: Layout
    layer: Layer = "owners"
    load: Mapping[int, float] = field(default_factory=dict)
    cursor: int | None = None
    lit: Owner | None = None
    tints: bool = True  # the theme has quiet backgrounds; if not, blocks are kept for the cursor

    def paint(self, row: Row) -> list[Span]:
        spans: list[Span] = []
        for item in row:
            if isinstance(item, Tile):
                spans += self._tile(item)
            elif isinstance(item, Heading):
                spans += self._heading(item)
            else:
                spans.append(item)
        return spans

    def face(self, core: Core) -> Face:
        if self.layer == "owners" or core.state == "offline":
            return self._ownership(core)
        if self.layer == "hardware":
            if core.state != "usable":
                return self._ownership(core)
            words = speed(core.mhz) if core.mhz else "usable"
            return Face(UNICODE.free, "", words, f"core-{core.grade}")
        if self.layer == "load" and core.id in self.load:
            share = max(0, min(1, self.load[core.id]))
            bar = UNICODE.levels[min(7, int(share * 8))]
            return Face(bar, bar * 2, f"{bar * 2} {share:4.0%}", heat_role(share))
        if self.layer == "speed" and core.mhz:
            grade = core.grade[0].upper()
            tier = heat_role(1 - self._speeds.index(core.mhz) / len(self._speeds))
            role = f"core-{core.grade}" if len(self._speeds) <= len(self._grades) else tier
            return Face(grade, grade, f"{grade} {speed(core.mhz)}", role)
        if self.layer == "cache" and core.l3 is not None:
            letter = LETTERS[core.l3 % len(LETTERS)]
            return Face(letter, letter, f"L3 cache {core.l3}", owner_role(core.l3))
        return Face("?", "?", "unknown", "core-free")

    @cached_property
    def _speeds(self) -> list[int]:
        return sorted({core.mhz for core in self.occupancy.topology.cores} - {0}, reverse=True)

    @cached_property
    def _grades(self) -> set[str]:
        return {core.grade for core in self.occupancy.topology.cores}

    def _ownership(self, core: Core) -> Face:
        status, owner = self.occupancy.status(core.id), self.occupancy.owner_on(core.id)
        if owner and status == "held":
            return Face(owner.letter, owner.letter, owner.name, owner.role)
        glyph, role = STATUS_MARKS[status]
        if owner:
            return Face(glyph, glyph + owner.letter, glyph + owner.name, role, strong=True)
        usage = self.occupancy.then
        if status == "free" and usage.on_offer is not usage:
            return Face(glyph, glyph, usage.node.status, role)
        return Face(glyph, glyph, STATE_WORDS[core.state], role)

    @cached_property
    def siblings(self) -> CoreSet:
        """The other threads of the cursor's physical core."""
        if self.cursor is None:
            return 0
        return self.occupancy.topology.with_siblings(1 << self.cursor) & ~(1 << self.cursor)

    def _is_lit(self, core: Core) -> bool:
        return self.lit is not None and bool((self.lit.before | self.lit.after) >> core.id & 1)

    def _looks(self, core: Core, face: Face) -> tuple[str, str]:
        """The roles of a tile's number, and of the rest of it."""
        plain = face.role if face.role == "core-disabled" else f"tint {face.role}"
        if self.layout.form.tight and face.role == "core-free":
            plain = face.role  # tiles with no gaps would merge into one wall
        badge = f"badge {face.role}"
        if core.id == self.cursor:
            return CURSOR, CURSOR
        if self.siblings >> core.id & 1:
            return SIBLING, SIBLING
        # With no tints and no edge for a pointer, blocks are kept for the cursor's physical core.
        has_edge = self.layout.form.zoom != "marks" and not self.layout.form.tight
        if self._is_lit(core) and (self.tints or has_edge):
            return badge, badge
        return badge if face.strong and self.tints else plain, plain

    def _tile(self, tile: Tile) -> list[Span]:
        core = self.occupancy.topology.by_id[tile.core_id]
        face, zoom, room = self.face(core), self.layout.form.zoom, tile.width - 1
        head, body = self._looks(core, face)
        number = str(core.id).rjust(self.layout.digits)
        if zoom == "marks":
            text = face.mark.center(tile.width) if room > 1 else face.glyph.ljust(tile.width)
            return [Span(text, head, face.strong or self._is_lit(core))]
        if self.layout.form.tight:
            mark = " " if face.glyph == UNICODE.free else face.glyph
            return [
                Span(f"{number}{mark}".rjust(tile.width), head, face.strong or self._is_lit(core))
            ]
        edge = UNICODE.crumb if core.id == self.cursor and not self.tints else tile.edge
        if zoom == "numbers":
            text = f"{edge}{number}{face.mark:>{min(3, room - len(number))}}"
            return [padded(text, tile.width, head, face.strong)]
        if zoom == "names":
            room -= len(number) + 1
            words = padded(shortened(face.words, room), room, body, face.strong)
            return [Span(f"{edge}{number} ", head), words]
        look = body if tile.line else head
        bold = tile.line == 1 and face.role != "core-free"
        return [Span(edge, look), padded(self._card(core, face, room)[tile.line], room, look, bold)]

    def _card(self, core: Core, face: Face, room: int) -> tuple[str, str, str]:
        pace = speed(core.mhz) if core.mhz else ""
        ownership = self._ownership(core)
        notes = [] if self.layer == "owners" else [shortened(ownership.words, room - 1)]
        if (status := self.occupancy.status(core.id)) == "passed":
            notes.append(shortened(f"was {self.occupancy.before[core.id].name}", room - 1))
        elif status in ("conflict", "lost") and core.state != "usable":
            notes.append(STATE_WORDS[core.state])
        elif status in ("gained", "lost"):
            notes.append(status)
        if core.isolated:
            notes.append("isolated")
        return (
            f"{core.id}{pace:>{room - len(str(core.id)) - 1}}",
            core.grade if self.layer == "speed" and core.mhz else shortened(face.words, room - 1),
            notes[0] if notes else "",
        )

    def _heading(self, heading: Heading) -> list[Span]:
        usable = heading.cores & self.occupancy.topology.usable
        usage = self.occupancy.then if self.layer == "hardware" else self.occupancy.then.on_offer
        free = (usable & usage.free_cores).bit_count()
        lead = " " if heading.outer else ""
        title = Span(f"{lead}{heading.title} ", "primary" if heading.outer else "secondary", True)
        word = "usable" if self.layer == "hardware" else "free"
        tally = [Span(f" {free} {word}{lead}", "muted")] if usable else []
        # The last notes give way first, and then the tally.
        for count in range(len(heading.notes), -1, -1):
            notes = [Span(" · ".join(heading.notes[:count]) + " ", "muted")] if count else []
            if (spare := heading.width - text_width([title, *notes, *tally])) > 0:
                return [title, *notes, Span(UNICODE.horizontal * spare, "faint"), *tally]
        rule = Span(UNICODE.horizontal * (heading.width - len(title.text)), "faint")
        return fit([title, rule], heading.width)


def shortened(name: str, width: int) -> str:
    """Cuts a name but keeps its index, which is all that tells a group's allocations apart."""
    stem, bracket, index = name.rpartition("[")
    if len(name) <= width or not stem or width < len(index) + 4:
        return name
    return stem[: width - len(index) - 2] + UNICODE.ellipsis + bracket + index
