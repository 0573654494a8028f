"""A draft that leaves a group short, and the search for the least of one change that mends it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

from msgspec import Struct

from embedded_agent.analysis.trials import GroupKey, Trials
from embedded_agent.jobspec import edits
from embedded_agent.model.draft import AddNode, Draft, Edit, JobField, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.scheduler.planner import Trial

Kind = Literal["size", "count", "rollout", "numa", "ports", "priority", "constraint", "nodes"]


class Remedy(Struct, frozen=True):
    kind: Kind
    words: str  # to follow "It fits with"
    change: RunJob | AddNode
    cost: float  # how large a change it is, from 0 to 1
    settings: tuple[str, ...] = ()  # for `--set`, where that can express it


Maker = Callable[[], Remedy]


class Shortfall:
    """Tries remedies for the first group that is short.

    Where other staged groups are short too, a remedy need not mend those: each gets its own.
    """

    def __init__(self, trials: Trials, draft: Draft, failure: Trial) -> None:
        self.trials, self.draft, self.run = trials, draft, failure.run
        self.rules = trials.state.rules
        self.staged = {each.job.key: each for each in draft.jobs}
        self.short = sorted(failure.short, key=lambda each: each.key not in self.staged)
        self._tolerated = frozenset[GroupKey]()
        if any(each.key in self.staged for each in self.short[1:]):
            self._tolerated = frozenset((each.key, each.group.name) for each in self.short[1:])

    def works(self, make: Maker, wholly: bool = False) -> Remedy | None:
        """The remedy, if it passes the quick look. With `wholly`, no group may stay short."""
        with suppress(NomadtuiError):  # Nomad would refuse that job
            remedy = make()
            tolerated = frozenset() if wholly else self._tolerated
            if not self.trials.failure(self.draft.stage(remedy.change), tolerated):
                return remedy
        return None

    def first(self, makers: Iterable[Maker]) -> Remedy | None:
        return next(filter(None, map(self.works, makers)), None)

    def nearest(
        self, low: int, high: int, make: Callable[[int], Remedy], guess: int | None = None
    ) -> Remedy | None:
        """The remedy that `make` gives for the largest number that works."""
        found = self.trials.largest(low, high, lambda n: bool(self.works(partial(make, n))), guess)
        return None if found is None else make(found)

    def edited(self, kind: Kind, run: RunJob, changes: Sequence[Edit], cost: float) -> Remedy:
        fields = edits.fields_of(run.job)
        job = f"{run.job.id}:" if len(self.staged) > 1 else ""
        shown = [(each.field, edits.show_value(each.field, each.value)) for each in changes]

        def name(field: JobField) -> str:
            is_unique = sum(each.name == field.name for each in fields) == 1
            return job + (field.name if is_unique else str(field))

        return Remedy(
            kind,
            " and ".join(f"{name(field)} = {value}" for field, value in shown),
            edits.with_edits(run, changes, self.rules),
            cost,
            tuple(f"{job}{field}={value}" for field, value in shown),
        )
