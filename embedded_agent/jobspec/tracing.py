"""Where a value that an edit would overwrite comes from, if it is not simply written there."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from embedded_agent.hcl import syntax
from embedded_agent.hcl.bodies import Instance
from embedded_agent.hcl.json_syntax import is_json, members
from embedded_agent.hcl.quoting import masked_line
from embedded_agent.hcl.source import Source
from embedded_agent.hcl.syntax import Node, Reference, unwrapped
from embedded_agent.hcl.values import Value
from embedded_agent.jobspec.differences import Assignment, Difference, Removal, Setting
from embedded_agent.jobspec.document import Document
from embedded_agent.jobspec.map_entries import written_value
from embedded_agent.model.draft import JobField
from embedded_agent.model.text import clean

Choice = Literal["variable", "expression"]  # change the variable, or replace the expression


class Origin(NamedTuple):
    field: JobField
    description: str
    choices: tuple[Choice, ...] = ()  # none if only an edit of the source can change it
    variable: str = ""  # as the file names it: `var.cores`, `local.size`


class Traced(NamedTuple):
    origin: Origin
    definition: tuple[Source, Node] | None = None  # the literal that the variable comes to


def trace(document: Document, difference: Difference, field: JobField) -> Traced | None:
    """None if the difference can be written with no question asked."""
    file, instance = document.file, document.text_of(difference.block)

    def origin(at: int, says: str, *choices: Choice, variable: str = "") -> Origin:
        description = clean(f"{file.path}:{file.line_at(at)}: {field} {says}")
        return Origin(field, description, choices, variable)

    if isinstance(instance, syntax.Object):
        return None
    if instance is None:
        at = document.text_of(difference.block["Tasks"][0])
        assert isinstance(at, Instance)
        return Traced(origin(at.block.start, "has no place, as the task is in no group block"))
    removed = document.text_of(difference.old) if isinstance(difference, Removal) else None
    expression = next(_overwritten(document, difference, instance), None)
    dynamic = instance.dynamic if instance.repeated else None
    if isinstance(removed, Instance) and removed.dynamic is not instance.dynamic:
        dynamic = removed.dynamic
    if expression is None:
        return Traced(origin(dynamic.start, "is part of a dynamic block")) if dynamic else None

    replace: tuple[Choice, ...] = () if dynamic else ("expression",)
    spelling = masked_line(" ".join(file.text[expression.start : expression.end].split()))
    spelling = spelling if len(spelling) <= 60 else f"{spelling[:57]}..."
    name, source, node = _followed(document, expression)
    if name and node and _only_sets_a_value(difference):
        says = f"comes from {name}, set at {source.path}:{source.line_at(node.start)}"
        found = origin(expression.start, says, "variable", *replace, variable=name)
        return Traced(found, (source, node))
    says = f"comes from the expression {spelling}" + (" in a dynamic block" if dynamic else "")
    if name and not source.text:
        says = f"comes from {name}, which {source.path} sets"
    return Traced(origin(expression.start, says, *replace, variable=name))


def _only_sets_a_value(difference: Difference) -> bool:
    if not isinstance(difference, Assignment):
        return isinstance(difference, Setting)
    return difference.value is not None and not difference.instead_of


def _overwritten(document: Document, difference: Difference, owner: Instance) -> Iterator[Node]:
    """The expressions that writing the difference would do away with."""
    nodes: list[Node] = []
    body = owner.block.body
    if isinstance(difference, Assignment):
        fields = filter(None, (difference.field, difference.instead_of))
        nodes = [body.attributes[each.hcl].value for each in fields if each.hcl in body.attributes]
    elif isinstance(difference, Setting):
        nodes = list(filter(None, [written_value(document, difference)]))
    elif is_json(document.file.text):  # there, all the blocks of a kind are written anew
        names = {difference.field.hcl, "port" if difference.field.item == "Port" else ""}
        nodes = [node for each in body.blocks if each.name in names for node in _values_in(each)]
    elif isinstance(difference, Removal):
        removed = document.text_of(difference.old)
        nodes = list(_values_in(removed.block)) if isinstance(removed, Instance) else []
    return (node for node in nodes if not _is_plain(node))


def _values_in(block: syntax.Block) -> Iterator[Node]:
    yield from (each.value for each in block.body.attributes.values())
    for each in block.body.blocks:
        yield from _values_in(each)


def _is_plain(node: Node) -> bool:
    match unwrapped(node):
        case syntax.Literal() | syntax.Unary(operator="-", operand=syntax.Literal()):
            return True
        case syntax.Tuple(items=items):
            return all(map(_is_plain, items))
        case Reference(name="attr" | "device" | "meta" | "node", steps=steps, fixed_keys=keys):
            return len(steps) == len(keys) and keys[:1] not in (["key"], ["value"])
    return False


def _followed(document: Document, node: Node | None) -> tuple[str, Source, Node | None]:
    """Follows an expression through variables and locals.

    Gives the last name on the way, its file, and the literal that it ends in, if there is one.
    """
    name, source = "", document.file
    keys: list[Value] = []
    while node is not None:
        match inner := unwrapped(node):
            case Reference(fixed_keys=[first, *rest]) if len(inner.steps) == len(rest) + 1:
                if (inner.name, first) not in document.definitions:
                    break
                name, keys = f"{inner.name}.{first}", rest + keys
                source, node, _ = document.definitions[inner.name, first]
            case syntax.Object() if keys:
                node = {key: value for key, _, value in members(inner)}.get(keys.pop(0))
            case syntax.Tuple() if keys:
                node = dict(enumerate(inner.items)).get(keys.pop(0))
            case _:
                break
    return name, source, node if node and not keys and _is_plain(node) else None
