"""A node's limit of CSI volumes, and the write claim on each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import JobKey, VolumeRequest
from embedded_agent.model.node import Node
from embedded_agent.model.text import plural
from embedded_agent.scheduler.placement.volumes.mounts import (
    requests_of,
    source_of,
    written_csi_volumes,
)
from embedded_agent.scheduler.world import World


class CsiClaims:
    def __init__(
        self, world: World, job: JobKey, requests: list[VolumeRequest], candidates: Sequence[str]
    ) -> None:
        self._world, self._job, self._known = world, job, world.state.volumes
        self._requests, self._candidates = requests, candidates
        self.took_over: set[str] = set()  # volumes whose write claim has to be released first
        self.begin_evaluation()

    def begin_evaluation(self) -> None:
        """Nomad counts the volumes of stored allocations, so it does not see its own plan."""
        self._stored: dict[str, list[Allocation]] = defaultdict(list)  # the job's own, by node
        for live in self._world.census(self._job).groups.values():
            for each in live.values():
                self._stored[each.node_id].append(each)

    @cached_property
    def may_reach_a_limit(self) -> bool:
        in_all = sum(map(len, (self._known.csi or {}).values()))
        infos = (self._world.node(each).csi_info.values() for each in self._candidates)
        return any(info.max_volumes <= in_all for info in chain.from_iterable(infos))

    def limit(self, node: Node, index: int, predecessor: Allocation | None) -> str:
        if not self.may_reach_a_limit:
            return ""
        plugins = self._plugins_in_use(node, predecessor)
        for request in self._requests:
            volume = self._known.find_csi(self._job.namespace, source_of(request, index))
            info = volume and node.csi_info.get(volume.plugin)
            if volume and info and plugins.count(volume.plugin) >= info.max_volumes:
                return f"the limit of {plural(info.max_volumes, 'volume')} for {volume.plugin}"
        return ""

    def _plugins_in_use(self, node: Node, predecessor: Allocation | None) -> list[str]:
        """A plugin for each volume. Nomad counts the group's own, but never a per_alloc one."""
        world = self._world
        counted = [a for a in world.usage[node.id].allocations if a.job != self._job or not a.live]
        counted += self._stored.get(node.id, ())
        if predecessor and predecessor.node_id == node.id and predecessor.holds_resources:
            counted.append(predecessor)
        for each in world.state.allocations_on(node.id):
            if each.desired == "run" and not each.holds_resources:  # ended, and never told to stop
                counted.append(each)
        names = {
            (each.job.namespace, request.source)
            for each in counted
            for request in requests_of(each, world.job_of(each))
            if request.type == "csi"
        }
        return [volume.plugin for name in names if (volume := self._known.find_csi(*name))]

    def write_claim(self, index: int) -> str:
        """The write claim that is in the way, in words, or nothing.

        Only another job's claim is in the way. It is taken to be the running writer's.
        """
        for request in self._requests:
            source = source_of(request, index)
            volume = self._known.find_csi(self._job.namespace, source)
            if request.read_only or not (volume and volume.write_claimed):
                continue
            if source in self._claimed_by_the_job:
                continue
            holders = sorted(self.other_writers.get(source, ()))
            if not holders and source not in self.ever_written:
                return f"a write claim that was never released on the CSI volume {source}"
            for key in holders:
                if self.is_written_by(key, source):
                    return f"the write claim of {key.id} on the CSI volume {source}"
            self.took_over.add(source)
        return ""

    @cached_property
    def _claimed_by_the_job(self) -> set[str]:
        """An allocation cannot have started without its claims."""
        own = self._world.state.allocations_of(self._job)
        return self._written_by(each for each in own if each.status == "running")

    @cached_property
    def ever_written(self) -> set[str]:
        """The volumes written by the job's allocations from before the draft, ended ones too."""
        return self._written_by(self._world.state.allocations_of(self._job))

    @cached_property
    def other_writers(self) -> dict[str, set[JobKey]]:
        """By volume, the other jobs that wrote it before the draft."""
        state, found = self._world.state, defaultdict(set)
        holders = [
            each
            for key in state.jobs
            if key.namespace == self._job.namespace and key != self._job
            for each in state.allocations_of(key)
            if each.holds_resources
        ]
        state.require_specs(each.job for each in holders)
        for each in holders:
            for source in written_csi_volumes(each, self._world.job_of(each)):
                found[source].add(each.job)
        return found

    def is_written_by(self, key: JobKey, source: str) -> bool:
        """Whether an allocation of that job writes the volume now, or is still stopping."""
        world = self._world
        nodes = {a.node_id for a in world.state.allocations_of(key)} & world.state.nodes.keys()
        for live in world.census(key).groups.values():
            nodes.update(each.node_id for each in live.values())
        there = chain.from_iterable(world.usage[node_id].allocations for node_id in nodes)
        return source in self._written_by(each for each in there if each.job == key)

    def _written_by(self, allocations: Iterable[Allocation]) -> set[str]:
        job_of = self._world.job_of
        return {source for a in allocations for source in written_csi_volumes(a, job_of(a))}
