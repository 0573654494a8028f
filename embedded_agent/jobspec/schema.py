"""The job specification as data, loaded from `specification.txt`."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from embedded_agent.hcl.durations import parse_duration

Version = tuple[int, ...]
SpecPath = tuple[str | int, ...]  # keys and list positions, from the job down to one of its parts

LABEL = "(label)"
INTEGERS = {
    "int": range(-(2**63), 2**63),
    "duration": range(-(2**63), 2**63),
    "int8": range(-(2**7), 2**7),
    **{f"uint{bits}": range(2**bits) for bits in (8, 16, 32, 64)},
}
_ZEROS: dict[str, Any] = {"string": "", "bool": False, **dict.fromkeys(INTEGERS, 0)}


class Field(Struct, frozen=True):
    name: str  # in the API, or in HCL for a shorthand
    hcl: str  # empty if a job file cannot set it
    type: str
    item: str  # the type without its brackets: a scalar or a kind of block
    notes: frozenset[str]
    default: Any
    since: Version
    until: Version

    @property
    def zero(self) -> Any:
        """What the API's JSON holds when the field is unset."""
        return _ZEROS.get(self.type)

    @property
    def holds_blocks(self) -> bool:
        return self.item[0].isupper()

    @property
    def labels(self) -> int:
        """How many labels each of the field's blocks takes."""
        return int(self.holds_blocks and ("labelled" in self.notes or bool(KINDS[self.item].label)))

    def stored_by(self, version: Version) -> bool:
        return self.since <= version < self.until and "ignored" not in self.notes


class Kind:
    """A kind of block, with its fields by each of their names."""

    def __init__(self, fields: list[Field]) -> None:
        self.fields = {field.name: field for field in fields if "shorthand" not in field.notes}
        self.shorthands = [field.name for field in fields if "shorthand" in field.notes]
        self.by_lower_case = {name.lower(): field for name, field in self.fields.items()}
        self.label = next((field.name for field in fields if field.hcl == LABEL), "")
        self.required = [field.hcl for field in fields if "required" in field.notes]
        self.unset = {name: field.zero for name, field in self.fields.items()}
        self._omitted = [field.name for field in fields if "omitted" in field.notes]
        self.arguments: dict[str, Field] = {}
        self.blocks: dict[str, Field] = {}
        for field in fields:
            if field.hcl in ("", LABEL):
                continue
            has_members = field.holds_blocks or field.type[0] == "{"
            is_block = has_members and "argument" not in field.notes
            if is_block:
                self.blocks[field.hcl] = field
            if not is_block or "either" in field.notes:
                self.arguments[field.hcl] = field

    def drop_omitted(self, block: dict[str, Any]) -> None:
        for name in self._omitted:
            if block[name] is None:
                del block[name]


def _field(line: str) -> Field:
    name, hcl, type_, *notes = line.split()
    if name == "-":
        name, notes = hcl, [*notes, "shorthand"]
    item = type_.strip("[]{}?")
    values = dict(note.split("=") for note in notes if "=" in note)
    since, until = (
        tuple(map(int, values.get(key, otherwise).split(".")))
        for key, otherwise in (("since", "0"), ("until", "999"))
    )
    default = _default(item, values[""]) if "" in values else None
    return Field(name, hcl.strip("-"), type_, item, frozenset(notes), default, since, until)


def _default(item: str, text: str) -> Any:
    if item == "duration":
        return parse_duration(text)
    return int(text) if item in INTEGERS else {"true": True, "{}": {}}.get(text, text)


def _load() -> dict[str, Kind]:
    text = Path(__file__).with_name("specification.txt").read_text("utf-8")
    sections = (section.splitlines() for section in text.split("\n\n") if section[0] != "#")
    return {name: Kind([_field(line) for line in lines]) for name, *lines in sections}


KINDS = _load()
