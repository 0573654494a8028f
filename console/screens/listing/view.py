"""What a view declares. `screen.Listing` is the one screen that shows any of them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from textual.binding import Binding
from textual.widget import Widget

from console.clusters.inventory.protocol import Inventory
from console.clusters.operations import ObjectKind, Operations, Stream
from console.clusters.protocol import Cluster, NoServer
from console.proposing.repository.gathering import Repository
from console.screens.frame import Frame
from console.screens.links import Link
from console.screens.listing.answers import Answer, Answers
from console.screens.protocol import Console
from embedded_agent.analysis.drift import Drift
from embedded_agent.model.draft import Draft
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from widgets.lines import Line
from widgets.table.columns import Column
from widgets.table.sheet import Arrangement

T = TypeVar("T")
T_contra = TypeVar("T_contra", contravariant=True)
Measuring = Callable[[], None]  # it blocks, and afterwards cells have new figures to show

POLL_S = 3
BY_FIRST_COLUMN, AS_GIVEN = Arrangement(0), Arrangement()
NEWEST_FIRST = Arrangement(0, descending=True)


@dataclass(frozen=True)
class Source:
    """What a view reads its rows from. Only `operations` blocks, so it belongs inside `ask`."""

    cluster: Cluster
    state: ClusterState
    draft: Draft
    namespace: str
    answers: Answers
    repository: Repository = field(default_factory=Repository)
    drift: Drift | None = None
    asked: dict[str, Answer[Any]] = field(default_factory=dict)

    @property
    def operations(self) -> Operations:
        return self.cluster.operations()

    @property
    def inventory(self) -> Inventory:
        """Its methods block too."""
        return self.cluster.inventory()

    @property
    def trouble(self) -> str:
        """The first thing that was asked for and could not be had."""
        for name, answer in self.asked.items():
            if answer.error:
                return f"{'no' if answer.value is None else 'outdated'} {name}: {answer.error}"
        return ""

    def shows(self, job: JobKey) -> bool:
        return self.namespace in ("*", job.namespace)

    def ask(self, name: str, fetch: Callable[[], T], every_s: float = POLL_S) -> Answer[T]:
        """The latest answer so far. The view is read again whenever there is a new one."""
        answer = self.asked[name] = self.answers.ask(name, fetch, every_s)
        return answer

    def follow(
        self, name: str, open: Callable[[T | None], Stream[T]], keep: int
    ) -> Answer[list[T]]:
        answer = self.asked[name] = self.answers.follow(name, open, keep)
        return answer

    def raw(self, kind: ObjectKind, object_id: str, namespace: str, ours: object) -> object:
        """The server's own JSON, or `ours` where there is no server. This blocks."""
        try:
            return self.operations.raw(kind, object_id, namespace)
        except NoServer:
            return ours


@dataclass(frozen=True)
class Action(Generic[T_contra]):
    """Something to do to the marked rows, or to the current one. `run` may raise NomadtuiError."""

    id: str
    key: str
    label: str
    help: str
    run: Callable[[Console, Sequence[T_contra]], object]
    in_footer: bool = False

    @property
    def binding(self) -> Binding:
        action = f"screen.act({self.id!r})"
        return Binding(self.key, action, self.label, self.in_footer, id=self.id, tooltip=self.help)

    def unlisted(self) -> Action[T_contra]:
        """The same, left out of the footer."""
        return replace(self, in_footer=False)


@dataclass(frozen=True)
class View(Generic[T]):
    """A table."""

    title: str
    columns: Sequence[Column[T]]
    rows: Callable[[Source], Iterable[T]]  # may raise NomadtuiError, to say why there are none
    key: Callable[[T], Hashable]  # what a row is known by as rows come and go
    empty: str = ""
    order: Arrangement = BY_FIRST_COLUMN
    opens: Callable[[T], Destination | None] | None = None
    actions: Sequence[Action[T]] = ()
    detail: Callable[[T], Sequence[Line]] | None = None  # of the current row, shown below
    detail_title: str = "Details"
    figure: Callable[[], Widget] | None = None  # likewise, if there is room: `show((state, key))`
    copied: Callable[[T], str] | None = None  # by default its first cell
    raw: Callable[[Source, T], object] | None = None  # by default its cells; this may block
    # Given the rows on screen several times a second. It returns None if nothing is due.
    measure: Callable[[Source, Sequence[T]], Measuring | None] | None = None


@dataclass(frozen=True)
class Panel(Generic[T]):
    """A box above the tables. Its widget has a `show` that takes what `read` gives."""

    title: str
    widget: Callable[[], Widget]
    read: Callable[[Source], T]
    tall_only: bool = False  # on a short screen it is left out


@dataclass(frozen=True)
class Page(Generic[T]):
    """One thing, such as a job: panels about it, above tables that are tabs."""

    title: str
    views: Sequence[View[Any]]
    panels: Sequence[Panel[Any]] = ()
    subject: Callable[[ClusterState], T] | None = None  # raises NomadtuiError once it is gone
    actions: Sequence[Action[T]] = ()  # on the subject, from any tab
    start: str = ""  # the title of the tab that opens, if not the first


Destination = View[Any] | Page[Any] | Frame | Link
