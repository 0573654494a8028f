"""How far each value of a staged job can go, with everything else as it is."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from embedded_agent.analysis.headroom.groups import headroom
from embedded_agent.analysis.suggestions.size_estimates import (
    AMOUNTS,
    Estimates,
    amount_of,
    amounts_in,
)
from embedded_agent.analysis.trials import ATTEMPTS, Trials, telling_trial
from embedded_agent.jobspec.edits import edited
from embedded_agent.model.draft import Draft, Edit, JobField, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan
from embedded_agent.scheduler.simulation import ShouldStop

# Planning this many new allocations again and again would keep the editor waiting.
MOST_PLANNED = 300


class Limit(NamedTuple):
    field: JobField
    most: int
    planned: bool = True  # if not, it is a count from the headroom, so without evictions


def editor_limits(
    plan: Plan, draft: Draft, run: RunJob, should_stop: ShouldStop | None = None
) -> Iterator[Limit]:
    """`plan` is the draft's final plan. A field has no limit if no value of it would fit."""
    if plan.verdict != "fits" and not plan.failed_runs:
        return  # what is in doubt is no matter of size
    search, job = _LimitSearch(plan, draft, run, should_stop), run.job
    rooms = {each.group: each.more for each in headroom(plan.after, job)}
    queues = telling_trial(plan, draft, should_stop).run.rollouts[job.key].queues
    for name, queue in queues.items():
        if not job.on_every_node:
            count, guess = JobField("count", name), queue.group.count - queue.unplaced + rooms[name]
            if rooms[name] > MOST_PLANNED and plan.verdict == "fits":
                yield Limit(count, guess, planned=False)
            elif limit := search.limit(count, 1, guess + MOST_PLANNED, guess):
                yield limit
        estimates = Estimates(queue.placer)
        for field in amounts_in(job, name):
            least, ceiling = AMOUNTS[field.name][1], estimates.ceiling(field)
            size = estimates.guess(field, amount_of(job, field))
            if limit := search.limit(field, least, ceiling, size):
                yield limit


class _LimitSearch:
    def __init__(
        self, plan: Plan, draft: Draft, run: RunJob, should_stop: ShouldStop | None
    ) -> None:
        self._draft, self._run, self._fits_now = draft, run, plan.verdict == "fits"
        self._trials = Trials(plan.state, should_stop)
        self._trials.learn(plan)

    def limit(self, field: JobField, low: int, high: int, guess: int | None) -> Limit | None:
        """Find a field's limit: above the present value if the draft fits, and below it if not."""
        trials, now = self._trials, amount_of(self._run.job, field)
        if self._fits_now:
            low, high = now, max(now, high)
        else:
            high = min(high, now - 1)
        for _ in range(ATTEMPTS):
            most = trials.largest(low, high, partial(self._works, field), guess)
            if most is None:
                break
            if most == now or trials.proof(self._with(field, most)):
                return Limit(field, most)
            if not trials.worth_another_attempt:
                break
            high = guess = most - 1
        return None

    def _works(self, field: JobField, value: int) -> bool:
        try:
            return not self._trials.failure(self._with(field, value))
        except NomadtuiError:  # Nomad would refuse that job
            return False

    def _with(self, field: JobField, value: int) -> Draft:
        return self._draft.stage(edited(self._run, Edit(field, value), self._trials.state.rules))
