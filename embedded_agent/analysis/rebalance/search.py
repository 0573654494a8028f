"""What the searches for each goal have in common."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import structs

from embedded_agent.analysis.rebalance.layout import Layout, Mover, granted
from embedded_agent.analysis.rebalance.ordering import Hop, Purpose
from embedded_agent.analysis.rebalance.survival import Weakness
from embedded_agent.analysis.trials import Progress
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.placer import Placer

Limit = Literal["", "survive", "max-moves"]  # what keeps a proposal from going further

_MOST_RESERVATIONS = 8


class Gain(NamedTuple):
    """Moves that are worth making only together. It may rest on the gains before it."""

    hops: list[Hop]
    node_id: str = ""  # that it empties

    @classmethod
    def of(cls, targets: Mapping[Mover, str], purpose: Purpose, node_id: str = "") -> "Gain":
        return cls([Hop(m.origin.id, to, purpose) for m, to in targets.items()], node_id)


class Search:
    def __init__(self, layout: Layout, progress: Progress) -> None:
        self.layout, self.progress = layout, progress
        self.gains: list[Gain] = []
        self.limit: Limit = ""
        self._reservations = 0
        self._reserved: list[Allocation] = []

    def find(self) -> list[Gain]:
        """Starting from the layout as it is, which it may leave in any arrangement."""
        raise NotImplementedError

    def hops(self, count: int) -> list[Hop]:
        """The hops of the first `count` gains."""
        return [hop for gain in self.gains[:count] for hop in gain.hops]

    def spare(self) -> list[str]:
        """The nodes that the cluster has to survive without."""
        return []

    def give_way(self, weakness: Weakness) -> None:
        """Settle for less: search again, with room held back for what a loss left unplaced."""
        layout = self.layout
        layout.arrange({})
        self._reservations += 1
        for each in self._reserved:
            layout.hold(each)
        is_new = self._reservations <= _MOST_RESERVATIONS and self._reserve(weakness)
        self.gains = self.find() if is_new else self.gains[: len(self.gains) // 2]
        for each in self._reserved:
            layout.release(each)

    def _reserve(self, weakness: Weakness) -> bool:
        """Hold room back on the nodes that the moves would fill. False if none has such room."""
        layout, before = self.layout, len(self._reserved)
        filled = dict.fromkeys(hop.node_id for hop in self.hops(len(self.gains)))
        left = [each for each in filled if layout.domain_of.get(each) not in weakness.lost]
        for queue, unplaced in weakness.short.items():
            placer = queue.placer
            for _ in range(unplaced):
                usages = (layout.usage(each) for each in left if each in placer.candidates.ids)
                if roomy := list(filter(placer.demand.fits, usages)):
                    usage = min(roomy, key=lambda each: each.fullness)
                    held = stand_in(placer, usage, len(self._reserved))
                    self._reserved.append(structs.replace(held, desired="stop"))  # of no count
                    layout.hold(self._reserved[-1])
        return len(self._reserved) > before


def stand_in(placer: Placer, usage: Usage, number: int) -> Allocation:
    """An allocation of the group, to hold room on a node that has it."""
    job, group = placer.job, placer.group.name
    like = Allocation(f"stand-in-{number}", f"{job.id}.{group}[0]", job.key, group, "", job.version)
    return granted(like, placer.demand, usage)
