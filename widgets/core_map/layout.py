"""Where each core goes at each zoom. It depends on the topology and the size, not on the owners.

A physical core is a column of its threads. Nomad gives out IDs in order, and siblings' IDs are
mostly far apart, so an allocation comes out as one horizontal bar.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Literal, NamedTuple, TypeVar

from textual.geometry import Region

from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.topology import Topology
from themes.glyphs import UNICODE
from widgets.core_map import grouping
from widgets.core_map.grouping import Box, Run, Section
from widgets.lines import Span

T = TypeVar("T", Box, Section)
Zoom = Literal["cards", "names", "numbers", "marks"]
ZOOMS: tuple[Zoom, ...] = ("cards", "names", "numbers", "marks")


class Form(NamedTuple):
    zoom: Zoom
    frame: Literal["boxes", "rules", "margin"]  # what shows the sockets and NUMA nodes
    airy: bool = False  # a blank line between rows of physical cores
    lines: int = 1  # of one tile
    tight: bool = False  # a tile is its number and one mark, with no edge and no gap


# From the roomiest. The map takes the first that fits.
FORMS = (
    Form("cards", "boxes", airy=True, lines=3),
    Form("cards", "boxes", airy=True, lines=2),
    Form("names", "boxes", airy=True),
    Form("names", "boxes"),
    Form("numbers", "boxes", airy=True),
    Form("numbers", "boxes"),
    Form("numbers", "rules", airy=True),
    Form("numbers", "boxes", airy=True, tight=True),
    Form("numbers", "rules"),
    Form("numbers", "boxes", tight=True),
    Form("numbers", "rules", tight=True),
    Form("numbers", "margin", tight=True),
    Form("marks", "boxes", airy=True),
    Form("marks", "boxes"),
    Form("marks", "rules"),
    Form("marks", "margin"),
)
NARROWEST_HEADING = 18
CROWD = 64  # more cores than this read better in tight rows than as tiles with no air
TOO_NARROW = float("inf")  # the height of what cannot be drawn in a width
EDGE = "▎"
BRACE = "╭│╰"
ASCII_BRACE = "/|\\"  # as corners, it would become the plus that marks a gain


class Tile(NamedTuple):
    """One line of one core."""

    core_id: int
    width: int
    line: int
    edge: str  # its part of the brace that joins the threads of a physical core


class Heading(NamedTuple):
    title: str
    notes: tuple[str, ...]
    cores: CoreSet
    width: int
    outer: bool  # it is part of a box's top edge


Row = list[Span | Tile | Heading]


@dataclass(frozen=True)
class Layout:
    form: Form
    rows: list[Row]
    digits: int  # of the highest core ID

    @cached_property
    def places(self) -> dict[int, Region]:
        """Each core's cells, in reading order."""
        found = {}
        for y, row in enumerate(self.rows):
            x = 0
            for item in row:
                if isinstance(item, Tile) and not item.line:
                    found[item.core_id] = Region(x, y, item.width, self.form.lines)
                x += len(item.text) if isinstance(item, Span) else item.width
        return found

    def core_at(self, x: int, y: int) -> int | None:
        return next((core for core, place in self.places.items() if place.contains(x, y)), None)

    def step(self, core_id: int, right: int, down: int) -> int:
        """The nearest core in a direction. Sideways, the end of a row leads to the next."""
        here, order = self.places[core_id], list(self.places)
        if right:
            return order[max(0, min(len(order) - 1, order.index(core_id) + right))]
        ahead = [
            (abs(place.center[0] - here.center[0]) + 4 * abs(place.y - here.y), other)
            for other, place in self.places.items()
            if (place.y - here.y) * down > 0
        ]
        return min(ahead)[1] if ahead else core_id


