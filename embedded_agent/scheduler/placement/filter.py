"""One rule of feasibility: a test of a node, with the words that explain a refusal."""

from collections.abc import Callable
from typing import NamedTuple

from embedded_agent.model.node import Node
from embedded_agent.model.resources import Constraint


class Filter(NamedTuple):
    label: str  # what it asks for, to follow "has": "the driver docker"
    passes: Callable[[Node], bool]
    constraint: Constraint | None = None  # the one that it stands for, if any
    hidden_from_class: bool = False  # see `verdict.caveats.node_classes`
