"""How a function is declared."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from embedded_agent.hcl.values import Value

Conversion = Callable[[Value], Any]
Implementation = TypeVar("Implementation", bound=Callable[..., Value])


class Function(NamedTuple):
    apply: Callable[..., Value]  # raises ValueError
    parameters: tuple[Conversion, ...]
    rest: Conversion | None  # for any further arguments
    cost: int  # in steps of the budget, beyond the size of its arguments and its result
    reads_files: bool  # then it gets the folders that it may read as its first argument


FUNCTIONS: dict[str, Function] = {}


def function(
    name: str,
    *parameters: Conversion,
    rest: Conversion | None = None,
    cost: int = 1,
    reads_files: bool = False,
) -> Callable[[Implementation], Implementation]:
    def declare(apply: Implementation) -> Implementation:
        FUNCTIONS[name] = Function(apply, parameters, rest, cost, reads_files)
        return apply

    return declare


def anything(value: Value) -> Value:
    return value
