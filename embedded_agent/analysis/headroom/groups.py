"""How many more allocations of a group fit beside those that run, with nothing evicted."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import count
from typing import NamedTuple

from msgspec import Struct, structs

from embedded_agent.analysis.headroom.free_capacity import Capacity, capacity
from embedded_agent.analysis.headroom.slots import Slots
from embedded_agent.analysis.node_sets import by_name
from embedded_agent.analysis.what_if import supposing
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice, texts
from embedded_agent.model.state import ClusterState
from embedded_agent.model.volumes import ONE_WRITER_ON_A_HOST, SINGLE_WRITER_MODES
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.placement.dimensions import RESOURCES
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.simulation import Run, ShouldStop
from embedded_agent.scheduler.verdict.caveats import doubts
from embedded_agent.scheduler.verdict.obstacles import why_no_candidates
from embedded_agent.scheduler.world import World

NODES, VOLUMES = "nodes", "volumes"  # what can run out, besides a dimension or a distinct_ rule
RESERVATION = "reservation"  # an allocation holds what the node now reserves
_RANKS: dict[str, int] = {name: rank for rank, name in enumerate(RESOURCES)}
_CROSSING = "with several distinct_property rules, the count depends on Nomad's choices"


class Room(NamedTuple):
    node: Node
    more: int
    limit: str  # what runs out there


class Headroom(Struct, frozen=True):
    job: JobKey
    group: str
    running: int
    more: int
    limit: str  # what runs out on the most nodes
    rooms: tuple[Room, ...]  # of every node that suits the group, the roomiest first
    note: str = ""  # why no node suits it
    doubts: tuple[Notice, ...] = ()  # what is not modelled, and could make it fewer

    @property
    def limits(self) -> list[tuple[str, int]]:
        """On how many nodes each thing runs out, the commonest first."""
        counts = Counter([room.limit for room in self.rooms])
        return sorted(counts.items(), key=lambda pair: (-pair[1], _RANKS.get(pair[0], -1)))


class Survey(NamedTuple):
    groups: list[Headroom]
    capacity: list[Capacity]
    notices: tuple[Notice, ...]

    @property
    def warnings(self) -> tuple[str, ...]:
        return texts(self.notices)


def survey(
    state: ClusterState,
    draft: Draft,
    asked: Sequence[RunJob],
    should_stop: ShouldStop | None = None,
) -> Survey:
    """Of some of the draft's jobs and of the cluster, once the rest of the draft has been done."""
    state.require_nodes()
    rest = supposing(state, reduce(Draft.unstage, asked, draft), should_stop)
    groups = [group for each in asked for group in headroom(rest.state, each.job)]
    notices = dict.fromkeys((*rest.notices, *(each for group in groups for each in group.doubts)))
    return Survey(groups, capacity(rest.state), tuple(notices))


def headroom(state: ClusterState, job: Job) -> list[Headroom]:
    """Each group is counted as if it alone grew. The job's own counts play no part."""
    stage = staging.stage(state, Draft((RunJob(job),)))  # refuses what Nomad would refuse
    world = World(stage)
    world.end_wave()  # what has been told to stop gives its room back
    doubts = _doubts(world, job)
    return [_of_group(Placer(world, job, group), doubts) for group in job.groups]


