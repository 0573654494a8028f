"""A node's status."""

from embedded_agent.model.node import Node


def node_status(node: Node) -> str:
    if node.status != "ready":
        return node.status
    if node.drain:
        return "draining"
    return "ready" if node.eligible else "ineligible"
