"""Reading a block's body: its nested blocks with `dynamic` expanded, and checks of its names."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from embedded_agent.hcl import values
from embedded_agent.hcl.evaluator import Scope
from embedded_agent.hcl.source import Mistake, UnknownName
from embedded_agent.hcl.syntax import Attribute, Block, Body, Node, Reference

_BLOCK_STEPS = 50


class Instance(NamedTuple):
    """A block as written, or one of those that a `dynamic` block makes."""

    block: Block
    scope: Scope
    dynamic: Block | None = None  # the outermost that it comes from
    repeated: bool = False  # whether the same text stands for other blocks too


def name_of(item: Attribute | Block) -> str:
    """An item's name. A `dynamic` block has that of the blocks that it makes."""
    if isinstance(item, Block) and item.name == "dynamic":
        check_labels(item, 1)
        return item.labels[0]
    return item.name


def instances(block: Block, parent: Instance) -> Iterator[Instance]:
    """The block itself, or those that a `dynamic` block makes."""
    made: Iterable[Instance] = [parent._replace(block=block)]
    if block.name == "dynamic":
        made = _expanded(block, parent)
    for each in made:
        if each.dynamic:
            parent.scope.budget.spend(_BLOCK_STEPS, block.start)
        yield each


def _expanded(dynamic: Block, parent: Instance) -> Iterator[Instance]:
    check_names(dynamic, ("for_each", "iterator", "labels"), ("content",))
    body, name = dynamic.body, dynamic.labels[0]
    if len(body.blocks) != 1:
        raise Mistake("a dynamic block needs exactly one content block", dynamic.start)
    check_labels(body.blocks[0], 0)
    iterator = name
    if "iterator" in body.attributes:
        iterator = _iterator(body.attributes["iterator"].value)
    collection = required(dynamic, "for_each")
    entries = list(parent.scope.evaluate_as(values.entries, collection, "for_each"))
    for key, value in entries:
        scope = parent.scope.having({iterator: {"key": key, "value": value}})
        labels = []
        if "labels" in body.attributes:
            labels = scope.evaluate_as(values.to_strings, body.attributes["labels"].value, "labels")
        block = Block(dynamic.start, dynamic.end, name, labels, body.blocks[0].body)
        yield Instance(block, scope, parent.dynamic or dynamic, parent.repeated or len(entries) > 1)


def _iterator(node: Node) -> str:
    if isinstance(node, Reference) and not node.steps:
        return node.name
    raise Mistake("iterator takes a name, with no quotes", node.start)


def required(block: Block, name: str) -> Node:
    if name not in block.body.attributes:
        raise Mistake(f'a {block.name} block needs the argument "{name}"', block.body.start)
    return block.body.attributes[name].value


def check_labels(block: Block, count: int) -> None:
    if len(block.labels) == count:
        return
    if count:
        raise Mistake(f'expected one label, as in {block.name} "NAME" {{', block.start)
    raise Mistake(f"a {block.name} block takes no label", block.start)


def check_names(block: Block, arguments: Collection[str], blocks: Collection[str]) -> None:
    for item in items(block.body):
        if item.name not in (blocks if isinstance(item, Block) else arguments):
            raise misplaced(item, block.name, arguments, blocks)


def items(body: Body) -> list[Attribute | Block]:
    """A body's arguments and blocks, in the order of the file."""
    found: list[Attribute | Block] = [*body.attributes.values(), *body.blocks]
    return sorted(found, key=lambda item: item.start)


def misplaced(
    item: Attribute | Block, owner: str, arguments: Collection[str], blocks: Collection[str]
) -> Mistake:
    name = name_of(item)
    if name in blocks and isinstance(item, Attribute):
        return Mistake(f'"{name}" is a block, so it takes no = sign', item.start)
    if name in arguments:
        return Mistake(f'"{name}" is an argument, so it needs an = sign', item.start)
    message = f'unknown {"block" if isinstance(item, Block) else "argument"} "{name}" in {owner}'
    return UnknownName(message, item.start, name, (*arguments, *blocks))