def _of_group(placer: Placer, doubts: tuple[Notice, ...]) -> Headroom:
    world, job, name = placer.world, placer.job, placer.group.name
    running = world.census(job.key).of(name).values()
    slots = Slots(placer.demand, world.rules)
    usages = map(world.usage.__getitem__, placer.candidates.ordered)
    rooms = [
        Room(
            usage.node,
            *((0, RESERVATION) if placer.has_reservation_conflict(usage) else slots.on(usage)),
        )
        for usage in usages
    ]
    if job.on_every_node:
        served = {each.node_id for each in running}
        rooms = [_at_most(room, room.node.id not in served, NODES) for room in rooms]
    if placer.group.volumes:
        rooms = _with_volumes(placer, rooms, {each.index for each in running})
    rooms = _within_limits(placer, rooms)
    rooms.sort(key=lambda room: (-room.more, by_name(room.node)))
    if placer.limits_by_property > 1:
        text = f"{job.id}.{name}: {_CROSSING}."
        doubts = (*doubts, Notice("crossing-limits", text, job.key, name, decides=True))
    note = "" if rooms else why_no_candidates(placer)
    more = sum([room.more for room in rooms])
    found = Headroom(job.key, name, len(running), more, NODES, tuple(rooms), note, doubts)
    return structs.replace(found, limit=found.limits[0][0]) if rooms else found


def _at_most(room: Room, most: int, limit: str) -> Room:
    """Caps a node's room by a rule. In a tie the rule is named, as no resizing would lift it."""
    return Room(room.node, int(most), limit) if most <= room.more else room


def _within_limits(placer: Placer, rooms: list[Room]) -> list[Room]:
    if not placer.limits:
        return rooms
    used = [Counter(limit.tally.counts) for limit in placer.limits]
    found = []
    for room in rooms:
        values = [limit.tally.value_of(room.node) for limit in placer.limits]
        for limit, counts, value in zip(placer.limits, used, values, strict=True):
            left = max(0, limit.most - counts[value]) if limit.allows(room.node) else 0
            room = _at_most(room, left, limit.label.partition(" ")[0])
        for counts, value in zip(used, values, strict=True):
            counts[value] += room.more
        found.append(room)
    return found


def _with_volumes(placer: Placer, rooms: list[Room], taken: set[int]) -> list[Room]:
    """`taken` are the indexes of the allocations that run."""
    shared = [each for each in placer.group.volumes.values() if not each.per_alloc]
    modes = {each.access_mode for each in shared if not each.read_only}
    if ONE_WRITER_ON_A_HOST in modes and placer.volumes.contended:
        rooms = [_at_most(room, 1, VOLUMES) for room in rooms]
    has_one_user = any(
        each.access_mode.startswith("single-node")
        or (each.access_mode in SINGLE_WRITER_MODES and not each.read_only)
        for each in shared
        if each.type == "csi"
    )
    if has_one_user and not placer.job.on_every_node:  # Nomad refuses a count above 1
        return _index_by_index(placer, rooms, [] if taken else [0])
    if placer.volumes.by_index:
        return _index_by_index(placer, rooms, (each for each in count() if each not in taken))
    return [
        _at_most(room, 0, VOLUMES) if placer.volumes.bar(room.node, 0) else room for room in rooms
    ]


def _index_by_index(placer: Placer, rooms: list[Room], indexes: Iterable[int]) -> list[Room]:
    """The first new allocation that finds no node with its volumes ends it."""
    left = {room.node.id: room for room in rooms if room.more}
    landed: Counter[str] = Counter()
    for index in indexes:
        able = (room for room in left.values() if not placer.volumes.bar(room.node, index))
        if not (home := next(able, None)):
            break
        landed[home.node.id] += 1
        if landed[home.node.id] == home.more:
            del left[home.node.id]
    return [
        Room(room.node, landed[room.node.id], VOLUMES) if landed[room.node.id] < room.more else room
        for room in rooms
    ]


def _doubts(world: World, job: Job) -> tuple[Notice, ...]:
    """The deciding warnings of a plan that adds one allocation to each group."""
    state, census = world.state, world.census(job.key)
    groups = [structs.replace(each, count=len(census.of(each.name)) + 1) for each in job.groups]
    version = state.jobs.get(job.key, job).version
    grown = structs.replace(
        job, type="service", groups=tuple(groups), version=version, stopped=False
    )
    calm = replace(state, rules=structs.replace(state.rules, preempting=()), deployments={})
    stage = replace(world.stage, state=calm, jobs={job.key: grown})
    return tuple(doubts(Run(stage, 0)))
