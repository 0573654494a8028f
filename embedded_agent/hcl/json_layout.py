"""Changes to JSON text that follow the file's own indentation and line ends."""

import json
from typing import Any

from embedded_agent.hcl.json_syntax import members, parse_json
from embedded_agent.hcl.layout import Lines, Splice
from embedded_agent.hcl.syntax import Node, Object, Tuple


class JsonLayout(Lines):
    def with_member(self, at: int, name: str, value: Any, instead_of: str = "") -> Splice:
        """Sets a member of the object that opens at `at`. Names match in any case, as in Nomad."""
        owner = _object_at(parse_json(self.text), at)
        found = {each.lower(): (key, node) for each, key, node in members(owner)}
        spread = "\n" in self.text[owner.start : owner.end]
        if name.lower() in found:
            key, old = found[name.lower()]
            return Splice(old.start, old.end, self._spelled(value, key, spread))
        if not owner.items:
            return Splice(owner.start + 1, owner.end - 1, json.dumps({name: value})[1:-1])
        key, old = found.get(instead_of.lower(), owner.items[-1])
        member = (
            json.dumps(name) + self.text[key.end : old.start] + self._spelled(value, key, spread)
        )
        if instead_of:
            return Splice(key.start, old.end, member)
        if spread:
            gap = self.newline + self.indent_at(key.start)
        else:
            gap = " " if old.start > key.end + 1 else ""  # as after the colon
        return Splice(old.end, old.end, f",{gap}{member}")

    def _spelled(self, value: Any, key: Node, spread: bool) -> str:
        text = json.dumps(value, ensure_ascii=False, indent=self.unit if spread else None)
        return text.replace("\n", self.newline + self.indent_at(key.start))


def _object_at(node: Node, at: int) -> Object:
    while not (isinstance(node, Object) and node.start == at):
        assert isinstance(node, Object | Tuple)
        children = node.items if isinstance(node, Tuple) else [value for _, value in node.items]
        node = next(each for each in children if each.start <= at < each.end)
    return node
