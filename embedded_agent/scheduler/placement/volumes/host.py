"""Dynamic host volumes: the single writer, and sticky claims."""

from collections.abc import Sequence

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.volumes import StickyClaim
from embedded_agent.scheduler.placement.census import HOST
from embedded_agent.scheduler.placement.volumes.mounts import requests_of, source_of, sticky_claims
from embedded_agent.scheduler.world import World


def other_writer(world: World, node: Node, source: str, predecessor: Allocation | None) -> str:
    """What keeps a `single-node-single-writer` request off the node, or nothing."""
    volume = node.host_volumes.get(source)
    if not (volume and volume.id):
        return ""
    knows_index = world.rules.single_writer_check_knows_per_alloc
    for each in world.usage[node.id].allocations:
        if predecessor and each.id == predecessor.id:
            continue
        # Nomad looks at the job as it is now, whichever version the allocation runs.
        for request in requests_of(each, world.job(each.job)):
            theirs = source_of(request, each.index) if knows_index else request.source
            if theirs == source and request.type != "csi" and not request.read_only:
                return f"another writer of the host volume {source}"
    return ""


class StickyClaims:
    """While a claim is unmet, a group's allocations can go only to the nodes of such claims."""

    def __init__(self, world: World, job: JobKey, group: str, candidates: Sequence[str]) -> None:
        self._world, self._job, self._group, self._candidates = world, job, group, candidates
        self._volumes = world.state.volumes.dynamic
        self._can_be_met = world.rules.running_allocations_meet_sticky_claims
        self._claims = {each for each in world.state.volumes.claims if each.job == job}
        if self._can_be_met:  # in those versions they can lapse, too
            uncollected = {"", *(each.id for each in world.state.allocations_of(job))}
            self._claims = {
                each
                for each in self._claims
                if each.alloc_id in uncollected and each.volume_id in self._volumes
            }
        self.strays_to: frozenset[str] = frozenset()  # nodes that pass in spite of the claims
        self.could_stray = False  # at some placement so far
        self.begin_evaluation()

    def begin_evaluation(self) -> None:
        """Earlier evaluations have stored claims for what they placed."""
        world = self._world
        for live in world.census(self._job).groups.values():
            for each in live.values():
                if each.id in world.added and each.id not in world.removed:
                    node = world.node(each.node_id)
                    self._claims.update(sticky_claims(each, world.job_of(each), node))

    def bar(self, node: Node, predecessor: Allocation | None) -> str:
        homes = self._homes(predecessor)
        if not homes or node.id in homes or node.id in self.strays_to:
            return ""
        nodes = map(self._world.state.nodes.get, homes)
        names = sorted({each.name if each else "a node that is gone" for each in nodes})
        return f"its sticky volume on {' or '.join(names[:3])}"

    def draw_strays(self) -> frozenset[str] | None:
        """The nodes that Nomad would take in spite of the claims. None if there can be none.

        It crosses a claim off when it meets that node, room or no room. Once all are crossed
        off, every later node in its shuffled list passes.
        """
        homes = self._homes(None)
        others = [each for each in self._candidates if each not in homes]
        if not (self._world.rules.quirks and homes and others and homes.issubset(self._candidates)):
            return None
        self.could_stray = True
        random = self._world.rng.random
        last_home = max(random() for _ in homes)
        return frozenset(each for each in others if random() > last_home)

    def _homes(self, predecessor: Allocation | None) -> set[str]:
        """The nodes of the unmet claims."""
        if self._can_be_met:
            unmet = [each for each in self._claims if not self._is_met(each, predecessor)]
        else:
            unmet = [each for each in self._claims if each.group == self._group]
        return set(map(self._node_of, unmet))

    def _is_met(self, claim: StickyClaim, predecessor: Allocation | None) -> bool:
        node_id, census = self._node_of(claim), self._world.census(self._job)
        count = census.tally(HOST, claim.group).counts.get(node_id, 0)
        if (
            predecessor
            and predecessor.node_id == node_id
            and predecessor.id in census.of(claim.group)
        ):
            count -= 1
        return count > 0

    def _node_of(self, claim: StickyClaim) -> str:
        volume = self._volumes.get(claim.volume_id)
        return volume.node_id if volume else ""
