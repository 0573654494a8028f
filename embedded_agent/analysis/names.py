"""The order of nodes in an answer."""

import re
from functools import lru_cache

from embedded_agent.model.node import Node


def by_name(node: Node) -> str:
    """A key by which node-2 comes before node-10."""
    return _padded(node.name)


@lru_cache(maxsize=1 << 14)
def _padded(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name)
