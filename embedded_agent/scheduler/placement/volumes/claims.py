"""The rules for volumes that depend on which allocation is placed, or on what else runs."""

from collections.abc import Sequence

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.volumes import ONE_WRITER_ON_A_HOST
from embedded_agent.scheduler.placement.filter import Filter
from embedded_agent.scheduler.placement.volumes.csi import CsiClaims
from embedded_agent.scheduler.placement.volumes.filters import volume_filters
from embedded_agent.scheduler.placement.volumes.host import StickyClaims, other_writer
from embedded_agent.scheduler.placement.volumes.mounts import source_of
from embedded_agent.scheduler.world import World


class VolumeClaims:
    """Says what rules a node out for one version of one group, as the world is now."""

    def __init__(self, world: World, job: Job, group: TaskGroup, candidates: Sequence[str]) -> None:
        self._world, self._namespace = world, job.namespace
        known, requests = world.state.volumes, group.volumes.values()
        csi = [each for each in requests if each.type == "csi" and known.csi]
        on_host = [each for each in requests if each.type != "csi" and known.dynamic]
        self.csi = CsiClaims(world, job.key, csi, candidates) if csi else None
        is_sticky = any(each.sticky for each in on_host)
        self.sticky = StickyClaims(world, job.key, group.name, candidates) if is_sticky else None
        self._single_writer = [each for each in on_host if each.access_mode == ONE_WRITER_ON_A_HOST]
        self._per_alloc = [each for each in requests if each.per_alloc]
        self._filters: dict[int, list[Filter]] = {}  # of the per_alloc volumes, by index
        self.by_index = bool(self._per_alloc)  # which allocation it is decides where it can go
        self.may_bar = bool(self.by_index or self.csi or self.sticky or self._single_writer)

    @property
    def contended(self) -> bool:
        """Whether where one allocation lands can rule a node out for another."""
        return bool(self._single_writer or self.sticky or (self.csi and self.csi.may_reach_a_limit))

    def begin_evaluation(self) -> None:
        if self.csi:
            self.csi.begin_evaluation()
        if self.sticky:
            self.sticky.begin_evaluation()

    def lacking(self, node: Node, index: int) -> str:
        """What the node lacks for the per_alloc volumes of this index, or nothing."""
        if index not in self._filters:
            known, rules = self._world.state.volumes, self._world.rules
            self._filters[index] = []
            for request in self._per_alloc:
                source = source_of(request, index)
                self._filters[index] += volume_filters(
                    request, source, self._namespace, known, rules
                )
        return next((each.label for each in self._filters[index] if not each.passes(node)), "")

    def bar(self, node: Node, index: int, predecessor: Allocation | None = None) -> str:
        """What rules the node out, or nothing. The `predecessor` makes way for it."""
        if not self.may_bar:
            return ""
        found = self.lacking(node, index)
        if self.csi:
            found = found or self.csi.limit(node, index, predecessor) or self.csi.write_claim(index)
        for request in self._single_writer:
            found = found or other_writer(self._world, node, source_of(request, index), predecessor)
        if self.sticky:
            found = found or self.sticky.bar(node, predecessor)
        return found
