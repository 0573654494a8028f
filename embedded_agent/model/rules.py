"""Which scheduler is being predicted: its version, its edition and its settings."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from embedded_agent.model.job import JobType, Lifecycle
from embedded_agent.model.topology import Topology

Algorithm = Literal["binpack", "spread"]
Edition = Literal["community", "enterprise", "embedded"]


class TaskUse(NamedTuple):
    """How much of one resource a task takes, and when."""

    amount: int
    lifecycle: Lifecycle
    pinned: bool = False  # the MHz of whole cores


class Pool(Struct, frozen=True, omit_defaults=True):
    """A node pool's overrides of the cluster's settings."""

    algorithm: Algorithm | None = None
    oversubscription: bool | None = None


class Rules(Struct, frozen=True):
    version: tuple[int, int, int] = (1, 11, 3)
    edition: Edition = "community"
    algorithm: Algorithm = "binpack"
    preempting: tuple[JobType, ...] = ("system",)
    oversubscription: bool = False
    pools: dict[str, Pool] = {}  # every pool that exists; empty if that is unknown
    without_quota: tuple[str, ...] = ()  # Enterprise namespaces that are known to have none

    @property
    def quirks(self) -> bool:
        """Real Nomads have them. The embedded cluster and the demo do as an operator would hope."""
        return self.edition != "embedded"

    def since(self, *version: int) -> bool:
        return self.version >= version

    def algorithm_in(self, pool: str) -> Algorithm:
        return self.pools.get(pool, Pool()).algorithm or self.algorithm

    def oversubscription_in(self, pool: str) -> bool:
        own = self.pools.get(pool, Pool()).oversubscription
        return self.oversubscription if own is None else own

    def capacity_mhz(self, topology: Topology) -> int:
        """What the scheduler may book on a node."""
        if not self.quirks:
            disabled = topology.mhz_of(~topology.usable)
            share = 1 - disabled / (topology.mhz_of(-1) or 1)
            return max(0, round(topology.total_mhz * share) - topology.withheld_mhz)
        if self.since(1, 7) and not self.since(1, 8, 2):
            return topology.usable_mhz - topology.withheld_mhz  # so reserved.cpu goes twice
        return topology.total_mhz - topology.withheld_mhz  # so disabled cores' MHz are lent out

    def peak(self, uses: Iterable[TaskUse]) -> int:
        """What a group's tasks hold between them, given that not all of them run at once."""
        pinned = prestart = main = poststop = 0
        for amount, lifecycle, is_pinned in uses:
            if is_pinned and self.since(1, 9, 4):
                pinned += amount
            elif lifecycle.hook == "prestart":
                prestart += amount
                main += amount if lifecycle.sidecar else 0
                poststop += amount if lifecycle.sidecar and not self.since(1, 9, 2) else 0
            elif lifecycle.hook == "poststop":
                poststop += amount
            elif lifecycle.hook != "poststart" or self.since(1, 9, 2):
                main += amount
        return pinned + max(prestart, main, poststop)


EMBEDDED_RULES = Rules(
    edition="embedded",
    preempting=("service", "batch", "system", "sysbatch"),
    oversubscription=True,
)
