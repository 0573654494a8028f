"""The search for the cheapest mix of nodes that the judge finds to be enough."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import cycle, filterfalse, islice, permutations
from typing import NamedTuple

from embedded_agent.analysis.capacity.futures import Mix
from embedded_agent.analysis.capacity.judge import Judge
from embedded_agent.analysis.capacity.offers import Offer
from embedded_agent.analysis.capacity.shortfalls import Shortfall, nodes_needed
from embedded_agent.analysis.trials import largest
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.scheduler.staging import MOST_ADDED_NODES

# A failure says how much is missing and a pass says nothing, so it is quicker to come from below.
_CAUTION = 0.75
_MOST_MIXES = 400  # where more than these cost less, only swaps of one offer for another are tried
_WORK_FOR_BARGAINS = 50_000


class Found(NamedTuple):
    mix: Mix
    is_cheapest: bool  # every cheaper mix has failed, or is within one that has


def cheapest_mix(judge: Judge) -> Found:
    """Quick looks find the least that may do. If its proof fails, they go on from that failure.

    A proof that passes is the dearest step, and so only the answer gets one.
    """
    search, mix = _Search(judge), (0,) * len(judge.offers)
    while True:
        found = search.improved(search.trimmed(search.grown(mix)))
        mix = found.mix
        if mix in judge.proofs:
            return found
        judge.prove(mix)  # even a pass can withdraw an earlier failure, so the search looks again


class _Search:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._offers = judge, judge.offers
        self._position = {offer: at for at, offer in enumerate(judge.offers)}
        self._work_for_bargains = _WORK_FOR_BARGAINS  # that is left

    def grown(self, mix: Mix) -> Mix:
        while witness := self._judge.glance(mix):
            for shortfalls in _unrelated(witness.shortfalls):
                mix = self._relieved(mix, shortfalls)
            if sum(mix) > MOST_ADDED_NODES:
                raise NomadtuiError(f"that takes more than {MOST_ADDED_NODES:,} new nodes")
        return mix

    def _relieved(self, mix: Mix, shortfalls: Sequence[Shortfall]) -> Mix:
        """Adds the best buy for these groups, dealt evenly among the places where it is one.

        Of two that cost the same it takes one that the mix has, as each kind needs its own proof.
        """
        bought = {each.name for each in self._offers if self._count(mix, each)}
        needed = {each: math.ceil(nodes_needed(each, shortfalls)) for each in shortfalls[0].offers}
        ranks = {
            each: (count * each.price, count, each.name not in bought, each.bulk)
            for each, count in needed.items()
        }
        best = min(ranks.values())
        places: dict[object, Offer] = {}
        for offer in needed:
            if ranks[offer] == best:
                places.setdefault((offer.place, offer.apart), offer)
        positions = sorted(map(self._position.__getitem__, places.values()), key=mix.__getitem__)
        counts = list(mix)
        is_one_to_a_node = best[1] >= sum(each.unplaced for each in shortfalls)  # so no guess
        more = best[1] if is_one_to_a_node else math.ceil(_CAUTION * best[1])
        for at in islice(cycle(positions), more):
            counts[at] += 1
        return tuple(counts)

    def trimmed(self, mix: Mix) -> Mix:
        """The mix without the nodes that it can spare. The dearest are given up first."""
        for offer in sorted(self._offers, key=lambda each: (each.price, each.bulk), reverse=True):
            mix = self._with(mix, offer, -self._spare(mix, offer))
        return mix

    def _spare(self, mix: Mix, offer: Offer) -> int:
        def can_spare(count: int) -> bool:
            return not self._judge.glance(self._with(mix, offer, -count))

        held, spare = self._count(mix, offer), 0
        while spare < held and can_spare(more := min(held, max(1, 2 * spare))):
            spare = more
        return largest(spare + 1, min(held, 2 * spare - 1), can_spare, guess=None) or spare

    def improved(self, mix: Mix) -> Found:
        judge = self._judge
        while True:
            cheaper, is_all = self._cheaper_than(mix)
            for other in filterfalse(judge.known_failure, cheaper):
                if self._work_for_bargains <= 0:
                    return Found(mix, is_cheapest=False)
                if self._is_a_bargain(other):
                    mix = self.trimmed(other)
                    break
            else:
                return Found(mix, is_all)

    def _is_a_bargain(self, mix: Mix) -> bool:
        began = self._judge.work
        witness = self._judge.glance(mix)
        self._work_for_bargains -= self._judge.work - began
        return not witness

    def _cheaper_than(self, mix: Mix) -> tuple[list[Mix], bool]:
        """Mixes to try, and whether every mix of a lower price is within one of them."""
        found, is_all = [], True
        for rivals in _rivals([each for each in self._offers if each.takes]):
            if not any(self._count(mix, each) for each in rivals):
                continue
            worthwhile = _unsurpassed(rivals)
            largest_ones = list(
                islice(self._under_budget(mix, rivals, worthwhile), _MOST_MIXES + 1)
            )
            if len(largest_ones) <= _MOST_MIXES:
                found += largest_ones
            else:
                is_all = False
                found += self._swaps(mix, rivals, worthwhile)
            found += self._smaller_nodes(mix, rivals)
        cost = self._cost(mix)
        return [each for each in dict.fromkeys(found) if self._cost(each) < cost], is_all

    def _under_budget(
        self, mix: Mix, rivals: Sequence[Offer], worthwhile: Sequence[Offer]
    ) -> Iterator[Mix]:
        """Each way to spend just less than the mix does on these offers."""
        *dearer, cheapest = sorted(worthwhile, key=lambda each: each.price, reverse=True)
        spent = sum((self._count(mix, each) * each.price for each in rivals), Decimal(0))
        others = tuple(0 if o in rivals else n for o, n in zip(self._offers, mix, strict=True))
        begun = [(others, spent, 0)]  # a mix, what is left to spend, and the next offer to decide
        while begun:
            so_far, budget, at = begun.pop()
            if at == len(dearer):
                yield self._with(so_far, cheapest, _affordable(cheapest, budget))
                continue
            offer = dearer[at]
            for count in range(_affordable(offer, budget) + 1):
                left = budget - count * offer.price
                begun.append((self._with(so_far, offer, count), left, at + 1))

    def _swaps(self, mix: Mix, rivals: Sequence[Offer], worthwhile: Sequence[Offer]) -> list[Mix]:
        """Mixes that swap some nodes of one offer for as many of another as cost less.

        Those that give up the most nodes come first.
        """
        swaps = []
        for old in rivals:
            held = self._count(mix, old)
            for given_up in {held, held // 2, held // 4, *range(min(held, 4) + 1)} - {0}:
                for new in worthwhile:
                    bought = _affordable(new, given_up * old.price)
                    other = self._with(self._with(mix, old, -given_up), new, bought)
                    swaps.append((-given_up, other))
        return [other for _, other in sorted(swaps)]

    def _smaller_nodes(self, mix: Mix, rivals: Sequence[Offer]) -> Iterator[Mix]:
        """Mixes that swap an offer's nodes for smaller ones of the same price."""
        for old, new in permutations(rivals, 2):
            held = self._count(mix, old)
            if held and new.price == old.price and new.bulk < old.bulk:
                yield self._with(self._with(mix, old, -held), new, held)

    def _cost(self, mix: Mix) -> tuple[Decimal, int, list[tuple[int, int, int]]]:
        nodes = [o for o, count in zip(self._offers, mix, strict=True) for _ in range(count)]
        bulks = sorted((each.bulk for each in nodes), reverse=True)
        return sum((each.price for each in nodes), Decimal(0)), len(nodes), bulks

    def _count(self, mix: Mix, offer: Offer) -> int:
        return mix[self._position[offer]]

    def _with(self, mix: Mix, offer: Offer, more: int) -> Mix:
        at = self._position[offer]
        return *mix[:at], mix[at] + more, *mix[at + 1 :]


