"""Emptying nodes one at a time. None is tried unless the room of the others adds up."""

from collections import Counter, defaultdict

from embedded_agent.analysis.rebalance.layout import Layout
from embedded_agent.analysis.rebalance.rehoming import Rehoming
from embedded_agent.analysis.rebalance.search import Gain, Limit


class Emptying:
    def __init__(self, layout: Layout, order: tuple[str, ...], size: dict[str, float]) -> None:
        self._layout = layout
        self.gains: list[Gain] = []
        self.limit: Limit = ""
        turn = {node_id: at for at, node_id in enumerate(order)}
        # Those that are to be emptied last are filled first.
        self.left = dict.fromkeys(sorted(layout.open, key=lambda n: -turn.get(n, len(order))))

        all_fit, held = layout.sizes.all_fit, layout.sizes.held
        self._room = {  # for allocations that can move
            each: layout.room[each] - all_fit + sum(held(mover.held) for mover in layout.on[each])
            for each in layout.open
        }
        needed = sum(mover.size for each in layout.open for mover in layout.on[each])
        self._surplus = all_fit + sum(self._room.values()) - needed
        members = defaultdict[str, list[str]](list)
        for each in filter(layout.domain_of.__contains__, layout.open):
            members[layout.domain_of[each]].append(each)
        self._domains = sorted(members.values(), key=lambda ids: -sum(size[n] for n in ids))
        # A dimension that lacks a reserve already, as with a single GPU node, is not asked for one.
        self._reserved = (self._surplus - self._largest_loss("")) & all_fit

    def may_empty(self, node_id: str) -> bool:
        surplus, all_fit = self._surplus_without(node_id), self._layout.sizes.all_fit
        if surplus & all_fit != all_fit:
            return False
        if (surplus - self._largest_loss(node_id)) & self._reserved != self._reserved:
            self.limit = self.limit or "survive"
            return False
        return True

    def has_places_without(self, node_id: str) -> bool:
        """Whether the others have a place for each allocation as large as one of this node's.

        It is dearer than `may_empty`, and sees the room that no allocation can use.
        """
        layout, all_fit = self._layout, self._layout.sizes.all_fit
        others = [each for each in self.left if each != node_id]
        sizes = Counter(mover.size for each in (*others, node_id) for mover in layout.on[each])
        rooms = Counter(self._room[each] + all_fit for each in others)
        for size in {mover.size for mover in layout.on[node_id]}:
            missing = sum(n for s, n in sizes.items() if (all_fit + s - size) & all_fit == all_fit)
            for room, nodes in rooms.items():
                while missing > 0 and (room := room - size) & all_fit == all_fit:
                    missing -= nodes
            if missing > 0:
                return False
        return True

    def empty(self, node_id: str, work: int = 0) -> bool:
        if not self.may_empty(node_id):
            return False
        layout, most = self._layout, self._layout.terms.max_moves
        surplus = self._surplus_without(node_id)
        others = [each for each in self.left if each != node_id]
        rehoming = Rehoming(layout, others)
        rehoming.lift(layout.on[node_id])
        is_empty = rehoming.settle(work)
        if is_empty and most is not None and layout.count_moved() > most:
            is_empty, self.limit = False, "max-moves"
        if not is_empty:
            rehoming.undo()
            return False
        self.left.pop(node_id, None)
        self._surplus = surplus
        self.gains.append(Gain.of(rehoming.targets, "empty", node_id))
        return True

    def _surplus_without(self, node_id: str) -> int:
        if node_id in self.left:
            return self._surplus - self._room[node_id]
        return self._surplus - sum(mover.size for mover in self._layout.on[node_id])

    def _largest_loss(self, besides: str) -> int:
        """The room that goes with the largest nodes, or sets, that the cluster has to survive."""
        room, to_lose = 0, self._layout.terms.survive
        for members in self._domains:
            if not to_lose:
                break
            if left := [each for each in members if each in self.left and each != besides]:
                room, to_lose = room + sum(self._room[each] for each in left), to_lose - 1
        return room
