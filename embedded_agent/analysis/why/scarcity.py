"""Whether room is lacking, or only scattered."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from embedded_agent.model.text import plural
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.dimensions import AMOUNTS, RESOURCES, Dimension
from embedded_agent.scheduler.placement.placer import Placer

Kind = Literal["too-large", "shortage", "fragmentation"]
ADDABLE: tuple[Dimension, ...] = ("devices", "cores", *(each.name for each in AMOUNTS))


class Scarcity(NamedTuple):
    kind: Kind
    text: str


class _Tally(NamedTuple):
    dimension: Dimension
    needed: int  # by one allocation
    free: int  # on all the nodes together
    most: int  # that one allocation can have on any one
    everywhere: bool  # every node has too little

    def show(self, value: int) -> str:
        return RESOURCES[self.dimension].quantity(value)

    def amount(self, value: int) -> str:
        return RESOURCES[self.dimension].amount(value)


def scarcity(placer: Placer, usages: Sequence[Usage], unplaced: int) -> Scarcity | None:
    """`usages` are of the nodes that lack nothing but such amounts."""
    demand, rules = placer.demand, placer.world.rules
    tallies = [_tally(placer, name, usages) for name in ADDABLE if name in demand.measures]
    if not (short := [each for each in tallies if each]):
        return None
    nodes = plural(len(usages), "suitable node")
    if not any(demand.fits(Usage.of(each.node, (), rules)) for each in usages):
        return Scarcity("too-large", "Too large: no suitable node would hold one even if empty.")
    scarcest = min(short, key=lambda each: (not each.everywhere, each.free // each.needed))
    for each in (scarcest, *short):
        if each.free < each.needed * unplaced:
            waiting = "1 allocation needs" if unplaced == 1 else f"{unplaced:,} allocations need"
            wanted = each.amount(each.needed * unplaced)
            text = f"{each.show(each.free)} free on {nodes}, and {waiting} {wanted}"
            return Scarcity("shortage", f"Shortage: {text}.")
    if scarcest.everywhere:
        most = scarcest.amount(scarcest.most)
        text = f"{scarcest.show(scarcest.free)} free on {nodes}, but at most {most} in one piece"
    else:
        names = " and ".join(each.dimension for each in short)
        text = f"there is enough {names} on the {nodes}, but not on the same one"
    return Scarcity("fragmentation", f"Fragmentation: {text}.")


def _tally(placer: Placer, dimension: Dimension, usages: Sequence[Usage]) -> _Tally | None:
    measured = list(map(placer.demand.measures[dimension], usages))
    lacking = [needed for needed, available in measured if needed > available]
    if not lacking:
        return None
    needed = min(lacking)
    # A node with enough devices does not say how many it has.
    free = [max(0, available) if wanted else needed for wanted, available in measured]
    most = max(free)
    if dimension == "cores":  # those on other NUMA nodes too
        free = [each.free_cores.bit_count() for each in usages]
    return _Tally(dimension, needed, sum(free), most, len(lacking) == len(usages))
