"""Trying many drafts on one state: a quick look at each, and a proof of the one that is kept."""

from collections.abc import Callable
from dataclasses import replace

from embedded_agent.model.draft import Draft
from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner, staging
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run, ShouldStop
from embedded_agent.scheduler.verdict import outcome

GroupKey = tuple[JobKey, str]
Progress = Callable[[str, int, int], None]  # what is being done, how much is done, out of how much

# How often a search is made again, after a proof has found a run in which its answer fails.
ATTEMPTS = 6
_FEW_RUNS = 4
# A proof does not stop at the first run that fails, so where runs are cheap, more come before it.
_MOST_RUNS_FIRST, _ACTIONS_FIRST = 32, 1000
_STEPS_BY_CHANCE = 64  # where chance decides, a search tells no finer than one part in this many


def unreported(what: str, done: int, total: int) -> None:
    """The `Progress` of a caller that shows none."""


def short_queues(run: Run) -> list[Queue]:
    return [queue for queue, _, _ in outcome.shortfalls(run, outcome.outcomes(run))]


def judged(state: ClusterState, draft: Draft, should_stop: ShouldStop | None = None) -> Plan:
    """As `preview`, but it takes only a few runs to find that a draft fails."""
    plan = planner.plan(state, draft, should_stop=should_stop)
    if not (plan.failures and plan.checking):
        return planner.check(plan, draft, should_stop)
    stage = staging.stage(state, draft)
    runs = (Run(stage, seed, should_stop) for seed in range(1, _FEW_RUNS))
    if all(map(short_queues, runs)):
        return replace(plan, checking=False, verdict="does-not-fit")
    return replace(plan, checking=False, headline="It depends on Nomad's random choices")


def doubt(plan: Plan) -> str:
    """Why a plan only may not fit."""
    if plan.verdict != "may-not-fit":
        return ""
    return plan.headline if plan.failed_runs else " ".join(plan.warnings)


def telling_run(plan: Plan, draft: Draft, should_stop: ShouldStop | None = None) -> Run:
    """A run of the plan's draft, and one that fails if any did."""
    return _telling(plan, draft, should_stop)[1]


def _telling(plan: Plan, draft: Draft, should_stop: ShouldStop | None) -> tuple[int, Run]:
    stage = staging.stage(plan.state, draft)
    for seed in range(plan.runs):
        run = Run(stage, seed, should_stop)
        if not plan.failed_runs or short_queues(run):
            break
    return seed, run


class Trials:
    """Learns which of Nomad's random choices go wrong, and holds later drafts against those."""

    def __init__(self, state: ClusterState, should_stop: ShouldStop | None = None) -> None:
        self.state, self._should_stop = state, should_stop
        self._seeds = [0]
        self.worth_another_attempt = False  # the last proof failed on a run that was new

    def failing_run(self, draft: Draft, tolerated: frozenset[GroupKey] = frozenset()) -> Run | None:
        stage = staging.stage(self.state, draft)
        for seed in self._seeds:
            run = Run(stage, seed, self._should_stop)
            if any((each.key, each.group.name) not in tolerated for each in short_queues(run)):
                self._seeds.sort(key=seed.__ne__)  # it is the likeliest to fail the next one too
                return run
        return None

    def largest(
        self, low: int, high: int, works: Callable[[int], bool], guess: int | None
    ) -> int | None:
        """Exact until a run has failed by chance. Then tries are dear, and edges blurred."""
        step = 1 << max(0, (high // _STEPS_BY_CHANCE).bit_length() - 1)
        if len(self._seeds) == 1 or step == 1 or not 0 <= low <= high:
            return largest(low, high, works, guess)
        found = largest(
            low // step, high // step, lambda n: works(max(low, n * step)), guess and guess // step
        )
        return None if found is None else max(low, found * step)

    def learn(self, plan: Plan, draft: Draft) -> None:
        if plan.failed_runs:
            self._note(_telling(plan, draft, self._should_stop)[0])

    def proof(self, draft: Draft) -> Plan | None:
        """The draft's final plan, if that fits."""
        self.worth_another_attempt = False
        plan = planner.plan(self.state, draft, should_stop=self._should_stop)
        if plan.failures:
            return None
        if plan.checking:
            stage = staging.stage(self.state, draft)
            cheap = min(_MOST_RUNS_FIRST, _ACTIONS_FIRST // (len(plan.actions) + 1))
            for seed in range(1, max(_FEW_RUNS, cheap)):
                if short_queues(Run(stage, seed, self._should_stop)):
                    self._note(seed)
                    return None
            plan = planner.check(plan, draft, self._should_stop)
            self.learn(plan, draft)
        return plan if plan.verdict == "fits" else None

    def _note(self, seed: int) -> None:
        if seed not in self._seeds:
            self._seeds.insert(0, seed)
            self.worth_another_attempt = True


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
