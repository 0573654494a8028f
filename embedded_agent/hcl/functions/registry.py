"""How a function is declared."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

from embedded_agent.hcl.values import Value

Conversion = Callable[[Value], Any]
# What it gets ahead of its arguments: the folders that it may read, or a `Spend` for slow work.
Given = Literal["", "folders", "spend"]
Implementation = TypeVar("Implementation", bound=Callable[..., Value])


class Function(NamedTuple):
    apply: Callable[..., Value]  # raises ValueError
    parameters: tuple[Conversion, ...]
    rest: Conversion | None  # for any further arguments
    cost: int  # in steps of the budget, beyond the size of its arguments and its result
    given: Given


FUNCTIONS: dict[str, Function] = {}


def function(
    name: str,
    *parameters: Conversion,
    rest: Conversion | None = None,
    cost: int = 1,
    given: Given = "",
) -> Callable[[Implementation], Implementation]:
    def declare(apply: Implementation) -> Implementation:
        FUNCTIONS[name] = Function(apply, parameters, rest, cost, given)
        return apply

    return declare
