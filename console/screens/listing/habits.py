"""What every table offers: copying, exporting and raw JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from console.screens.frame import Frame
from console.screens.listing.reader import Reader
from console.screens.listing.saving import save
from console.screens.listing.view import Source, View
from console.screens.protocol import Console
from console.shell.dialogs.choose import Option
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean, plural
from widgets.pager.painters import as_json as paint
from widgets.table.export import as_csv, as_json, as_record

T = TypeVar("T")


def copy(app: Console, view: View[T], rows: Sequence[T]) -> None:
    _copy_each(app, view.copied or view.columns[0].value, rows)


def copy_cell(app: Console, view: View[T], rows: Sequence[T]) -> None:
    options = [Option(column.title, str(column.value(rows[0]))) for column in view.columns]
    app.choose("Copy", options, lambda index: _copy_each(app, view.columns[index].value, rows))


def _copy_each(app: Console, value: Callable[[T], object], rows: Sequence[T]) -> None:
    app.copy("\n".join(clean(str(value(row))) for row in rows))


def raw_json(view: View[T], source: Source, row: T) -> Frame:
    def load() -> bytes:
        data = msgspec.to_builtins(
            view.raw(source, row) if view.raw else as_record(view.columns, row)
        )
        text = json.dumps(data, indent=2, ensure_ascii=False)
        # What JSON leaves bare and a terminal must not get, such as a right-to-left override.
        text = re.sub(r"[^\n -~]", lambda found: _escaped(found[0]), text)
        return f"{text}\n".encode()

    return Reader("raw.json", load, paint)


def _escaped(character: str) -> str:
    return character if character.isprintable() else json.dumps(character)[1:-1]


def export(app: Console, view: View[T], rows: Sequence[T]) -> None:
    def content(path: Path) -> bytes:
        encode = {".csv": as_csv, ".json": as_json}.get(path.suffix.lower())
        if not encode:
            raise NomadtuiError(f"cannot export to {path}: its name must end in .csv or .json")
        return encode(view.columns, rows)

    title = f"Export {plural(len(rows), 'row')}"
    save(app, title, f"{view.title.lower()}.csv", content, "A name that ends in .csv or .json")
