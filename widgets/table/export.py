"""A table as CSV or JSON."""

import csv
import io
import json
import re
from collections.abc import Sequence
from typing import TypeVar

from embedded_agent.model.text import clean
from widgets.table.columns import Column, Value

T = TypeVar("T")

# What a spreadsheet would run as a formula, or read as a number or a date: cores 1-2, ID 12e45678.
_NOT_TAKEN_AS_TEXT = re.compile(r"\s*[=+\-@]|[0-9][0-9\s.,:/%eE+-]*$")


def as_csv(columns: Sequence[Column[T]], items: Sequence[T]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_name, columns))
    writer.writerows([_cell(column.value(item)) for column in columns] for item in items)
    return text.getvalue().encode("utf-8-sig")  # Excel guesses a code page without the mark


def as_json(columns: Sequence[Column[T]], items: Sequence[T]) -> bytes:
    return (json.dumps([as_record(columns, item) for item in items], indent=1) + "\n").encode()


def as_record(columns: Sequence[Column[T]], item: T) -> dict[str, Value]:
    return {_name(column): column.value(item) for column in columns}


def _name(column: Column[T]) -> str:
    return column.exported_as or column.title.lower().replace(" ", "_")


def _cell(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    return "'" + clean(value) if _NOT_TAKEN_AS_TEXT.match(value) else clean(value)
