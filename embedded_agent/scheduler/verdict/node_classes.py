"""Nomad judges one node of each computed class, and takes the others to be the same.

The class leaves out driver health, networks and how many devices there are. Where nodes of one
class differ in those, whichever Nomad meets first lets them all in or keeps them all out.
"""

from collections.abc import Hashable, Mapping

from embedded_agent.model.node import Node
from embedded_agent.scheduler.placement.placer import Placer


def infeasible_node_in_same_class(placer: Placer) -> str:
    """The name of a node that does not suit the group, in the class of one that does."""
    return placer.world.state.from_nodes(("same class", placer.needs.key), lambda: _find(placer))


def _find(placer: Placer) -> str:
    needs, state = placer.needs, placer.world.state
    own = [each for task in placer.group.tasks for each in task.constraints]
    if any("unique." in str(each) for each in (*placer.group.constraints, *own)):
        return ""  # such a constraint makes Nomad judge every node by itself
    unseen = [each.passes for each in needs.filters if each.hidden_from_class]
    ready = [node for node in state.nodes.values() if node.accepts_work]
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
