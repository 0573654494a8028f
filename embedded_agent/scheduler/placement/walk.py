"""Nomad's sampling: walk the nodes in a random order, and compare the first few with room."""

from collections import deque
from collections.abc import Callable, Iterable, Set
from itertools import filterfalse
from random import Random

from embedded_agent.model.plan import Score

_POOR_ONES_PASSED_OVER = 3
# A sieve reads every node. It pays only if the first nodes, of a number that grows with all, were
# nearly all full.
_FIRST_NODES, _SHARE_OF_ALL, _NEARLY_ALL = 16, 1 / 64, 0.7
_SIFTED_IN_A_STEP = 4

Sieve = Callable[[], Set[str]]  # it leaves out only nodes that are full


class Walk:
    """Shuffles only as far as it goes, and looks at a full node again only once room appears."""

    def __init__(self, node_ids: Iterable[str], rng: Random, freed: list[str]) -> None:
        self._unseen, self._seen = list(node_ids), deque[str]()
        self._full: set[str] = set()
        self._random = rng.random
        self._freed, self._freed_read = freed, len(freed)
        self._sifts_at = _FIRST_NODES + int(len(self._unseen) * _SHARE_OF_ALL)
        self.steps = 0

    def reshuffle(self) -> None:
        self._unseen += self._seen
        self._seen.clear()

    def sample(
        self,
        limit: int,
        score: Callable[[str], Score | None],
        allowed: Callable[[str], bool] | None = None,
        sieve: Sieve | None = None,
    ) -> tuple[list[Score], int]:
        """The nodes to choose between, and how many with room were met on the way.

        `score` gives None for a full node. `allowed` is for what can change with no room freed.
        In a crowded cluster, a `sieve` finds the full nodes for far less than a visit to each.
        """
        self._take_back_freed()
        unseen, seen, full, random = self._unseen, self._seen, self._full, self._random
        good: list[Score] = []
        poor: list[Score] = []
        visited, steps = [], 0
        while len(good) < limit and (unseen or seen):
            steps += 1
            if unseen:
                position = int(random() * len(unseen))
                node_id, unseen[position] = unseen[position], unseen[-1]
                unseen.pop()
            else:
                node_id = seen.popleft()
            if allowed is None or allowed(node_id):
                found = score(node_id)
                if found is None:
                    full.add(node_id)
                    if sieve and len(full) == self._sifts_at:
                        self._sift(sieve, self.steps + steps)
                    continue
                passed_over = found.total <= 0 and len(poor) < _POOR_ONES_PASSED_OVER
                (poor if passed_over else good).append(found)
            visited.append(node_id)
        seen += visited
        self.steps += steps
        return (good + poor)[:limit], len(good) + len(poor)

    def _sift(self, sieve: Sieve, steps: int) -> None:
        unseen, full = self._unseen, self._full
        self._sifts_at = 0  # once is enough
        if len(unseen) > len(full) > _NEARLY_ALL * steps:
            is_kept = sieve().__contains__
            self.steps += len(unseen) // _SIFTED_IN_A_STEP
            full.update(filterfalse(is_kept, unseen))
            unseen[:] = filter(is_kept, unseen)

    def _take_back_freed(self) -> None:
        for node_id in self._freed[self._freed_read :]:
            if node_id in self._full:
                self._full.remove(node_id)
                self._put_back(node_id)
        self._freed_read = len(self._freed)

    def _put_back(self, node_id: str) -> None:
        """Anywhere in the order. If the walk has passed that place, it comes round again later."""
        seen, size = self._seen, len(self._seen) + len(self._unseen) + 1
        if seen and (position := int(self._random() * size)) < len(seen):
            seen.insert(position, node_id)
        else:
            self._unseen.append(node_id)
