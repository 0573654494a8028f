"""An allocation's files."""

from __future__ import annotations

from pathlib import PurePosixPath
from typing import NamedTuple

from console.clusters.operations import Operations
from console.clusters.records import File
from console.screens.listing import cells
from console.screens.listing.reader import Reader
from console.screens.listing.view import Destination, Source, View
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from widgets.lines import Span
from widgets.pager.painters import own_colours
from widgets.table.columns import Column

SHOWN_BYTES = 1 << 20


class FileRow(NamedTuple):
    file: File
    path: str
    operations: Operations


def _size(file: File) -> str:
    if file.is_dir:
        return ""
    if file.size < 1 << 20:
        return f"{file.size} B" if file.size < 1024 else f"{file.size / 1024:.1f} KiB"
    return cells.memory(file.size / (1 << 20))


def _name(row: FileRow) -> Span:
    return Span(f"{row.file.name}/", "primary", True) if row.file.is_dir else Span(row.file.name)


COLUMNS: list[Column[FileRow]] = [
    Column(
        "Name",
        lambda row: row.file.name,
        _name,
        lambda row: (not row.file.is_dir, cells.natural(row.file.name)),
    ),
    Column("Size", lambda row: row.file.size, lambda row: _size(row.file), right=True),
    cells.time_column("Modified", lambda row: row.file.modified.timestamp()),
    cells.text_column("Mode", lambda row: row.file.mode, spare=1),
]


def folder(allocation: Allocation, path: str) -> View[FileRow]:
    def rows(source: Source) -> list[FileRow]:
        files = source.ask("files", lambda: source.operations.files(allocation, path)).get()
        return [
            FileRow(each, f"{path.rstrip('/')}/{each.name}", source.operations) for each in files
        ]

    return View(
        f"{PurePosixPath(path).name or 'files'}/",
        COLUMNS,
        rows,
        key=lambda row: row.path,
        empty=f"{path} is empty.",
        opens=lambda row: _open(allocation, row),
        copied=lambda row: row.path,
    )


def _open(allocation: Allocation, row: FileRow) -> Destination:
    file = row.file
    if file.is_dir:
        return folder(allocation, row.path)
    if not file.mode.lstrip("ug").startswith(("-", "L")):
        # Reading the pipe of a log would take lines away from the log itself.
        raise NomadtuiError(f"{row.path} is a pipe, a socket or a device, not a file")
    start = max(0, file.size - SHOWN_BYTES)
    title = f"{row.path}, the last {SHOWN_BYTES >> 20} MiB of {_size(file)}" if start else row.path
    return Reader(
        file.name,
        lambda: row.operations.read_file(allocation, row.path, start, SHOWN_BYTES),
        own_colours,
        title,
    )
