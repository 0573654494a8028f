"""Choosing, grouping and ordering the nodes that a question is about."""

import re
from collections.abc import Collection, Hashable, Sequence
from functools import lru_cache

from embedded_agent.analysis.why.misspellings import nearest
from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.node import Node
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.placement.constraints import Target, target

NODE = "node"
_FIELDS = {"datacenter": "node.datacenter", "class": "node.class", "pool": "node.pool"}


def by_name(node: Node) -> str:
    """A sort key by which node-2 comes before node-10."""
    return _padded(node.name)


@lru_cache(maxsize=1 << 14)
def _padded(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name)


def kind_of(node: Node) -> Hashable:
    """Nodes of one kind can mostly run the same work."""
    return node.pool, node.node_class, len(node.topology.cores), len(node.devices)


def by_value(nodes: Collection[Node], by: str) -> dict[str, list[Node]]:
    """`by` is datacenter, class, pool, meta.KEY or attr.KEY. Nodes with no value are left out."""
    value_of, found = reader(by), dict[str, list[Node]]()
    for node in nodes:
        if value := value_of(node):
            found.setdefault(value, []).append(node)
    if nodes and not found:
        known = [*_FIELDS, *_keys(nodes)]
        if by in known:
            raise NomadtuiError(f"no node has a {by}")
        bare = {name.partition(".")[2] or name: name for name in known}
        close = [bare[each] for each in nearest(by.rpartition("meta.")[2], bare)]
        hint = near_miss(close[0], close[:1]) if close else near_miss(by, known)
        ways = "; name datacenter, class, pool, meta.KEY or attr.KEY"
        raise NomadtuiError(f'no node has "{by}"{hint or ways}')
    return dict(sorted(found.items()))


def domains(state: ClusterState, by: str) -> dict[str, list[Node]]:
    """The nodes that are lost together: by the value that they share, or each alone by its ID."""
    nodes = sorted((n for n in state.nodes.values() if n.status != "down"), key=by_name)
    return {node.id: [node] for node in nodes} if by == NODE else by_value(nodes, by)


def chosen(
    state: ClusterState,
    names: Sequence[str],
    conditions: Sequence[str],
    *,
    with_ineligible: bool = False,
) -> list[Node]:
    """The nodes named, or all that take work, less those that fail a `WHAT=VALUE`."""
    nodes = {node.id: node for node in map(state.find_node, names)}
    if down := [node.name for node in nodes.values() if node.status == "down"]:
        raise NomadtuiError(f"{down[0]} is down, so there is nothing to drain")
    ready = (node for node in state.nodes.values() if node.status == "ready" and not node.drain)
    found = list(nodes.values()) or [node for node in ready if node.eligible or with_ineligible]
    for condition in conditions:
        by, has_value, value = (each.strip() for each in condition.partition("="))
        if not has_value:
            raise NomadtuiError(f'expected WHAT=VALUE, as in datacenter=dc1, and not "{condition}"')
        sets = by_value(found, by)
        if value not in sets:
            known = near_miss(value, sets) or f"; there is {', '.join(list(sets)[:8]) or 'none'}"
            raise NomadtuiError(f'none of the nodes has the {by} "{value}"{known}')
        found = sets[value]
    return found


def groupings(nodes: Collection[Node]) -> list[str]:
    """What is worth offering: each splits the nodes, and not into single ones."""
    meta = [each for each in _keys(nodes) if each.startswith("meta.")]
    values = {by: set(filter(None, map(reader(by), nodes))) for by in (*_FIELDS, *meta)}
    return [by for by, each in values.items() if 1 < len(each) < len(nodes)]


def reader(by: str) -> Target:
    """Gives a node's value of `by`."""
    name = by.removeprefix("${").removesuffix("}")
    name = _FIELDS.get(name, name)
    return target(
        f"${{{name if name.startswith(('node.', 'meta.', 'attr.')) else f'meta.{name}'}}}"
    )


def _keys(nodes: Collection[Node]) -> list[str]:
    meta = set[str]().union(*(node.meta for node in nodes))
    attributes = set[str]().union(*(node.attributes for node in nodes))
    return [f"meta.{key}" for key in sorted(meta)] + [f"attr.{key}" for key in sorted(attributes)]
