"""Searching among many drafts on one state. The planner judges each: nothing here knows of fit.

A search looks at each draft with a run or two, and asks for the final verdict only of the one
that it means to keep.
"""

from collections.abc import Callable

from embedded_agent.model.draft import Draft
from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner, staging
from embedded_agent.scheduler.planner import Trial
from embedded_agent.scheduler.simulation import ShouldStop

GroupKey = tuple[JobKey, str]
Progress = Callable[[str, int, int], None]  # what is being done, how much is done, out of how much

# How often a search is made again, after a proof has found a run in which its answer fails.
ATTEMPTS = 6
_FAILURES_ENOUGH = 4  # to tell a draft that never fits from one that sometimes does
_STEPS_BY_CHANCE = 64  # where chance decides, a search tells no finer than one part in this many


def unreported(what: str, done: int, total: int) -> None:
    """The `Progress` of a caller that shows none."""


def judged(state: ClusterState, draft: Draft, should_stop: ShouldStop | None = None) -> Plan:
    """As `preview`, but it makes no more runs once a few have failed."""
    first = planner.plan(state, draft, should_stop=should_stop)
    return planner.check(first, draft, should_stop, _FAILURES_ENOUGH)


def doubt(plan: Plan) -> str:
    """Why a plan only may not fit."""
    if plan.verdict != "may-not-fit":
        return ""
    return plan.headline if plan.failed_runs else " ".join(plan.warnings)


def telling_trial(plan: Plan, draft: Draft, should_stop: ShouldStop | None = None) -> Trial:
    """A run of the plan's draft: one that fails, if any did."""
    return planner.trial(staging.stage(plan.state, draft), plan.failing_seed or 0, should_stop)


class Trials:
    """Remembers the seeds of runs that have failed, and tries later drafts with those first."""

    def __init__(self, state: ClusterState, should_stop: ShouldStop | None = None) -> None:
        self.state, self.should_stop = state, should_stop
        self._seeds = [0]
        self.worth_another_attempt = False  # the last proof failed with a seed that was new

    def failure(self, draft: Draft, tolerated: frozenset[GroupKey] = frozenset()) -> Trial | None:
        """The quick look: a run that leaves some group short, if a known seed gives one."""
        stage = staging.stage(self.state, draft)
        for seed in self._seeds:
            trial = planner.trial(stage, seed, self.should_stop)
            if any((queue.key, queue.group.name) not in tolerated for queue in trial.short):
                self._try_first(seed)
                return trial
        return None

    def proof(self, draft: Draft) -> Plan | None:
        """The draft's final plan, if `preview` would say that it fits."""
        self.worth_another_attempt = False
        plan = planner.plan(self.state, draft, should_stop=self.should_stop)
        if plan.failed_runs or any(each.decides for each in plan.notices):
            return None
        plan = planner.check(plan, draft, self.should_stop, most_failures=1)
        self.learn(plan)
        return plan if plan.verdict == "fits" else None

    def learn(self, plan: Plan) -> None:
        if plan.failing_seed is not None and plan.failing_seed not in self._seeds:
            self._try_first(plan.failing_seed)
            self.worth_another_attempt = True

    def largest(
        self, low: int, high: int, works: Callable[[int], bool], guess: int | None
    ) -> int | None:
        """Exact until a run has failed by chance. After that, a finer answer would mean nothing."""
        step = 1 << max(0, (high // _STEPS_BY_CHANCE).bit_length() - 1)
        if len(self._seeds) == 1 or step == 1 or not 0 <= low <= high:
            return largest(low, high, works, guess)
        found = largest(
            low // step, high // step, lambda n: works(max(low, n * step)), guess and guess // step
        )
        return None if found is None else max(low, found * step)

    def _try_first(self, seed: int) -> None:
        self._seeds = [seed, *(each for each in self._seeds if each != seed)]


def largest(low: int, high: int, works: Callable[[int], bool], guess: int | None) -> int | None:
    """The largest value that works, where the lower ones do too. A right guess takes two tries."""
    if low > high:
        return None
    guess = low if guess is None else max(low, min(guess, high))
    if works(guess):
        if guess == high or not works(guess + 1):
            return guess
        low = guess + 1
    elif guess > low and works(low):
        high = guess - 1
    else:
        return None
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if works(middle) else (low, middle - 1)
    return low