def lay_out(
    topology: Topology, width: int, height: int, zoom: Zoom | None = None, brace: str = BRACE
) -> Layout:
    """The roomiest form that fits, or else the tightest, which will scroll."""
    forms = [form for form in FORMS if zoom in (None, form.zoom)]
    digits = len(str(max(topology.by_id, default=0)))
    for form in forms:
        packer = _Packer(form, digits, brace)
        hopeless = len(topology.cores) * packer.least_area > width * height
        is_airless = form.zoom == "numbers" and not (form.airy or form.tight)
        crowded = is_airless and len(topology.cores) > CROWD
        if (hopeless or crowded) and form != forms[-1]:
            continue
        rows = packer.pack(topology, width)
        if len(rows) <= height and all(_width(row) <= width for row in rows):
            break
    return Layout(form, rows, digits)


def _width(row: Row) -> int:
    return sum(len(item.text) if isinstance(item, Span) else item.width for item in row)


def _blank(width: int) -> Span:
    return Span(" " * width)


class _Packer:
    """Lays out one form. The `_height` methods measure without drawing, to compare widths."""

    def __init__(self, form: Form, digits: int, brace: str) -> None:
        self.form, self.brace = form, brace
        self.narrowest, self.widest = {
            "cards": (15, 36),
            "names": (digits + 12, digits + 22),
            "numbers": (digits + 1, digits + 2) if form.tight else (digits + 3, digits + 5),
            "marks": (1, 4),
        }[form.zoom]
        self.least_area = self.narrowest * form.lines
        self.has_edges = form.zoom != "marks" and not form.tight
        self.gap = 1 if self.has_edges else 0  # between tiles
        # Marks have no numbers, so each row starts with that of its first core.
        self.ruler_width = digits + 1 if form.zoom == "marks" else 0
        self.title_width = self.label_width = self.brace_width = 0

    def pack(self, topology: Topology, width: int) -> list[Row]:
        if self.form.frame == "boxes":
            boxes = grouping.boxes(topology, by_cache=self.form.airy)
            self._set_margins([section for box in boxes for section in box.sections])
            return _grid(boxes, width, 1, self._box_height, self._box)
        sections = grouping.numa_sections(topology, terse=self.form.frame == "margin")
        self._set_margins(sections)
        return _grid(sections, width, 2, self._section_height, self._section)

    def _set_margins(self, sections: Sequence[Section]) -> None:
        labels = [len(run.label) for section in sections for run in section.runs if run.label]
        self.label_width = max(labels, default=-1) + 1
        threaded = any(run.threads > 1 for section in sections for run in section.runs)
        self.brace_width = 1 if threaded and not self.has_edges else 0
        if self.form.frame == "margin":
            self.title_width = max((len(section.title) for section in sections), default=0) + 1

    def _box_height(self, box: Box, width: int) -> float:
        if width < max(NARROWEST_HEADING, len(box.title) + 6):
            return TOO_NARROW
        return 2 + _best_columns(box.sections, width - 4, 2, self._section_height)[0]

    def _box(self, box: Box, width: int, height: int) -> list[Row]:
        top_left, top_right, bottom_left, bottom_right = list(UNICODE.corners)
        rule, side = UNICODE.horizontal, UNICODE.vertical
        heading = Heading(box.title, box.notes, box.cores, max(0, width - 4), outer=True)
        inner = _grid(box.sections, width - 4, 2, self._section_height, self._section)
        inner += [[] for _ in range(height - 2 - len(inner))]
        left, right = Span(f"{side} ", "faint"), Span(f" {side}", "faint")
        return [
            [Span(top_left + rule, "faint"), heading, Span(rule + top_right, "faint")],
            *([left, *row, _blank(width - 4 - _width(row)), right] for row in inner),
            [Span(bottom_left + rule * (width - 2) + bottom_right, "faint")],
        ]

    def _room(self, width: int) -> int:
        return width - self.title_width - self.label_width - self.ruler_width - self.brace_width

    def _section_height(self, section: Section, width: int) -> float:
        room = self._room(width)
        headed = bool(section.title) and not self.title_width
        if room < self.narrowest or (headed and width < NARROWEST_HEADING):
            return TOO_NARROW
        air = 1 if self.form.airy else 0  # between shelves, so there is one fewer than they
        height = (1 if headed else 0) - air
        for run in section.runs:
            shelves = ceil(len(run.units) / self._per_shelf(run, room))
            height += shelves * (run.threads * self.form.lines + air)
        return height

    def _section(self, section: Section, width: int, _height: int) -> list[Row]:
        room = self._room(width)
        most = max(self._per_shelf(run, room) for run in section.runs)
        tile_width = max(self.narrowest, min(self.widest, (room + self.gap) // most - self.gap))
        rows: list[Row] = []
        for run in section.runs:
            per_shelf = self._per_shelf(run, room)
            for start in range(0, len(run.units), per_shelf):
                if rows and self.form.airy:
                    rows.append([])
                units = run.units[start : start + per_shelf]
                for y in range(run.threads * self.form.lines):
                    title = "" if rows or not self.title_width else section.title
                    label = "" if start or y else run.label
                    tiles = self._tiles(units, y, tile_width)
                    brace = self._edge(y, run.threads).strip(EDGE) if self.brace_width else ""
                    margin = (
                        Span(title.ljust(self.title_width), "secondary", bold=True),
                        Span(label.ljust(self.label_width), run.role),
                        Span(self._ruler(tiles), "muted"),
                        Span(brace.ljust(self.brace_width), "faint"),
                    )
                    rows.append([*margin, *tiles])
        if section.title and not self.title_width:
            rows.insert(0, [Heading(section.title, section.notes, section.cores, width, False)])
        return rows

    def _ruler(self, tiles: Row) -> str:
        if not self.ruler_width:
            return ""
        first = next((each.core_id for each in tiles if isinstance(each, Tile)), "")
        return f"{first} ".rjust(self.ruler_width)

    def _per_shelf(self, run: Run, room: int) -> int:
        """As many as fit, evened out so that the last shelf is not a stub."""
        most = max(1, (room + self.gap) // (self.narrowest + self.gap))
        return ceil(len(run.units) / ceil(len(run.units) / most))

    def _tiles(self, units: Sequence[tuple[int, ...]], y: int, width: int) -> Row:
        thread, line = divmod(y, self.form.lines)
        row: Row = []
        for unit in units:
            edge = self._edge(y, len(unit) * self.form.lines) if len(unit) > 1 else EDGE
            has_thread = thread < len(unit)
            row.append(Tile(unit[thread], width, line, edge) if has_thread else _blank(width))
            row.append(_blank(self.gap))
        return row[:-1]

    def _edge(self, y: int, height: int) -> str:
        if height == 1:
            return EDGE
        top, middle, bottom = list(self.brace)
        if y == 0:
            return top
        return bottom if y == height - 1 else middle


def _best_columns(
    items: Sequence[T], width: int, gap: int, height_of: Callable[[T, int], float]
) -> tuple[float, int]:
    """The least height, and the most columns that give it."""
    best = TOO_NARROW, 1
    for columns in range(1, len(items) + 1):
        if columns != ceil(len(items) / ceil(len(items) / columns)):
            continue  # as many rows as with fewer columns, and a ragged last one
        each = (width + gap) // columns - gap
        heights = [height_of(item, each) for item in items]
        total = sum(max(heights[i : i + columns]) for i in range(0, len(items), columns))
        if total == TOO_NARROW:
            break
        if total <= best[0]:
            best = total, columns
    return best


def _grid(
    items: Sequence[T],
    width: int,
    gap: int,
    height_of: Callable[[T, int], float],
    draw: Callable[[T, int, int], list[Row]],
) -> list[Row]:
    least, columns = _best_columns(items, width, gap, height_of)
    each = (width + gap) // columns - gap
    rows: list[Row] = []
    for start in range(0, len(items), columns):
        shelf = items[start : start + columns]
        height = 0 if least == TOO_NARROW else max(int(height_of(item, each)) for item in shelf)
        blocks = [draw(item, each, height) for item in shelf]
        for y in range(max(map(len, blocks))):
            row: Row = []
            for block in blocks:
                part: Row = block[y] if y < len(block) else []
                row += [*part, _blank(each + gap - _width(part))]
            rows.append(row[:-1])
    return rows
