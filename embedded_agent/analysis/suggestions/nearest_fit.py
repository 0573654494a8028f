"""The smallest changes that make a draft fit. Each has been planned to a final `fits`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce

from msgspec import Struct

from embedded_agent.analysis.suggestions.remedies import Way, first_of, ways
from embedded_agent.analysis.suggestions.shortfall import Remedy, Shortfall
from embedded_agent.analysis.trials import ATTEMPTS, Trials
from embedded_agent.model.draft import Change, Draft
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import plural
from embedded_agent.scheduler.simulation import ShouldStop

_MOST_REMEDIES = 8  # in one suggestion: one for each group that is short


class Suggestion(Struct, frozen=True):
    remedies: tuple[Remedy, ...]
    evicted: tuple[str, ...]  # the names of the allocations that make way, and run elsewhere

    @property
    def changes(self) -> list[Change]:
        """To be staged in this order."""
        return [each.change for each in self.remedies]

    @property
    def words(self) -> str:
        """To follow "It fits with"."""
        return " and ".join(each.words for each in self.remedies)

    @property
    def settings(self) -> list[str]:
        """The arguments for `--set`, or none if those cannot express all of it."""
        expressed = all(each.settings for each in self.remedies)
        return [text for each in self.remedies for text in each.settings] if expressed else []

    @property
    def price(self) -> str:
        """Who is evicted for it."""
        if len(self.evicted) <= 2:
            return f"evicts {' and '.join(self.evicted)}" if self.evicted else ""
        groups = Counter(name.rpartition("[")[0] for name in self.evicted).most_common()
        rest = f" and {plural(len(groups) - 3, 'more group')}" if groups[3:] else ""
        return f"evicts {', '.join(f'{count:,} of {name}' for name, count in groups[:3])}{rest}"


def suggestions(
    plan: Plan, draft: Draft, should_stop: ShouldStop | None = None
) -> Iterator[Suggestion]:
    """Each as soon as it is proved. `plan` is the draft's final plan."""
    if not plan.failed_runs:
        return
    trials, seen = Trials(plan.state, should_stop), set()
    trials.learn(plan)
    if not (failure := trials.failure(draft)):
        return
    for way in ways(Shortfall(trials, draft, failure)):
        if (suggestion := _proved(trials, draft, way)) and suggestion.words not in seen:
            seen.add(suggestion.words)
            yield suggestion


def smallest_first(found: Iterable[Suggestion]) -> list[Suggestion]:
    return sorted(found, key=lambda each: sum(remedy.cost for remedy in each.remedies))


def _proved(trials: Trials, draft: Draft, way: Way) -> Suggestion | None:
    for _ in range(ATTEMPTS):
        first = way()
        if not (first and (remedies := _completed(trials, draft, first))):
            break
        if plan := trials.proof(_staged(draft, remedies)):
            evicted = [each.allocation.name for each in plan.actions if each.kind == "evict"]
            return Suggestion(tuple(remedies), tuple(evicted))
        if not trials.worth_another_attempt:
            break
    return None


def _completed(trials: Trials, draft: Draft, first: Remedy) -> list[Remedy]:
    """With the first remedy that works for each further group that is short."""
    remedies = [first]
    while len(remedies) <= _MOST_REMEDIES:
        staged = _staged(draft, remedies)
        if not (failure := trials.failure(staged)):
            return remedies
        if not (remedy := first_of(ways(Shortfall(trials, staged, failure)))):
            break
        remedies.append(remedy)
    return []


def _staged(draft: Draft, remedies: list[Remedy]) -> Draft:
    return reduce(Draft.stage, (each.change for each in remedies), draft)
