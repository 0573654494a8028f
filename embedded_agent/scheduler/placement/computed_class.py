"""Nomad's computed class: all that nodes share, without what is marked `unique.`."""

from collections.abc import Hashable, Mapping

from embedded_agent.model.job import TaskGroup
from embedded_agent.model.node import Node

_UNIQUE = ("${unique.", "${node.unique.", "${attr.unique.", "${meta.unique.")


def escapes_classes(group: TaskGroup) -> bool:
    """A `unique.` constraint has Nomad judge every node by itself, unless it is the whole job's."""
    constraints = [*group.constraints, *(each for task in group.tasks for each in task.constraints)]
    return any(side.startswith(_UNIQUE) for each in constraints for side in (each.left, each.right))


def class_outline(node: Node) -> Hashable:
    """The part of the class that is quick to compare."""
    return node.datacenter, node.pool, node.node_class, *[each.model for each in node.devices]


def computed_class(node: Node) -> Hashable:
    devices = [_shared(each.attributes) for each in node.devices]
    return class_outline(node), _shared(node.attributes), _shared(node.meta), *devices


def _shared(values: Mapping[str, Hashable]) -> Hashable:
    return frozenset(item for item in values.items() if not item[0].startswith("unique."))
