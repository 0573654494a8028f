"""How far each value of a staged job can go, with everything else as it is."""

from collections.abc import Iterator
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
    """Nothing for a field that no value of would make the draft fit. `plan` is its final plan."""
    if plan.verdict != "fits" and not plan.failed_runs:
        return  # what is in doubt is no matter of size
    trials, job = Trials(plan.state, should_stop), run.job
    trials.learn(plan)

    def furthest(field: JobField, low: int, high: int, guess: int | None) -> Iterator[Limit]:
        now = amount_of(job, field)
        low, high = (now, max(now, high)) if plan.verdict == "fits" else (low, min(high, now - 1))

        def with_value(value: int) -> Draft:
            return draft.stage(edited(run, Edit(field, value), plan.state.rules))

        def works(value: int) -> bool:
            try:
                return not trials.failure(with_value(value))
            except NomadtuiError:  # Nomad would refuse that job
                return False

        for _ in range(ATTEMPTS):
            if (most := trials.largest(low, high, works, guess)) is None:
                return
            if most == now or trials.proof(with_value(most)):
                yield Limit(field, most)
                return
            if not trials.worth_another_attempt:
                return
            high = guess = most - 1

    rooms = {each.group: each for each in headroom(plan.after, job)}
    for name, queue in telling_trial(plan, draft, should_stop).run.rollouts[job.key].queues.items():
        if not job.on_every_node:
            field, room = JobField("count", name), rooms[name].more
            guess = queue.group.count - queue.unplaced + room
            if room > MOST_PLANNED and plan.verdict == "fits":
                yield Limit(field, guess, planned=False)
            else:
                yield from furthest(field, 1, guess + MOST_PLANNED, guess)
        estimates = Estimates(queue.placer)
        for field in amounts_in(job, name):
            least, ceiling = AMOUNTS[field.name][1], estimates.ceiling(field)
            yield from furthest(
                field, least, ceiling, estimates.guess(field, amount_of(job, field))
            )
