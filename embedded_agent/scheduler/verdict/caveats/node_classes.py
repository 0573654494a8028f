"""Nomad judges one node of each computed class, and takes the others to be the same.

The class leaves out driver health, networks and how many devices there are. Where nodes of one
class differ in those, whichever Nomad meets first lets them all in or keeps them all out.
"""

from collections.abc import Iterable, Iterator

from msgspec import structs

from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.scheduler.placement.computed_class import (
    class_outline,
    computed_class,
    escapes_classes,
)
from embedded_agent.scheduler.placement.feasibility import Feasibility
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.rollout.queue import Queue


def mixed_node_classes(queue: Queue) -> Iterator[Notice]:
    if (
        queue.world.rules.quirks
        and queue.placers
        and (name := _infeasible_node_in_same_class(queue.placer))
    ):
        yield Notice(
            "mixed-node-class",
            f"Nomad takes {name}, which does not suit it, for the same as nodes that do, and may"
            " judge them all by either. Give it a meta value or class of its own.",
            decides=True,
        )


def _infeasible_node_in_same_class(placer: Placer) -> str:
    """The name of a node that does not suit the group, in the class of one that does."""
    if escapes_classes(placer.group):
        return ""
    needs, state, changed = placer.needs, placer.world.state, placer.world.stage.nodes
    if any(_is_newly_open(node, state.nodes.get(node.id)) for node in changed.values()):
        return _find(needs, {**state.nodes, **changed}.values())
    # Nodes that the draft closes can only take a mismatch away, so the state's answer comes first.
    name = state.from_nodes(("same class", needs.key), lambda: _find(needs, state.nodes.values()))
    return _find(needs, {**state.nodes, **changed}.values()) if name and changed else name


def _is_newly_open(node: Node, before: Node | None) -> bool:
    """Other cores, as with a supposed reservation, make no difference to a class or a filter."""
    is_as_before = before is not None and structs.replace(node, topology=before.topology) == before
    return node.accepts_work and not is_as_before


def _find(needs: Feasibility, nodes: Iterable[Node]) -> str:
    unseen = [each.passes for each in needs.filters if each.hidden_from_class]
    ready = [node for node in nodes if node.accepts_work]
    unsuited = [node for passes in unseen for node in ready if not passes(node)]
    if not unsuited:
        return ""
    outlines = set(map(class_outline, unsuited))
    alike = [node for node in ready if class_outline(node) in outlines and needs.suits(node)]
    classes = set(map(computed_class, alike))
    return next((node.name for node in unsuited if classes and computed_class(node) in classes), "")
