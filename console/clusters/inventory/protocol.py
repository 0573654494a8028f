"""What can be listed of a cluster beyond its `ClusterState`.

Every method blocks. A `namespace` may be `*`. Where the cluster has no such thing, or the token may
see none, a method raises `Unsupported` and says which.
"""

from typing import Protocol

from console.clusters.inventory.records import (
    Claim,
    Namespace,
    NodePool,
    ScalingEvent,
    ScalingPolicy,
    SchedulerConfiguration,
    Server,
    Variable,
    VariableStub,
    Volume,
)
from embedded_agent.model.variables import VariableKey


class Inventory(Protocol):
    def variables(self, namespace: str) -> list[VariableStub]: ...

    def variable(self, key: VariableKey) -> Variable: ...

    def csi_volumes(self, namespace: str) -> list[Volume]: ...

    def csi_claims(self, volume: Volume) -> list[Claim]: ...

    def dynamic_host_volumes(self, namespace: str) -> list[Volume]: ...

    def servers(self) -> list[Server]:
        """The servers of every region."""

    def pools(self) -> list[NodePool]: ...

    def namespaces(self) -> list[Namespace]: ...

    def scaling_policies(self, namespace: str) -> list[ScalingPolicy]: ...

    def scaling_events(self, policy: ScalingPolicy) -> list[ScalingEvent]:
        """The latest first."""

    def scheduler(self) -> SchedulerConfiguration: ...
