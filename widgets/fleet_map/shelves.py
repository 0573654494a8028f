"""Nodes in groups, and the groups in rows of cells as large as there is room for."""

from collections.abc import Callable, Iterable
from math import ceil
from typing import NamedTuple

from embedded_agent.model.node import Node

GROUPINGS: dict[str, Callable[[Node], str]] = {
    "datacenter": lambda node: node.datacenter,
    "pool": lambda node: node.pool,
    "class": lambda node: node.node_class or "no class",
}


class CellSize(NamedTuple):
    width: int  # with the gap that follows it
    lines: int = 1
    airy: bool = False  # a blank line follows it


CARD = CellSize(25, 3, airy=True)
# From the largest. The map takes the first that fits.
SIZES = (
    CARD,
    CellSize(25, airy=True),
    CellSize(25),
    CellSize(6, airy=True),
    CellSize(3, airy=True),
    CellSize(3),
    CellSize(2),
    CellSize(1),
)


class Group(NamedTuple):
    name: str
    nodes: list[Node]


class Shelf(NamedTuple):
    """One line of one row of cells."""

    nodes: list[Node]
    line: int


Row = Group | Shelf | None  # a heading, cells, or a blank line


def _in_natural_order(node: Node) -> tuple[str, int, str]:
    """A key that puts `web-2` before `web-10`."""
    return node.name.rstrip("0123456789"), len(node.name), node.name


def grouped(nodes: Iterable[Node], grouping: str) -> list[Group]:
    groups: dict[str, list[Node]] = {}
    for node in sorted(nodes, key=_in_natural_order):
        groups.setdefault(GROUPINGS[grouping](node), []).append(node)
    return [Group(*each) for each in sorted(groups.items())]


def shelve(groups: list[Group], width: int, height: int) -> tuple[CellSize, list[Row]]:
    for size in SIZES:
        last_gap = 1 if size.width > 1 else 0  # which the last cell of a row does without
        across = max(1, (width + last_gap) // size.width)
        shelves = sum(ceil(len(group.nodes) / across) for group in groups)
        if len(groups) + shelves * (size.lines + size.airy) - size.airy <= height:
            break
    rows: list[Row] = []
    for group in groups:
        rows.append(group)
        for start in range(0, len(group.nodes), across):
            rows += (Shelf(group.nodes[start : start + across], y) for y in range(size.lines))
            if size.airy:
                rows.append(None)
    return size, rows[:-1] if size.airy else rows
