"""Where each core goes at each zoom. It depends on the topology and the size, not on the owners."""

from collections.abc import Callable, Iterator, Sequence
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
    airy: bool = False  # a blank line between rows


# From the roomiest. The map takes the first that fits.
FORMS = (
    Form("cards", "boxes", airy=True),
    Form("names", "boxes", airy=True),
    Form("names", "boxes"),
    Form("numbers", "boxes", airy=True),
    Form("numbers", "boxes"),
    Form("numbers", "rules"),
    Form("marks", "boxes", airy=True),
    Form("marks", "boxes"),
    Form("marks", "rules"),
    Form("marks", "margin"),
)
CARD_LINES = 3
NARROWEST_HEADING = 18


class Tile(NamedTuple):
    """One line of one core."""

    core_id: int
    width: int
    line: int
    leads: bool  # it is the first thread of its physical core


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
        height = CARD_LINES if self.form.zoom == "cards" else 1
        for y, row in enumerate(self.rows):
            x = 0
            for item in row:
                if isinstance(item, Tile) and not item.line:
                    found[item.core_id] = Region(x, y, item.width, height)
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


def lay_out(topology: Topology, width: int, height: int, zoom: Zoom | None = None) -> Layout:
    """The roomiest form that fits, or else the tightest, which will scroll."""
    forms = [form for form in FORMS if zoom in (None, form.zoom)]
    digits = len(str(max(topology.by_id, default=0)))
    for form in forms:
        packer = _Packer(form, digits)
        hopeless = len(topology.cores) * packer.least_area > width * height
        if hopeless and form != forms[-1]:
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
    """Lays out one form. Each `_x_height` is what `_x` would come to, for comparing widths."""

    def __init__(self, form: Form, digits: int) -> None:
        self.form = form
        self.lines = CARD_LINES if form.zoom == "cards" else 1
        self.narrowest, self.widest = {
            "cards": (15, 30),
            "names": (digits + 12, digits + 22),
            "numbers": (digits + 3, digits + 5),
            "marks": (1, 1 if form.frame == "margin" else 3),
        }[form.zoom]
        self.least_area = self.narrowest * self.lines
        self.title_width = self.label_width = 0

    def pack(self, topology: Topology, width: int) -> list[Row]:
        if self.form.frame == "boxes":
            boxes = grouping.boxes(topology)
            self._set_margins([section for box in boxes for section in box.sections])
            return _grid(boxes, width, 1, self._box_height, self._box)
        sections = grouping.numa_sections(topology, terse=self.form.frame == "margin")
        self._set_margins(sections)
        return _grid(sections, width, 2, self._section_height, self._section)

    def _set_margins(self, sections: Sequence[Section]) -> None:
        labels = [len(run.label) for section in sections for run in section.runs if run.label]
        self.label_width = max(labels, default=-1) + 1
        if self.form.frame == "margin":
            self.title_width = max((len(section.title) for section in sections), default=0) + 1

    def _box_height(self, box: Box, width: int) -> float:
        if width < NARROWEST_HEADING:
            return float("inf")
        return 2 + _best_columns(box.sections, width - 4, 2, self._section_height)[0]

    def _box(self, box: Box, width: int, height: int) -> list[Row]:
        top_left, top_right, bottom_left, bottom_right = UNICODE.corners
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

    def _section_height(self, section: Section, width: int) -> float:
        room = width - self.title_width - self.label_width
        headed = bool(section.title) and not self.title_width
        too_narrow = room < self.narrowest * max(run.threads for run in section.runs)
        if too_narrow or (headed and width < NARROWEST_HEADING):
            return float("inf")
        rows = sum(ceil(len(run.units) / self._per_row(run, room)) for run in section.runs)
        return headed + rows * self.lines + self.form.airy * (rows - 1)

    def _section(self, section: Section, width: int, _height: int) -> list[Row]:
        room = width - self.title_width - self.label_width
        tile_width = min(self._tile_width(run, room) for run in section.runs)
        rows: list[Row] = []
        for run in section.runs:
            for number, lines in enumerate(self._run(run, room, tile_width)):
                if rows and self.form.airy:
                    rows.append([])
                for line, tiles in enumerate(lines):
                    title = "" if rows or not self.title_width else section.title
                    label = "" if number or line else run.label
                    role = "core-efficiency" if label.startswith("E") else "core-performance"
                    margin = (
                        Span(title.ljust(self.title_width), "muted", bold=True),
                        Span(label.ljust(self.label_width), "muted" if label[:1] == "L" else role),
                    )
                    rows.append([*margin, *tiles])
        if section.title and not self.title_width:
            rows.insert(0, [Heading(section.title, section.notes, section.cores, width, False)])
        return rows

    def _gap(self, run: Run) -> int:
        """Between physical cores. Only the tightest form does without, where each is one mark."""
        return int(run.threads > 1 or self.form.frame != "margin")

    def _per_row(self, run: Run, room: int) -> int:
        """As many as fit, evened out so that the last row is not a stub."""
        gap = self._gap(run)
        most = max(1, (room + gap) // (self.narrowest * run.threads + gap))
        return ceil(len(run.units) / ceil(len(run.units) / most))

    def _tile_width(self, run: Run, room: int) -> int:
        gap = self._gap(run)
        share = ((room + gap) // self._per_row(run, room) - gap) // run.threads
        return max(self.narrowest, min(self.widest, share))

    def _run(self, run: Run, room: int, width: int) -> Iterator[list[Row]]:
        """The lines of each row of tiles. Threads too many for a row go on in the next."""
        per_row, across = self._per_row(run, room), max(1, room // width)
        for start in range(0, len(run.units), per_row):
            for first in range(0, run.threads, across):
                lines: list[Row] = [[] for _ in range(self.lines)]
                for line, row in enumerate(lines):
                    for unit in run.units[start : start + per_row]:
                        threads = unit[first : first + across]
                        row += (Tile(each, width, line, each == unit[0]) for each in threads)
                        row.append(_blank((run.threads - len(unit)) * width + self._gap(run)))
                    row.pop()
                yield lines


def _best_columns(
    items: Sequence[T], width: int, gap: int, height_of: Callable[[T, int], float]
) -> tuple[float, int]:
    """The least height, and the most columns that give it."""
    best = float("inf"), 1
    for columns in range(1, len(items) + 1):
        if columns != ceil(len(items) / ceil(len(items) / columns)):
            continue  # as many rows as with fewer columns, and a ragged last one
        each = (width + gap) // columns - gap
        heights = [height_of(item, each) for item in items]
        total = sum(max(heights[i : i + columns]) for i in range(0, len(items), columns))
        if total == float("inf"):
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
        height = 0 if least == float("inf") else max(int(height_of(item, each)) for item in shelf)
        blocks = [draw(item, each, height) for item in shelf]
        for y in range(max(map(len, blocks))):
            row: Row = []
            for block in blocks:
                part = block[y] if y < len(block) else []
                row += [*part, _blank(each + gap - _width(part))]
            rows.append(row[:-1])
    return rows
