"""A job in the API's own JSON, read as Nomad reads it: with keys in any case."""

from typing import Any

from embedded_agent.hcl import values
from embedded_agent.hcl.json_syntax import members, plain
from embedded_agent.hcl.source import Misspelling, Mistake, checked
from embedded_agent.hcl.syntax import Literal, Node, Object, Tuple
from embedded_agent.jobspec.schema import INTEGERS, KINDS
from embedded_agent.model.job import Spec

_WANTED = {
    "string": "a string",
    "bool": "true or false",
    "duration": "a whole number of nanoseconds",
    **{name: "a whole number that is in range" for name in INTEGERS if name != "duration"},
}


class ApiReader:
    """With `keep_unknown`, keys that are not in the schema stay, for a newer server to read."""

    def __init__(self, keep_unknown: bool) -> None:
        self._keep_unknown = keep_unknown
        self._nodes: dict[int, tuple[Spec, Object]] = {}
        self.unknown: list[Mistake] = []

    def node_of(self, block: Spec) -> Object | None:
        found = self._nodes.get(id(block))
        return found[1] if found else None

    def job(self, top: Object) -> Spec:
        wrapped = [value for name, _, value in members(top) if name.lower() == "job"]
        node = wrapped[-1] if wrapped else top
        job: Spec | None = self._value(node, "Job", "Job")
        if not job or not (job["ID"] or job["Name"] or job["TaskGroups"]):
            raise Mistake('this JSON holds no job: it has no "ID" and no "TaskGroups"', node.start)
        return job

    def _value(self, node: Node, type_: str, name: str) -> Any:
        if type_ == "any":
            return checked(values.to_plain, plain(node), node.start)
        if isinstance(node, Literal) and node.value is None:
            return None
        if type_[0] == "[":
            if not isinstance(node, Tuple):
                raise Mistake(f"{name}: expected a list", node.start)
            return [self._element(each, type_[1:-1], name) for each in node.items]
        if type_[0] != "{" and type_ not in KINDS:
            return _scalar(node, type_.rstrip("?"), name)
        if not isinstance(node, Object):
            raise Mistake(f"{name}: expected an object", node.start)
        if type_ in KINDS:
            return self._block(node, type_)
        pairs = {key: self._element(value, type_[1:-1], key) for key, _, value in members(node)}
        return dict(sorted(pairs.items()))

    def _element(self, node: Node, type_: str, name: str) -> Any:
        value = self._value(node, type_, name)
        if value is None and type_ in (*KINDS, *INTEGERS):
            raise Mistake(f"{name}: an element cannot be null", node.start)
        return "" if value is None and type_ == "string" else value

    def _block(self, node: Object, kind_name: str) -> Spec:
        kind = KINDS[kind_name]
        spec = dict(kind.unset)
        self._nodes[id(spec)] = spec, node
        for name, key, value in members(node):
            if field := kind.by_lower_case.get(name.lower()):
                if (decoded := self._value(value, field.type, field.name)) is not None:
                    spec[field.name] = decoded
            elif content := self._value(value, "any", name):
                message = f'Nomad 2.0 ignores the unknown key "{name}"'
                self.unknown.append(Misspelling(message, key.start, name, kind.fields))
                if self._keep_unknown:
                    spec[name] = content
        kind.drop_omitted(spec)
        return spec


def _scalar(node: Node, type_: str, name: str) -> Any:
    value = node.value if isinstance(node, Literal) else None
    if type_ in INTEGERS:
        fits = type(value) is int and value in INTEGERS[type_]
    else:
        fits = values.kind_of(value) == type_
    if not fits:
        raise Mistake(f"{name}: expected {_WANTED[type_]}", node.start)
    return value
