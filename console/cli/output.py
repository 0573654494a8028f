"""Reports go to stdout, and remarks to stderr."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TextIO, TypeVar

import click
import msgspec

from console.clusters.protocol import Cluster
from console.reports.cluster import Json, cluster_line, json_head
from console.reports.document import Block
from console.reports.job_diff import Values
from console.reports.markdown import as_markdown
from console.reports.notices import notice_fields
from console.reports.text import as_text
from console.variable_values import concealed
from embedded_agent.model.notice import Notice
from embedded_agent.model.text import clean_lines
from themes.glyphs import TO_ASCII

_MENTIONS = "nomadtui.mentions"

T = TypeVar("T")


def report(
    cluster: Cluster,
    output_format: str,
    blocks: Callable[[], Iterable[Block]],
    fields: Callable[[], Json],
) -> None:
    """A whole report, which starts by naming the cluster. Only the form asked for is built."""
    if output_format == "json":
        show_json(_with_mentions(json_head(cluster) | fields()))
    else:
        show([cluster_line(cluster), *blocks()], output_format)


def mention(notices: Sequence[Notice]) -> None:
    """What holds whatever the command is. It is said now, and its JSON report has it too."""
    click.get_current_context().meta[_MENTIONS] = notices
    for each in notices:
        warn(each.text)


def _with_mentions(fields: Json) -> Json:
    mentioned = notice_fields(click.get_current_context().meta.get(_MENTIONS, ()))
    return fields | {name: [*fields.get(name, ()), *more] for name, more in mentioned.items()}


def show_json(fields: Json) -> None:
    """Escaped to ASCII, so that no control character of a job's reaches a terminal."""
    print(msgspec.json.format(json.dumps(_outgoing(fields))), flush=True)


def show(
    blocks: Iterable[Block], output_format: str = "text", stream: TextIO | None = None
) -> None:
    stream, blocks = stream or sys.stdout, _outgoing(list(blocks))
    if output_format == "markdown":
        text = as_markdown(blocks)
    else:
        text = as_text(blocks, colour=is_coloured(stream), width=columns(stream))
    write(text, stream)


def write(text: str, stream: TextIO) -> None:
    if not (stream.encoding or "utf").lower().startswith("utf"):
        text = text.translate(TO_ASCII)
    print(text, file=stream, flush=True)


def is_coloured(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def columns(stream: TextIO) -> int:
    """0 unless it is a terminal."""
    return shutil.get_terminal_size().columns if stream.isatty() else 0


def values_for(show_values: bool) -> Values:
    return "all" if show_values else "allowed"


def _outgoing(report: T) -> T:
    context = click.get_current_context(silent=True)
    shows_values = context is not None and context.params.get("show_values")
    return report if shows_values else concealed(report)


def remark(text: str) -> None:
    with suppress(OSError):  # its reader has gone, which must not stop a commit half-way
        print(clean_lines(_outgoing(text)), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    remark(f"nomadtui: {text}")


def progress(what: str, done: int, total: int) -> None:
    """One line that is written over, on a terminal only. An empty `what` wipes it."""
    if sys.stderr.isatty():
        counted = f" {done:,} of {total:,}" if total else ""
        sys.stderr.write(f"\r{clean_lines(what)}{counted}\x1b[K")
        sys.stderr.flush()
