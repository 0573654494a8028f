"""The cluster's event stream."""

from __future__ import annotations

import json

from console.clusters.operations import Stream
from console.clusters.records import Event
from console.screens.links import AllocationLink, JobLink, NodeLink
from console.screens.listing import cells
from console.screens.listing.view import NEWEST_FIRST, Destination, Source, View
from widgets.table.columns import Column

KEPT = 2000

COLUMNS: list[Column[Event]] = [
    Column("Index", lambda event: event.index, role="muted", right=True, spare=2),
    cells.time_column("Time", lambda event: event.time, spare=1),
    cells.text_column("Topic", lambda event: event.topic, spare=5),
    Column("Type", lambda event: event.type, role="secondary"),
    cells.name_column("Subject", lambda event: event.subject),
    cells.text_column("Namespace", lambda event: event.job.namespace, spare=4),
    cells.status_column(lambda event: event.status),
    cells.text_column("Description", lambda event: event.description, spare=3),
]


def _rows(source: Source) -> list[Event]:
    def after(last: Event | None) -> Stream[Event]:
        return source.operations.events(source.namespace, last.index if last else 0)

    return source.follow("events", after, KEPT).get()


def _open(event: Event) -> Destination:
    if event.topic == "Node":
        return NodeLink(event.key, event.subject, "Events")
    if event.topic == "Allocation":
        return AllocationLink(event.job, event.key, "Events")
    return JobLink(event.job, f"{event.topic}s")


def event_stream() -> View[Event]:
    return View(
        "Events",
        COLUMNS,
        _rows,
        key=lambda event: (event.index, event.type, event.key),
        empty="Waiting for something to happen.",
        order=NEWEST_FIRST,
        opens=_open,
        copied=lambda event: event.key,
        raw=lambda _, event: json.loads(event.payload),
    )
