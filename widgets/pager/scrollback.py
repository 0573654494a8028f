"""Bytes from tasks as safe lines, of which a bounded number is kept. This knows no terminal."""

import codecs
import io
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from embedded_agent.model.text import clean
from widgets.lines import Span

KEPT_LINES = 20_000
KEPT_CHARACTERS = 8_000_000
LONGEST_LINE = 16_384  # a longer one goes on in the next
CARRIED_COLOURS = 8
NO_LABEL = Span("")

_COLOUR = re.compile(r"(\x1b\[[0-9;]{0,64}m)")
_RESET = re.compile(r"\x1b\[0*m")
_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]?"  # a control sequence
    r"|[]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?"  # a string, such as a title or a link
    r"|[ -/]*[0-~]?)|\x07"
)


class Entry(NamedTuple):
    plain: str
    coloured: str  # with its colour escapes, and no other control character
    label: Span = NO_LABEL  # where it came from
    kind: str = ""


class Splitter:
    """Splits one source's bytes into lines, wherever its chunks happen to end."""

    def __init__(self, label: Span = NO_LABEL, kind: str = "") -> None:
        self._label, self._kind = label, kind
        text = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._decoder = io.IncrementalNewlineDecoder(text, translate=True)
        self._begun = ""
        self._colours: tuple[str, ...] = ()  # set on earlier lines and not yet reset

    def feed(self, data: bytes) -> list[Entry]:
        """The lines that `data` ends."""
        *ended, begun = (self._begun + self._decoder.decode(data)).split("\n")
        whole = max(0, len(begun) - 1) // LONGEST_LINE * LONGEST_LINE
        if whole:
            ended.append(begun[:whole])
        self._begun = begun[whole:]
        entries = []
        for line in ended:
            for start in range(0, len(line) or 1, LONGEST_LINE):
                entry, self._colours = self._entry(line[start : start + LONGEST_LINE])
                entries.append(entry)
        return entries

    @property
    def unfinished(self) -> list[Entry]:
        """The last line, if no line break has followed it yet."""
        return [self._entry(self._begun)[0]] if self._begun else []

    def _entry(self, line: str) -> tuple[Entry, tuple[str, ...]]:
        colours = self._colours
        if not colours and line.isprintable():
            return Entry(line, line, self._label, self._kind), colours
        parts = _COLOUR.split(line.expandtabs(4))
        parts[::2] = [clean(_ESCAPE.sub("", text)) for text in parts[::2]]
        entry = Entry("".join(parts[::2]), "".join((*colours, *parts)), self._label, self._kind)
        for colour in parts[1::2]:
            colours = () if _RESET.fullmatch(colour) else (*colours, colour)[-CARRIED_COLOURS:]
        return entry, colours


def entries_of(data: bytes) -> list[Entry]:
    splitter = Splitter()
    return splitter.feed(data) + splitter.unfinished


class Scrollback:
    """Several sources' lines in the order that they came. Any thread may add to it."""

    def __init__(self) -> None:
        self.added = 0  # lines, since the start
        self.revision = 0
        self._entries: deque[Entry] = deque()
        self._unfinished: dict[Splitter, list[Entry]] = {}
        self._characters = 0
        self._lock = threading.Lock()

    def feed(self, source: Splitter, data: bytes) -> None:
        entries = source.feed(data)
        with self._lock:
            self._unfinished[source] = source.unfinished
            self._keep(entries)

    def end(self, source: Splitter) -> None:
        with self._lock:
            self._unfinished.pop(source, None)
            self._keep(source.feed(b"\n") if source.unfinished else ())

    def add(self, entry: Entry) -> None:
        with self._lock:
            self._keep([entry])

    def rearrange(self, arranged: Callable[[Sequence[Entry]], Iterable[Entry]]) -> None:
        """`arranged` gives the same lines in another order."""
        with self._lock:
            self._entries = deque(arranged(self._entries))
            self.revision += 1

    def entries(self) -> list[Entry]:
        with self._lock:
            return [*self._entries, *(last for each in self._unfinished.values() for last in each)]

    def _keep(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._entries.append(entry)
            self._characters += len(entry.coloured)
            self.added += 1
        while len(self._entries) > KEPT_LINES or self._characters > KEPT_CHARACTERS:
            self._characters -= len(self._entries.popleft().coloured)
        self.revision += 1
