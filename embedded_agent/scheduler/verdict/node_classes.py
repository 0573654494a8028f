"""Nomad judges one node of each computed class, and takes the others to be the same.

The class leaves out driver health, networks and how many devices there are. Where nodes of one
class differ in those, whichever Nomad meets first lets them all in or keeps them all out.
"""

from collections.abc import Hashable, Iterable, Mapping

from embedded_agent.model.job import TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.scheduler.placement.feasibility import Feasibility
from embedded_agent.scheduler.placement.placer import Placer

_UNIQUE = ("${unique.", "${node.unique.", "${attr.unique.", "${meta.unique.")


def infeasible_node_in_same_class(placer: Placer) -> str:
    """The name of a node that does not suit the group, in the class of one that does."""
    if _escapes_classes(placer.group):
        return ""
    needs, state, changed = placer.needs, placer.world.state, placer.world.stage.nodes
    if any(node.accepts_work for node in changed.values()):
        return _find(needs, {**state.nodes, **changed}.values())
    # Nodes that the draft closes can only take a mismatch away, so the state's answer comes first.
    name = state.from_nodes(("same class", needs.key), lambda: _find(needs, state.nodes.values()))
    return _find(needs, {**state.nodes, **changed}.values()) if name and changed else name


def _escapes_classes(group: TaskGroup) -> bool:
    """A `unique.` constraint has Nomad judge every node by itself, unless it is the whole job's."""
    constraints = [*group.constraints, *(each for task in group.tasks for each in task.constraints)]
    return any(side.startswith(_UNIQUE) for each in constraints for side in (each.left, each.right))


def _find(needs: Feasibility, nodes: Iterable[Node]) -> str:
    unseen = [each.passes for each in needs.filters if each.hidden_from_class]
    ready = [node for node in nodes if node.accepts_work]
    unsuited = [node for passes in unseen for node in ready if not passes(node)]
    if not unsuited:
        return ""
    outlines = set(map(_outline, unsuited))
    alike = [node for node in ready if _outline(node) in outlines and needs.suits(node)]
    classes = set(map(_computed_class, alike))
    return next(
        (node.name for node in unsuited if classes and _computed_class(node) in classes), ""
    )


def _outline(node: Node) -> Hashable:
    """The part of the class that is quick to compare."""
    return node.datacenter, node.pool, node.node_class, *[each.model for each in node.devices]


def _computed_class(node: Node) -> Hashable:
    devices = [_shared(each.attributes) for each in node.devices]
    return _outline(node), _shared(node.attributes), _shared(node.meta), *devices


def _shared(values: Mapping[str, Hashable]) -> Hashable:
    return frozenset(item for item in values.items() if not item[0].startswith("unique."))
