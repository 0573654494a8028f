"""`Inventory` over Nomad's HTTP API."""

from collections.abc import Callable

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
from console.clusters.nomad.api import Api
from console.clusters.nomad.inventory import scaling, scheduler, servers, variables, volumes
from console.clusters.nomad.inventory.rights import READ_POOLS, USE_A_NAMESPACE, unless_hidden
from console.clusters.nomad.survey import NamespaceRecord, PoolRecord
from console.clusters.protocol import Unsupported
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.release import Release
from embedded_agent.model.variables import VariableKey


class NomadInventory:
    def __init__(self, api: Api, release: Callable[[], Release]) -> None:
        self._api, self._release = api, release
        self._policies = scaling.Policies(api)

    def variables(self, namespace: str) -> list[VariableStub]:
        if not self._release().has_variables:
            raise Unsupported("these servers are too old to have variables, which came in 1.4")
        return variables.list_variables(self._api, namespace)

    def variable(self, key: VariableKey) -> Variable:
        if found := variables.read_variable(self._api, key):
            return found
        raise NomadtuiError(f"there is no variable {key}")

    def csi_volumes(self, namespace: str) -> list[Volume]:
        return volumes.list_csi_volumes(self._api, namespace)

    def csi_claims(self, volume: Volume) -> list[Claim]:
        return volumes.read_csi_claims(self._api, volume)

    def dynamic_host_volumes(self, namespace: str) -> list[Volume]:
        if not self._release().has_dynamic_host_volumes:
            return []
        return volumes.list_host_volumes(self._api, namespace)

    def servers(self) -> list[Server]:
        return servers.list_servers(self._api)

    def pools(self) -> list[NodePool]:
        if not self._release().has_node_pools:
            raise Unsupported("these servers are too old to have node pools, which came in 1.6")
        listed = self._api.get_list("/v1/node/pools", PoolRecord, needs=READ_POOLS.words)
        return [
            NodePool(each.name, each.description, each.meta or {}, each.model())
            for each in unless_hidden(self._api, READ_POOLS, listed)
        ]

    def namespaces(self) -> list[Namespace]:
        listed = self._api.get_list("/v1/namespaces", NamespaceRecord, needs=USE_A_NAMESPACE.words)
        return [
            Namespace(each.name, each.description, each.meta or {}, each.quota)
            for each in unless_hidden(self._api, USE_A_NAMESPACE, listed)
        ]

    def scaling_policies(self, namespace: str) -> list[ScalingPolicy]:
        return self._policies.listed(namespace)

    def scaling_events(self, policy: ScalingPolicy) -> list[ScalingEvent]:
        return scaling.read_events(self._api, policy)

    def scheduler(self) -> SchedulerConfiguration:
        return scheduler.read_configuration(self._api)
