"""What an operator asks of a rebalance."""

from typing import Literal

from msgspec import Struct

from embedded_agent.analysis.node_sets import NODE

Goal = Literal["even", "pack", "room"]
Include = Literal["lone", "stateful", "batch", "deploying"]


class Terms(Struct, frozen=True):
    """A run journals these, so a released field stays."""

    goal: Goal = "even"
    steer: bool = False
    survive: int = 1  # so many nodes, or sets of nodes, can be lost afterwards
    by: str = NODE  # what the nodes of such a set share
    max_moves: int | None = None
    include: tuple[Include, ...] = ()
    exclude: tuple[str, ...] = ()  # patterns of jobs, groups, allocations and nodes
