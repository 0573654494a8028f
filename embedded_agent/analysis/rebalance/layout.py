"""A cluster on which a search moves allocations about. The scheduler judges every landing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from msgspec import structs

from embedded_agent.analysis.node_sets import by_name, domains
from embedded_agent.analysis.rebalance.movable import reasons_to_stay, why_untouchable, work_of
from embedded_agent.analysis.rebalance.preferences import Preferences
from embedded_agent.analysis.rebalance.sizes import Room, Size, Sizes
from embedded_agent.analysis.rebalance.terms import Terms
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import Draft
from embedded_agent.model.state import ClusterState
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.placement.census import HOST
from embedded_agent.scheduler.placement.fit import ResourceRequest
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.simulation import ShouldStop, Stopped
from embedded_agent.scheduler.world import World


@dataclass(eq=False, slots=True)
class Mover:
    """An allocation that may move. It keeps its ID here, though Nomad gives it a new one."""

    origin: Allocation
    group: GroupKey
    size: Size
    bulk: float
    held: Allocation  # where it is, or where it was before it was lifted

    @property
    def home(self) -> str:
        return self.origin.node_id

    @property
    def node_id(self) -> str:
        return self.held.node_id


Arrangement = dict[Mover, Allocation]


class Layout:
    def __init__(
        self, state: ClusterState, terms: Terms, wanted: Draft, should_stop: ShouldStop | None
    ) -> None:
        """`wanted` is what room is being made for. Its jobs stay where they are."""
        self.state, self.terms, self.wanted, self.should_stop = state, terms, wanted, should_stop
        self.world = World(staging.stage(state, wanted))
        self.work = work_of(state)
        self.staying = reasons_to_stay(self.world.stage, self.work, terms)
        nodes = sorted(state.nodes.values(), key=lambda node: (by_name(node), node.id))
        self.nodes = [node.id for node in nodes if not why_untouchable(node, terms)]
        self.open = [each for each in self.nodes if state.nodes[each].accepts_work]

        free = [each for each in self.work if each.id not in self.staying]
        self.sizes = sizes = Sizes([state.usage(each) for each in self.nodes], free)
        self.room: dict[str, Room] = {node.id: sizes.room(state.usage(node.id)) for node in nodes}
        self.movers = {
            each.id: Mover(each, (each.job, each.group), sizes.least(each), sizes.bulk(each), each)
            for each in free
        }
        self.on: dict[str, list[Mover]] = {each: [] for each in self.nodes}
        for mover in self.movers.values():
            self.on[mover.home].append(mover)
        self._lifted: dict[Mover, None] = {}
        self._changed: dict[Mover, None] = {}  # away from home, or back with other ports or cores

        self.domain_of: dict[str, str] = {}  # by node: what is lost together with it
        if terms.survive:
            for name, members in domains(state, terms.by).items():
                self.domain_of |= {node.id: name for node in members}
        self._placers: dict[GroupKey, Placer] = {}
        self._preferences: dict[GroupKey, Preferences] = {}

    def usage(self, node_id: str) -> Usage:
        return self.world.usage[node_id]

    def placer(self, allocation: Allocation) -> Placer:
        key = allocation.job, allocation.group
        if key not in self._placers:
            job = self.state.jobs[allocation.job]
            group = job.group(allocation.group)
            assert group
            self._placers[key] = Placer(self.world, job, group)
        return self._placers[key]

    def preferences(self, mover: Mover) -> Preferences:
        if mover.group not in self._preferences:
            self._preferences[mover.group] = Preferences(self.placer(mover.origin), self.domain_of)
        return self._preferences[mover.group]

    def siblings(self, mover: Mover) -> Mapping[str | None, int]:
        """How many allocations of the mover's group run on each node."""
        return self.world.census(mover.origin.job).tally(HOST, mover.origin.group).counts

    def worth_asking(self, mover: Mover, node_ids: Iterable[str]) -> Iterator[str]:
        """The nodes, of those given, that suit the mover and whose room adds up."""
        room, size, all_fit = self.room, mover.size, self.sizes.all_fit
        suited = self.placer(mover.origin).candidates.ids
        return (n for n in node_ids if (room[n] - size) & all_fit == all_fit and n in suited)

    def fits(self, mover: Mover, node_id: str) -> bool:
        """The scheduler's word, for one that is lifted."""
        return self.placer(mover.origin).would_take(node_id, mover.held)

    def is_welcome(self, mover: Mover, node_id: str) -> bool:
        """Whether it fits there, and none of its preferences suffers."""
        if not self.fits(mover, node_id):
            return False
        lifted = [e.node_id for e in self._lifted if e.group == mover.group and e is not mover]
        return self.preferences(mover).allow(mover.node_id, node_id, lifted)

    def lift(self, mover: Mover) -> None:
        if self.should_stop and self.should_stop():
            raise Stopped
        self.release(mover.held)
        self.on[mover.node_id].remove(mover)
        self._lifted[mover] = None

    def put(self, mover: Mover, node_id: str) -> None:
        """Put the mover on a node where it `fits`."""
        demand = self.placer(mover.origin).demand
        self._set_down(mover, granted(mover.origin, demand, self.usage(node_id)))

    def put_back(self, mover: Mover) -> None:
        self._set_down(mover, mover.held)

    def move(self, mover: Mover, node_id: str, gladly: bool = False) -> bool:
        """False if it does not fit, or if `gladly` and it is not welcome."""
        if not any(self.worth_asking(mover, [node_id])):
            return False
        self.lift(mover)
        if not (self.is_welcome if gladly else self.fits)(mover, node_id):
            self.put_back(mover)
            return False
        self.put(mover, node_id)
        return True

    def hold(self, allocation: Allocation) -> None:
        self.world.hold(allocation)
        self.room[allocation.node_id] -= self.sizes.held(allocation)

    def release(self, allocation: Allocation) -> None:
        self.world.release(allocation)
        self.room[allocation.node_id] += self.sizes.held(allocation)

    def count_moved(self) -> int:
        return sum([mover.node_id != mover.home for mover in self._changed])

    def arrangement(self) -> Arrangement:
        return {mover: mover.held for mover in self._changed}

    def restore(self, earlier: Mapping[Mover, Allocation]) -> None:
        """Put these back exactly as they were."""
        changed = [m for m, was in earlier.items() if m in self._lifted or m.held is not was]
        for mover in changed:
            if mover not in self._lifted:
                self.lift(mover)
        for mover in changed:
            self._set_down(mover, earlier[mover])

    def arrange(self, arrangement: Mapping[Mover, Allocation]) -> None:
        """Restore these, and send all the others home."""
        self.restore({**{mover: mover.origin for mover in self._changed}, **arrangement})

    def outcome(self) -> ClusterState:
        """The state as things now stand.

        Its allocations are in the order of their names. A simulated run draws by that order, and
        must go the same way when the moves have really been made.
        """
        now = [self.movers[a.id].held if a.id in self.movers else a for a in self.work]
        return self.state.derive(without_allocations=self.work, allocations=now)

    def _set_down(self, mover: Mover, allocation: Allocation) -> None:
        del self._lifted[mover]
        mover.held = allocation
        self.hold(allocation)
        self.on[mover.node_id].append(mover)
        if allocation is mover.origin:
            self._changed.pop(mover, None)
        else:
            self._changed[mover] = None


def granted(like: Allocation, demand: ResourceRequest, usage: Usage) -> Allocation:
    """The allocation as the scheduler would make it on a node that has room for it."""
    grant = demand.grant(usage)
    return structs.replace(
        like,
        node_id=usage.node.id,
        cpu_mhz=grant.cpu_mhz,
        memory_mb=demand.memory_mb,
        disk_mb=demand.disk_mb,
        cores=grant.cores,
        ports=grant.ports,
        devices=grant.devices,
        mbits=grant.mbits,
    )
