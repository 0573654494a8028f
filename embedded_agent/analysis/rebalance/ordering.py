"""Putting moves in an order in which each fits when it is made."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from embedded_agent.analysis.rebalance.layout import Layout, Mover
from embedded_agent.analysis.trials import GroupKey

Purpose = Literal["constraint", "spread", "load", "empty", "room", "way", "detour"]

_MOST_DETOURS = 2  # of one allocation


class Hop(NamedTuple):
    alloc_id: str
    node_id: str
    purpose: Purpose


def netted(layout: Layout, hops: Iterable[Hop]) -> dict[Mover, Hop]:
    """One hop for each allocation, straight to where it ends."""
    found: dict[Mover, Hop] = {}
    for hop in hops:
        mover = layout.movers[hop.alloc_id]
        if mover in found and found[mover].purpose != "detour":
            hop = hop._replace(purpose=found[mover].purpose)
        found[mover] = hop
    found = {mover: hop for mover, hop in found.items() if hop.node_id != mover.home}
    _cut_relays(layout, found)
    return found


def _cut_relays(layout: Layout, hops: dict[Mover, Hop]) -> None:
    """Where one of a group would take the place of another, it goes on in that one's stead."""
    leaving = defaultdict[tuple[GroupKey, str], list[Mover]](list)
    for mover, hop in hops.items():
        if hop.purpose != "constraint" and not layout.placer(mover.origin).volumes.by_index:
            leaving[mover.group, mover.home].append(mover)
    for mover in list(hops):
        while mover in hops:
            relays = leaving.get((mover.group, hops[mover].node_id), [])
            if not (other := next((each for each in relays if each in hops), None)):
                break
            hops[mover] = hops[mover]._replace(node_id=hops.pop(other).node_id)
            if hops[mover].node_id == mover.home:
                del hops[mover]


def in_order(layout: Layout, hops: Iterable[Hop]) -> list[Hop] | None:
    """Moves with the same outcome as the hops, which the layout is left at. None if it finds none.

    Where allocations wait for each other's room, one of them makes a detour by another node.
    """
    layout.arrange({})
    waiting, made, detours = netted(layout, hops), list[Hop](), Counter[Mover]()
    while waiting:
        before = len(made)
        for mover, hop in list(waiting.items()):
            if layout.move(mover, hop.node_id):
                made.append(waiting.pop(mover))
        if len(made) == before:
            if not (aside := _step_aside(layout, waiting, detours)):
                return None
            detours[aside] += 1
            made.append(Hop(aside.origin.id, aside.node_id, "detour"))
    return made


def _step_aside(layout: Layout, waiting: dict[Mover, Hop], detours: Counter[Mover]) -> Mover | None:
    """Move one that is in another's way, if possible to a node that nothing waits for."""
    arrivals, all_fit = defaultdict[str, list[Mover]](list), layout.sizes.all_fit
    for mover, hop in waiting.items():
        arrivals[hop.node_id].append(mover)

    def lets_one_in(mover: Mover) -> bool:
        room = layout.room[mover.node_id] + layout.sizes.held(mover.held)
        return any((room - each.size) & all_fit == all_fit for each in arrivals[mover.node_id])

    in_the_way = [m for m in waiting if m.node_id in arrivals and detours[m] < _MOST_DETOURS]
    in_the_way.sort(key=lambda each: (detours[each], not lets_one_in(each)))
    quiet = [each for each in layout.open if each not in arrivals]
    for node_ids in (quiet, list(arrivals)):
        for mover in in_the_way:
            for node_id in layout.worth_asking(mover, node_ids):
                if node_id != mover.node_id and layout.move(mover, node_id):
                    return mover
    return None
