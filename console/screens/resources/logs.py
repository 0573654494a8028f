"""The logs of one task or of many, merged as they arrive."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, get_args
from weakref import WeakSet

from textual.binding import Binding

from console.clusters.operations import LogKind, Operations, Stream
from console.clusters.protocol import Unsupported
from console.clusters.records import File
from console.screens.listing.reader import Paged
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean, plural
from themes.glyphs import UNICODE
from themes.palette import owner_role
from widgets.lines import Line, Span, muted
from widgets.pager.backlog import Log, in_time_order
from widgets.pager.painters import NOTE, own_colours
from widgets.pager.scrollback import Entry, Scrollback, Splitter

TAIL_BYTES = 64 << 10
MOST_TASKS = 16  # each holds two connections, and Nomad allows a host 100
RECONNECT_S = 2
BACKLOG_S = 0.4  # by when the lines that a log already held have mostly come
LAST_BACKLOG_S = 8
SHOW_EVERY_S = 0.1
SELECTIONS = ("stdout and stderr", "stdout", "stderr")


class LogSource(NamedTuple):
    allocation: Allocation
    task: str


class Follower:
    """Reads one log into the scrollback, and takes it up again if the connection breaks."""

    def __init__(
        self, operations: Operations, source: LogSource, kind: LogKind, label: Span
    ) -> None:
        self._open = partial(operations.logs, source.allocation, source.task, kind)
        self.source, self.kind, self.label = source, kind, label
        self._stream: Stream[bytes] | None = None
        self._stopped = threading.Event()
        self.running = source.allocation.holds_resources  # whether more may come
        self.has_spoken = False

    def read(self, into: Scrollback) -> None:
        lines, said = Splitter(self.label, self.kind), ""
        while True:
            # A task that ends while we wait is read once more, or a quick one would be missed.
            is_last, problem = not self.running, None
            self._stream = self._open(0 if self.has_spoken else TAIL_BYTES)
            if self._stopped.is_set():
                return
            try:
                for data in self._stream:
                    into.feed(lines, data)
                    self.has_spoken, said = True, ""
            except NomadtuiError as error:
                problem = error
            into.end(lines)
            if problem and (note := self._note(problem)) != said:
                said = note
                into.add(Entry(note, note, self.label, NOTE))
            if is_last or isinstance(problem, Unsupported) or self._stopped.wait(RECONNECT_S):
                return

    def _note(self, problem: NomadtuiError) -> str:
        gap = "; lines written meanwhile are missing" if self.has_spoken else ""
        return clean(f"[{self.kind}: {problem}{gap}]")

    def stop(self) -> None:
        self._stopped.set()
        if self._stream:
            self._stream.close()


def _log_files(operations: Operations, allocation: Allocation) -> list[File]:
    try:
        return operations.files(allocation, "/alloc/logs")
    except NomadtuiError:  # a token may read logs and not files
        return []


def _written_at(files: Sequence[File], follower: Follower) -> float | None:
    """A log is a series of files, named such as `web.stdout.0`."""
    log = f"{follower.source.task}.{follower.kind}"
    own = (each for each in files if each.name.rpartition(".")[0] == log)
    return max((each.modified.timestamp() for each in own), default=None)


class Logs(Paged):
    holds_streams = True
    BINDINGS = [
        Binding("p,space", "pause", "pause", id="logs.pause", tooltip="pause, or follow again"),
        Binding("tab", "select", "out/err", id="logs.select",
                tooltip="show stdout, stderr or both"),
    ]  # fmt: skip

    crumb = "logs"

    def __init__(
        self,
        title: str,
        operations: Operations,
        sources: Callable[[ClusterState], Sequence[LogSource]],
    ) -> None:
        """`sources` is asked again as the cluster changes, so new allocations join in."""
        super().__init__(f"Logs of {title}", own_colours, f"{title}.log")
        self.pager.notice, self.pager.following = muted("Nothing has been written yet."), True
        self.scrollback = Scrollback()
        self._operations, self._sources = operations, sources
        self._followers: dict[tuple[str, str], list[Follower]] = {}
        self._started: WeakSet[Follower] = WeakSet()  # with those that are still ending
        self._allocation_ids: set[str] = set()
        self._joined = self._left_out = self._ordered = 0
        self._selection = SELECTIONS[0]
        self._frozen: list[Entry] = []  # a flood cannot take away what is being read
        self._revision = self._added = 0  # of the scrollback, when it was last shown

    def on_mount(self) -> None:
        self.set_interval(SHOW_EVERY_S, self._catch_up)
        watching = self.set_interval(BACKLOG_S, self._order_backlogs)
        self.set_timer(LAST_BACKLOG_S, watching.stop)

    def _order_backlogs(self) -> None:
        """Sort the lines by time whenever one more log has answered, as some answer late."""
        followers = [each for each in self._started if each.has_spoken]
        if len(followers) > max(1, self._ordered):
            self._ordered = len(followers)
            last_lines = max(2, self.pager.size.height // len(followers))
            self.console_app.background(partial(self._order, followers, last_lines))

    def _order(self, followers: Sequence[Follower], last_lines: int) -> None:
        """Ask when each log was last written, and sort the lines. This blocks."""
        allocations = {each.source.allocation for each in followers}
        files = {each.id: _log_files(self._operations, each) for each in allocations}
        written_at = {
            (each.label, str(each.kind)): _written_at(files[each.source.allocation.id], each)
            for each in followers
        }

        def arranged(entries: Sequence[Entry]) -> list[Entry]:
            logs: dict[tuple[Span, str], list[Entry]] = {}
            for entry in entries:
                logs.setdefault((entry.label, entry.kind), []).append(entry)
            keys = sorted(logs, key=lambda key: key[0].text)
            return in_time_order(
                [Log(logs[key], key[1] != "stdout", written_at.get(key)) for key in keys],
                last_lines,
            )

        self.scrollback.rearrange(arranged)

    def on_unmount(self) -> None:
        for follower in self._started:
            follower.stop()

    def state_changed(self) -> None:
        self.workspace.with_specs(self._follow_sources)

    def _follow_sources(self) -> None:
        sources = self._sources(self.workspace.state)
        wanted = {(each.allocation.id, each.task): each for each in sources}
        for key in self._followers.keys() - wanted.keys():
            for follower in self._followers.pop(key):
                follower.running = False
                self.set_timer(2 * RECONNECT_S, follower.stop)  # its last lines are on their way
        for key, source in wanted.items():
            if key not in self._followers and len(self._followers) < MOST_TASKS:
                self._followers[key] = self._follow(source, sources)
            for follower in self._followers.get(key, ()):
                follower.running = source.allocation.holds_resources
        self._left_out = len(wanted) - len(self._followers)

    def _follow(self, source: LogSource, among: Sequence[LogSource]) -> list[Follower]:
        several_tasks = len({each.task for each in among}) > 1
        self._allocation_ids.update(each.allocation.id for each in among)
        names = [source.allocation.id[:8]] if len(self._allocation_ids) > 1 else []
        if several_tasks:
            names.append(source.task.ljust(max(len(each.task) for each in among)))
        followers = []
        for kind in get_args(LogKind):
            mark, role = ("!", "error") if kind == "stderr" else (UNICODE.vertical, "faint")
            if names:
                role = owner_role(self._joined)
            label = Span(" ".join([*names, mark, ""]), role)
            followers.append(Follower(self._operations, source, kind, label))
            self.console_app.background(partial(followers[-1].read, self.scrollback))
        self._started.update(followers)
        self._joined += 1
        return followers

    def _catch_up(self) -> None:
        if not (self.is_attached and self.is_current) or self.scrollback.revision == self._revision:
            return
        if self.pager.following:
            self._revision, self._added = self.scrollback.revision, self.scrollback.added
            self._frozen = self.scrollback.entries()
            self._show_selection()
        else:
            self.on_pager_moved()

    def _show_selection(self) -> None:
        kinds = (*self._selection.split(), NOTE)
        self.show([entry for entry in self._frozen if entry.kind in kinds])

    def status(self) -> list[Line]:
        waiting = self.scrollback.added - self._added
        parts: list[Line] = [self._selection]
        if self._left_out:
            parts.append(Span(f"{plural(self._left_out, 'more task')} not shown", "warning"))
        if self.pager.following:
            return [*parts, Span(f"{UNICODE.on} following", "success")]
        paused = Span(f"paused, {waiting:,} new" if waiting else "paused", "warning", bold=True)
        return [*parts, *super().status(), paused]

    def content(self) -> bytes:
        lines = (f"{clean(entry.label.text)}{entry.plain}\n" for entry in self.pager.entries)
        return "".join(lines).encode()

    def action_pause(self) -> None:
        if self.pager.following:
            self.pager.action_move(0)
        else:
            self.pager.action_last()

    def action_select(self) -> None:
        self._selection = SELECTIONS[(SELECTIONS.index(self._selection) + 1) % len(SELECTIONS)]
        self._show_selection()
