"""YAML, written as Nomad writes it, and read by the rules of YAML 1.2 that it follows."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from embedded_agent.hcl.budget import Excess, Spend, check_size, size_of
from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.numbers import parse_number
from embedded_agent.hcl.values import MAX_NESTING, Value, anything, to_string

_EVENT_STEPS = 10
_CONSTANTS: dict[str, Value] = {
    spelling: value
    for words, value in (("y yes on true", True), ("n no off false", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_PREFIXED = re.compile(r"0o[0-7]{1,99}|0x[0-9a-fA-F]{1,99}")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[Tt ][0-9:.]+(?:Z|[-+][0-9:]+)?)?")


@function("yamlencode", anything, cost=50, given="spend")
def _yamlencode(spend: Spend, value: Value) -> str:
    import yaml  # a large library, which few jobs need

    def events(each: Value) -> Iterator[Any]:
        if isinstance(each, dict):
            yield yaml.MappingStartEvent(None, None, True)
            for key in sorted(each):
                yield from (*events(key), *events(each[key]))
            yield yaml.MappingEndEvent()
        elif isinstance(each, list):
            yield yaml.SequenceStartEvent(None, None, True)
            yield from (event for element in each for event in events(element))
            yield yaml.SequenceEndEvent()
        else:
            style = ""
            if isinstance(each, str):
                style = "|" if "\n" in each else '"'
            text = "null" if each is None else to_string(each)
            yield yaml.ScalarEvent(None, None, (True, True), text, style=style)

    spend(_EVENT_STEPS * size_of(value))
    stream = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(), *events(value)]
    stream += [yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    # libyaml folds long lines where Nomad's port of it does.
    text: str = yaml.emit(stream, Dumper=yaml.CBaseDumper, allow_unicode=True)
    return text if isinstance(value, str | list | dict) else f"{text}...\n"


@function("yamldecode", to_string, cost=50, given="spend")
def _yamldecode(spend: Spend, text: str) -> Value:
    import yaml  # a large library, which few jobs need

    spend(_EVENT_STEPS * sum(map(text.count, ",\n")))
    try:
        events = yaml.parse(text, Loader=yaml.CBaseLoader)
        documents = _Reader(events).documents()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"line {mark.line + 1 if mark else 1} is not YAML") from None
    if len(documents) != 1:
        raise ValueError("expected exactly one YAML document")
    return documents[0]


class _Reader:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, Value] = {}
        self._aliased = 0

    def documents(self) -> list[Value]:
        starts = (each for each in self._events if type(each).__name__ == "DocumentStartEvent")
        return [self._value(next(self._events), 0) for _ in starts]

    def _children(self, depth: int) -> Iterator[Value]:
        if depth >= MAX_NESTING:
            raise Excess(f"this is nested more than {MAX_NESTING} deep")
        while not type(event := next(self._events)).__name__.endswith("EndEvent"):
            yield self._value(event, depth + 1)

    def _value(self, event: Any, depth: int) -> Value:
        value: Value
        match type(event).__name__:
            case "AliasEvent":
                if event.anchor not in self._anchors:
                    raise ValueError(f"the anchor {event.anchor} is not defined")
                self._aliased += size_of(self._anchors[event.anchor])
                check_size(self._aliased)
                return self._anchors[event.anchor]
            case "SequenceStartEvent":
                value = list(self._children(depth))
            case "MappingStartEvent":
                value, children = {}, self._children(depth)
                for key in children:
                    member = next(children)
                    merges = key == "<<" and isinstance(member, dict)
                    value |= member if merges else {to_string(key): member}
            case _:
                value = _scalar(event.value, event.tag or "", bool(event.style))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value


def _scalar(text: str, tag: str, quoted: bool) -> Value:
    if tag and not tag.startswith("tag:yaml.org,2002:"):
        raise ValueError(f"the tag {tag} is not supported")
    if tag.endswith((":str", ":binary")) or quoted:
        return text
    if not text or text in _CONSTANTS:
        return _CONSTANTS.get(text)
    if _DECIMAL.fullmatch(text):
        return parse_number(text)
    if _PREFIXED.fullmatch(text):
        return int(text, 0)
    if _DATE.fullmatch(text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return text
        moment = moment.replace(tzinfo=moment.tzinfo or UTC)
        return moment.isoformat(timespec="seconds").replace("+00:00", "Z")
    return text
