"""The rules for volumes that depend on which allocation is placed, or on what else runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job, JobKey, TaskGroup, VolumeRequest
from embedded_agent.model.node import Node
from embedded_agent.model.text import plural
from embedded_agent.model.volumes import ONE_WRITER_ON_A_HOST, StickyClaim
from embedded_agent.scheduler.placement.census import HOST
from embedded_agent.scheduler.placement.filter import Filter
from embedded_agent.scheduler.placement.volumes import source_of, volume_filters
from embedded_agent.scheduler.world import World


def requests_of(allocation: Allocation, job: Job | None) -> Iterable[VolumeRequest]:
    group = job and job.group(allocation.group)
    return group.volumes.values() if group else ()


def written_csi_volumes(allocation: Allocation, job: Job | None) -> dict[str, VolumeRequest]:
    return {
        source_of(request, allocation.index): request
        for request in requests_of(allocation, job)
        if request.type == "csi" and not request.read_only
    }


def sticky_claims(allocation: Allocation, job: Job | None, node: Node) -> Iterator[StickyClaim]:
    """Those that Nomad records when it places this allocation."""
    for request in requests_of(allocation, job):
        if request.sticky and (volume := node.host_volumes.get(request.source)):
            yield StickyClaim(allocation.job, allocation.group, volume.id)


class VolumeClaims:
    """Says what rules a node out for one version of one group, as the world is now."""

    def __init__(self, world: World, job: Job, group: TaskGroup, candidates: Iterable[str]) -> None:
        self._world, self._job, self._group = world, job, group
        self._known = known = world.state.volumes
        self._candidates = candidates
        requests = list(group.volumes.values())
        self._csi = [each for each in requests if each.type == "csi" and known.csi]
        on_host = [each for each in requests if each.type != "csi" and known.dynamic]
        self._single_writer = [each for each in on_host if each.access_mode == ONE_WRITER_ON_A_HOST]
        self._sticky = [each for each in on_host if each.sticky]
        self._per_alloc = [each for each in requests if each.per_alloc]
        self._filters: dict[int, list[Filter]] = {}  # of the per_alloc volumes, by index
        self._mounted: dict[str, list[Allocation]] = {}  # the job's own, by node
        self._made: set[StickyClaim] = set()  # by this run

        self.by_index = bool(self._per_alloc)  # which allocation it is decides where it can go
        self.may_bar = bool(self._per_alloc or self._csi or self._single_writer or self._sticky)
        self.strays_to: frozenset[str] = frozenset()  # nodes that need not honour sticky claims
        # What has happened so far:
        self.could_stray = False
        self.took_over: set[str] = set()  # CSI volumes whose claim another job must release first
        self.begin_evaluation()

    @cached_property
    def contended(self) -> bool:
        """Whether where one allocation lands can rule a node out for another."""
        return bool(self._single_writer or self._sticky) or self._may_reach_a_limit()

    def begin_evaluation(self) -> None:
        """Nomad reads mounts and claims as they are stored, so it does not see its own plan."""
        if not (self._csi or self._sticky):
            return
        world, self._mounted = self._world, defaultdict(list)
        for live in world.census(self._job.key).groups.values():
            for each in live.values():
                self._mounted[each.node_id].append(each)
                if self._sticky and each.id in world.added and each.id not in world.removed:
                    node = world.node(each.node_id)
                    self._made.update(sticky_claims(each, world.job_of(each), node))

    def lacking(self, node: Node, index: int) -> str:
        """What the node lacks for the per_alloc volumes of this index, or nothing."""
        if index not in self._filters:
            namespace = self._job.namespace
            self._filters[index] = [
                each
                for request in self._per_alloc
                for each in volume_filters(
                    request, source_of(request, index), namespace, self._known, self._world.rules
                )
            ]
        return next((each.label for each in self._filters[index] if not each.passes(node)), "")

    def bar(self, node: Node, index: int, successor_of: Allocation | None = None) -> str:
        """What rules the node out, or nothing. `successor_of` is one that makes way for it."""
        if not self.may_bar:
            return ""
        return (
            self.lacking(node, index)
            or self._volume_limit(node, index, successor_of)
            or self._write_claim(index)
            or self._other_writer(node, index, successor_of)
            or self._sticky_claim(node, successor_of)
        )

    # CSI volumes

    def _may_reach_a_limit(self) -> bool:
        if not self._csi:
            return False
        in_all = sum(map(len, (self._known.csi or {}).values()))
        infos = (self._world.node(each).csi_info.values() for each in self._candidates)
        return any(info.max_volumes <= in_all for info in chain.from_iterable(infos))

    def _volume_limit(self, node: Node, index: int, successor_of: Allocation | None) -> str:
        if not (self._csi and self.contended):
            return ""
        plugins = self._plugins_in_use(node, successor_of)
        for request in self._csi:
            volume = self._known.find_csi(self._job.namespace, source_of(request, index))
            info = volume and node.csi_info.get(volume.plugin)
            if volume and info and plugins.count(volume.plugin) >= info.max_volumes:
                return f"the limit of {plural(info.max_volumes, 'volume')} for {volume.plugin}"
        return ""

    def _plugins_in_use(self, node: Node, successor_of: Allocation | None) -> list[str]:
        """A plugin for each volume. Nomad counts the group's own, but never a per_alloc one."""
        world, key = self._world, self._job.key
        counted = [a for a in world.usage[node.id].allocations if a.job != key or not a.live]
        counted += self._mounted.get(node.id, ())
        if successor_of and successor_of.node_id == node.id and successor_of.holds_resources:
            counted.append(successor_of)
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

    def _write_claim(self, index: int) -> str:
        """Only another job's claim is in the way. It is taken to be the running writer's."""
        for request in self._csi:
            source = source_of(request, index)
            volume = self._known.find_csi(self._job.namespace, source)
            if request.read_only or not (volume and volume.write_claimed):
                continue
            if source in self._written_by_the_job:
                continue
            holders = self.other_writers.get(source)
            if not holders and not self.has_written(source):
                return f"a write claim that was never released on the CSI volume {source}"
            for key in holders or ():
                if self.is_written_by(key, source):
                    return f"the write claim of {key.id} on the CSI volume {source}"
            self.took_over.add(source)
        return ""

    @cached_property
    def _written_by_the_job(self) -> set[str]:
        """By allocations that have started, and so have their claims."""
        state = self._world.state
        started = [each for each in state.allocations_of(self._job.key) if each.status == "running"]
        return {source for a in started for source in written_csi_volumes(a, state.job_of(a))}

    def has_written(self, source: str) -> bool:
        own = self._world.state.allocations_of(self._job.key)
        return any(source in written_csi_volumes(a, self._world.job_of(a)) for a in own)

    @cached_property
    def other_writers(self) -> dict[str, set[JobKey]]:
        """By CSI volume, the other jobs that wrote it before the draft."""
        state, found = self._world.state, defaultdict(set)
        for job in chain(state.jobs.values(), state.older_jobs.values()):
            is_neighbour = job.namespace == self._job.namespace and job.key != self._job.key
            if is_neighbour and any(group.volumes for group in job.groups):
                for each in state.allocations_of(job.key):
                    if each.holds_resources:
                        for source in written_csi_volumes(each, self._world.job_of(each)):
                            found[source].add(job.key)
        return found

    def is_written_by(self, key: JobKey, source: str) -> bool:
        """By an allocation that runs now, or that is still stopping."""
        world = self._world
        nodes = {
            each.node_id for each in world.state.allocations_of(key)
        } & world.state.nodes.keys()
        for live in world.census(key).groups.values():
            nodes.update(each.node_id for each in live.values())
        return any(
            each.job == key and source in written_csi_volumes(each, world.job_of(each))
            for node_id in nodes
            for each in world.usage[node_id].allocations
        )

    # Dynamic host volumes

    def _other_writer(self, node: Node, index: int, successor_of: Allocation | None) -> str:
        for request in self._single_writer:
            source = source_of(request, index)
            if not ((own := node.host_volumes.get(source)) and own.id):
                continue
            for each in self._world.usage[node.id].allocations:
                makes_way = successor_of is not None and each.id == successor_of.id
                if not makes_way and source in self._written_host_volumes(each):
                    return f"another writer of the host volume {source}"
        return ""

    def _written_host_volumes(self, allocation: Allocation) -> Iterator[str]:
        """Nomad looks at the job as it is now, whichever version the allocation runs."""
        sees_index = self._world.rules.single_writer_check_knows_per_alloc
        for request in requests_of(allocation, self._world.job(allocation.job)):
            if request.type != "csi" and not request.read_only:
                yield source_of(request, allocation.index) if sees_index else request.source

    def _sticky_claim(self, node: Node, successor_of: Allocation | None) -> str:
        if not self._sticky or node.id in self.strays_to:
            return ""
        unmet = self._unmet_claims(successor_of)
        if not unmet or any(self._node_of(each) == node.id for each in unmet):
            return ""
        homes = [self._world.state.nodes.get(self._node_of(each)) for each in unmet]
        names = sorted({each.name if each else "a node that is gone" for each in homes})
        return f"its sticky volume on {' or '.join(names[:3])}"

    def _unmet_claims(self, successor_of: Allocation | None) -> list[StickyClaim]:
        claims = [*self._stored_claims, *self._made]
        if not self._world.rules.running_allocations_meet_sticky_claims:
            return [each for each in claims if each.group == self._group.name]
        census = self._world.census(self._job.key)

        def is_met(claim: StickyClaim) -> bool:
            node_id, live = self._node_of(claim), census.of(claim.group)
            count = census.tally(HOST, claim.group).counts.get(node_id, 0)
            if successor_of and successor_of.id in live and successor_of.node_id == node_id:
                count -= 1
            return count > 0

        return [each for each in claims if not is_met(each)]

    @cached_property
    def _stored_claims(self) -> list[StickyClaim]:
        key, rules = self._job.key, self._world.rules
        claims = [each for each in self._known.claims if each.job == key]
        if not rules.running_allocations_meet_sticky_claims:
            return claims
        uncollected = {"", *(each.id for each in self._world.state.allocations_of(key))}
        return [
            each
            for each in claims
            if each.alloc_id in uncollected and each.volume_id in self._known.dynamic
        ]

    def _node_of(self, claim: StickyClaim) -> str:
        volume = self._known.dynamic.get(claim.volume_id)
        return volume.node_id if volume else ""

    def draw_strays(self) -> frozenset[str] | None:
        """The nodes that Nomad would take in spite of sticky claims. None if there can be none.

        It crosses a claim off when it meets that node, room or no room. Once all are crossed
        off, every later node in its shuffled list passes.
        """
        if not (self._sticky and self._world.rules.quirks):
            return None
        homes = {self._node_of(each) for each in self._unmet_claims(None)}
        others = [each for each in self._candidates if each not in homes]
        if not (homes and others and homes.issubset(self._candidates)):
            return None
        self.could_stray = True
        random = self._world.rng.random
        last_home = max(random() for _ in homes)
        return frozenset(each for each in others if random() > last_home)
