"""The inventory of a cluster with no server, as far as its state tells it."""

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
from console.clusters.protocol import Unsupported
from embedded_agent.jobspec.scaling import scaling_range
from embedded_agent.model.rules import Pool
from embedded_agent.model.scheduler_settings import SchedulerSettings
from embedded_agent.model.state import ClusterState
from embedded_agent.model.variables import VariableKey


class LocalInventory:
    def __init__(self, title: str, state: Callable[[], ClusterState]) -> None:
        self._title, self._state = title, state

    def variables(self, namespace: str) -> list[VariableStub]:
        raise self._lacks("variables")

    def variable(self, key: VariableKey) -> Variable:
        raise self._lacks("variables")

    def csi_volumes(self, namespace: str) -> list[Volume]:
        return [
            Volume(
                "csi",
                name,
                name,
                "ready" if volume.schedulable else "unschedulable",
                own,
                volume.plugin,
            )
            for own, volumes in (self._state().volumes.csi or {}).items()
            if namespace in ("*", own)
            for name, volume in volumes.items()
        ]

    def csi_claims(self, volume: Volume) -> list[Claim]:
        raise self._lacks("claims on CSI volumes")

    def dynamic_host_volumes(self, namespace: str) -> list[Volume]:
        """The nodes name theirs, and the views list those."""
        return []

    def servers(self) -> list[Server]:
        raise self._lacks("servers")

    def pools(self) -> list[NodePool]:
        state = self._state()
        known = {node.pool: Pool() for node in state.nodes.values()} | state.rules.pools
        return [NodePool(name, overrides=own) for name, own in known.items()]

    def namespaces(self) -> list[Namespace]:
        state = self._state()
        names = {"default", *state.rules.admission.namespaces, *(k.namespace for k in state.jobs)}
        return list(map(Namespace, sorted(names)))

    def scaling_policies(self, namespace: str) -> list[ScalingPolicy]:
        return [
            ScalingPolicy(key, group.name, *limits)
            for key, job in self._state().jobs.items()
            if namespace in ("*", key.namespace)
            for group in job.groups
            if (limits := scaling_range(job, group.name))
        ]

    def scaling_events(self, policy: ScalingPolicy) -> list[ScalingEvent]:
        raise self._lacks("scaling events")

    def scheduler(self) -> SchedulerConfiguration:
        return SchedulerConfiguration(SchedulerSettings.of(self._state().rules), 0)

    def _lacks(self, things: str) -> Unsupported:
        return Unsupported(f"{self._title} has no {things}; this needs a Nomad cluster")
