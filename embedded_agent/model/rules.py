"""Which scheduler is being predicted: its version, its edition and its settings."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from embedded_agent.model.admission import Admission
from embedded_agent.model.job import JobType, Lifecycle
from embedded_agent.model.release import Edition as Edition
from embedded_agent.model.release import Release
from embedded_agent.model.topology import Topology

Algorithm = Literal["binpack", "spread"]


class TaskUse(NamedTuple):
    """How much of one resource a task takes, and when."""

    amount: int
    lifecycle: Lifecycle
    pinned: bool = False  # the MHz of whole cores


class Pool(Struct, frozen=True, omit_defaults=True):
    """A node pool's overrides of the cluster's settings."""

    algorithm: Algorithm | None = None
    oversubscription: bool | None = None


class Rules(Release, frozen=True):
    """A release of Nomad, which names its behaviours, and one cluster's settings."""

    algorithm: Algorithm = "binpack"
    preempting: tuple[JobType, ...] = ("system",)
    oversubscription: bool = False
    pools: dict[str, Pool] = {}  # every pool that exists; empty if that is unknown
    without_quota: tuple[str, ...] = ()  # Enterprise namespaces that are known to have none
    node_limit: int = 100  # how many nodes are compared for an affinity or a spread, at the least
    admission: Admission = Admission()

    def since(self, *version: int) -> bool:
        """For scripts. It knows nothing of backports, so our own code asks `Release` by name."""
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
        if self.subtracts_reserved_cpu_twice:
            return topology.usable_mhz - topology.withheld_mhz
        return topology.total_mhz - topology.withheld_mhz  # so disabled cores' MHz are lent out

    def peak(self, uses: Iterable[TaskUse]) -> int:
        """What a group's tasks hold between them, given that not all of them run at once."""
        pinned = prestart = main = poststop = 0
        for amount, lifecycle, is_pinned in uses:
            if is_pinned and self.adds_up_cores_of_every_lifecycle:
                pinned += amount
            elif lifecycle.hook == "prestart":
                prestart += amount
                if lifecycle.sidecar:
                    main += amount
                if lifecycle.sidecar and self.prestart_sidecars_overlap_poststop:
                    poststop += amount
            elif lifecycle.hook == "poststop":
                poststop += amount
            elif lifecycle.hook != "poststart" or self.counts_poststart_tasks:
                main += amount
        return pinned + max(prestart, main, poststop)


EMBEDDED_RULES = Rules(
    edition="embedded",
    preempting=("service", "batch", "system", "sysbatch"),
    oversubscription=True,
)
