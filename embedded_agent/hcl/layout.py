"""Changes to HCL text that follow the file's own indentation, alignment and line ends."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from embedded_agent.hcl.bodies import items
from embedded_agent.hcl.scanner import Scanner
from embedded_agent.hcl.syntax import Attribute, Block, Body, Node

_INDENT = re.compile(r"[ \t]*")
_FIRST_INDENT = re.compile(r"\{[ \t]*\r?\n(?>(?:[ \t]*\r?\n)*)([ \t]+)")
_BLANK_LINE = re.compile(r"\n[ \t]*\r?\n")
_RUNTIME_NAME = re.compile(r"\$\{(?:attr|device|meta|node)(?:\.[A-Za-z_][\w-]*)+\}")
_ASSIGNMENT = re.compile(r"[ \t]*[\w-]+[ \t]*=")


class Splice(NamedTuple):
    start: int
    end: int
    text: str

    def applied_to(self, text: str) -> str:
        return text[: self.start] + self.text + text[self.end :]


class NewBlock(NamedTuple):
    name: str
    labels: list[str]
    arguments: dict[str, Any]
    blocks: "list[NewBlock]"


def spelled(value: Any) -> str:
    """A string, a whole number, a bool or a list of them, as HCL."""
    if isinstance(value, list):
        return f"[{', '.join(map(spelled, value))}]"
    if isinstance(value, str):
        text = json.dumps(escaped(value), ensure_ascii=False)
        return re.sub(r"\\.", lambda m: {r"\b": r"\u0008", r"\f": r"\u000c"}.get(m[0], m[0]), text)
    return json.dumps(value)


def escaped(text: str) -> str:
    """Escapes `${` and `%{`. A node's attribute, such as `${node.class}`, needs no escape."""
    return text if _RUNTIME_NAME.fullmatch(text) else text.replace("${", "$${").replace("%{", "%%{")


class Lines:
    """A text, with the line ends and the unit of indentation that it uses."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        first = _FIRST_INDENT.search(text)
        self.unit = first[1] if first else "  "

    def line_start(self, at: int) -> int:
        return self.text.rfind("\n", 0, at) + 1

    def indent_at(self, at: int) -> str:
        return _INDENT.match(self.text, self.line_start(at))[0]  # type: ignore[index]


class Layout(Lines):
    def renamed(self, attribute: Attribute, name: str, value: str) -> Splice:
        """Gives an argument a new name and value. Its = stays in its column if there is room."""
        gap = self.text[attribute.start + len(attribute.name) : attribute.value.start]
        padding = len(gap) - len(gap.lstrip(" "))
        if padding > 1 or self._aligned_with_neighbour(attribute):
            gap = " " * max(1, padding + len(attribute.name) - len(name)) + gap[padding:]
        return Splice(attribute.start, attribute.end, name + gap + value)

    def with_argument(self, block: Block, name: str, value: str) -> Splice:
        """Adds an argument after those that the block starts with."""
        body = block.body
        first_block = body.blocks[0].start if body.blocks else body.end
        leading = [each for each in body.attributes.values() if each.start < first_block]
        if not leading:
            return self._inserted(block, None, [f"{name} = {value}"], apart=True)
        last = leading[-1]
        aligned = len(leading) == 1 or self._aligned_with_neighbour(last)
        width = self.text.index("=", last.start) - last.start - 1 if aligned else 0
        return self._inserted(block, last, [f"{name.ljust(width)} = {value}"], apart=False)

    def with_block(self, block: Block, new: NewBlock, before: int) -> Splice:
        """Adds a nested block after the last item that starts ahead of the offset `before`."""
        earlier = [each for each in items(block.body) if each.start < before]
        lines = list(self._lines(new))
        apart = len(lines) > 1 and not (earlier and self._is_crowded(block.body, earlier[-1]))
        return self._inserted(block, earlier[-1] if earlier else None, lines, apart)

    def without(self, item: Node) -> Splice:
        """Removes an item, and its line too unless a comment or a brace is on it."""
        start, end = self.line_start(item.start), self._line_end(item.end)
        if self.text[start : item.start].strip() or self.text[item.end : end].strip():
            after = _INDENT.match(self.text, item.end)
            return Splice(item.start, after.end() if after else item.end, "")
        end = self.text.index("\n", end) + 1
        above = self.line_start(start - 1)
        below = self.text[end : self.text.find("\n", end) + 1 or None].strip()
        closes_gap = not self.text[above:start].strip() and below in ("", "}")
        return Splice(above if closes_gap else start, end, "")

    def _line_end(self, at: int) -> int:
        """The offset past any spaces and comments that follow on the line."""
        scanner = Scanner(self.text)
        scanner.at = at
        scanner.peek()
        return scanner.at

    def _aligned_with_neighbour(self, attribute: Attribute) -> bool:
        start = self.line_start(attribute.start)
        starts = (start, self.line_start(max(0, start - 1)), self.text.find("\n", start) + 1)
        own, *others = (_ASSIGNMENT.match(self.text, each) for each in starts)
        return any(own and each and len(each[0]) == len(own[0]) for each in others)

    def _is_crowded(self, body: Body, anchor: Node) -> bool:
        """Whether the blocks here go without blank lines between them."""
        spaced = _BLANK_LINE.search(self.text, body.start, body.end)
        return not spaced and (isinstance(anchor, Block) or not _BLANK_LINE.search(self.text))

    def _inserted(
        self, block: Block, anchor: Node | None, lines: Sequence[str], apart: bool
    ) -> Splice:
        body, outer = block.body, self.indent_at(block.start)
        contents, opening_end = items(body), self._line_end(body.start + 1)
        on_one_line = self.text[opening_end] not in "\r\n"
        indent = outer + self.unit
        if contents and not on_one_line:
            indent = self.indent_at((anchor or contents[0]).start)
        if on_one_line:
            inside = self.text[body.start + 1 : body.end - 1].strip()
            lines = [inside, *lines] if inside else lines
        elif apart and anchor:
            lines = ["", *lines]
        elif apart and contents and not self._is_crowded(body, contents[0]):
            starts_blank = _BLANK_LINE.match(self.text, self.text.index("\n", opening_end))
            if not starts_blank:
                lines = [*lines, ""]
        text = "".join(self.newline + (line and indent + line) for line in lines)
        if on_one_line:
            return Splice(body.start + 1, body.end - 1, text + self.newline + outer)
        at = self._line_end(anchor.end) if anchor else opening_end
        return Splice(at, at, text)

    def _lines(self, new: NewBlock) -> Iterator[str]:
        header = " ".join((new.name, *map(spelled, new.labels)))
        if not (new.arguments or new.blocks):
            yield f"{header} {{}}"
            return
        yield f"{header} {{"
        width = max(map(len, new.arguments), default=0)
        for name, value in new.arguments.items():
            yield f"{self.unit}{name.ljust(width)} = {spelled(value)}"
        if new.arguments and new.blocks and _BLANK_LINE.search(self.text):
            yield ""
        for block in new.blocks:
            yield from (line and self.unit + line for line in self._lines(block))
        yield "}"
