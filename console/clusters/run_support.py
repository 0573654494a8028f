"""What a run needs of a cluster that really runs things, and that others use too."""

from typing import Literal, Protocol

from msgspec import Struct

NodeChange = Literal["opened", "closed", "drained"]  # made eligible, made ineligible, or drained

LOCK_PATH = "nomadtui/run"  # a variable in the default namespace


class LockValue(Struct, frozen=True):
    items: dict[str, str]  # empty if there is no such variable
    index: int = 0


class RunSupport(Protocol):
    def catch_up(self) -> None:
        """Bring the cluster's state up to now, and keep it current from here on."""

    def node_changes(self, node_id: str, after_index: int) -> list[NodeChange]:
        """What operators have done to a node, as far as its last ten events tell."""

    def read_lock(self) -> LockValue:
        """Raises `Unsupported` if the servers have no variables, or the token no right to it."""

    def swap_lock(self, old: LockValue, items: dict[str, str]) -> LockValue:
        """Write the items if the variable is still `old`. Returns it as it then is.

        No items delete it.
        """
