"""What an operator asks of a rebalance."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct

from embedded_agent.analysis.node_sets import NODE
from embedded_agent.model.errors import NomadtuiError

Goal = Literal["even", "pack", "room"]
Include = Literal["lone", "stateful", "batch", "deploying"]
Count = Annotated[int, Meta(ge=0)]


class Terms(Struct, frozen=True, forbid_unknown_fields=True):
    """A run journals these, so a released field stays."""

    goal: Goal = "even"
    steer: bool = False
    survive: Count = 1  # so many nodes, or sets of nodes, can be lost afterwards
    by: str = NODE  # what the nodes of such a set share
    max_moves: Count | None = None
    include: tuple[Include, ...] = ()
    exclude: tuple[str, ...] = ()  # patterns of jobs, groups, allocations and nodes
    quick: bool = False  # `pack` turns no allocation out to make room for another

    @classmethod
    def checked(cls, fields: Mapping[str, object]) -> Self:
        try:
            return msgspec.convert(fields, cls)
        except msgspec.ValidationError as error:
            raise NomadtuiError(f"the terms of the rebalance are wrong: {error}") from None