def _affordable(offer: Offer, budget: Decimal) -> int:
    """The most that cost less than the budget."""
    return min(math.ceil(budget / offer.price) - 1, MOST_ADDED_NODES)


def _unrelated(shortfalls: Sequence[Shortfall]) -> Iterator[list[Shortfall]]:
    """Sets of groups that share no offer. The choosiest go first, as their nodes may serve all."""
    alike: dict[tuple[Offer, ...], list[Shortfall]] = {}
    for each in shortfalls:
        alike.setdefault(each.offers, []).append(each)
    taken: set[Offer] = set()
    for offers in sorted(alike, key=len):
        if taken.isdisjoint(offers):
            taken.update(offers)
            yield alike[offers]


def _rivals(offers: Sequence[Offer]) -> list[list[Offer]]:
    """Sets of offers, such as those of two pools, of which no two take the same group."""
    found: list[list[Offer]] = []
    for offer in offers:
        related = [each for each in found if any(offer.takes & other.takes for other in each)]
        found = [each for each in found if each not in related]
        found.append([*(other for each in related for other in each), offer])
    return found


def _unsurpassed(offers: Sequence[Offer]) -> list[Offer]:
    kept: list[Offer] = []
    for offer in offers:
        if not any(each.can_replace(offer) for each in kept):
            kept = [*(each for each in kept if not offer.can_replace(each)), offer]
    return kept
