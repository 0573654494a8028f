"""Where each group stands at the end of a run, and the same in one sentence."""

from collections import Counter
from collections.abc import Iterator

from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import Action, ActionKind, Failure, GroupOutcome
from embedded_agent.model.text import plural
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict import obstacles

_REJECTED = (
    "Nomad counts the job's own allocations as free room and evicts too little,"
    " so the evaluation fails"
)
_DONE: dict[ActionKind, str] = {
    "place": "placed",
    "replace": "replaced",
    "migrate": "migrated",
    "update": "updated in place",
    "evict": "evicted",
    "stop": "stopped",
}


def outcomes(run: Run) -> tuple[GroupOutcome, ...]:
    """Of the draft's jobs, and of every other group that an action touches."""
    world, touched = run.world, dict[tuple[JobKey, str], None]()
    for key, job in run.stage.jobs.items():
        touched |= {(key, group.name): None for group in job.groups}
    for action in world.actions:
        allocation = action.allocation
        touched[allocation.job, allocation.group] = None
    return tuple(_outcome(run, key, name) for key, name in touched)


def _outcome(run: Run, key: JobKey, name: str) -> GroupOutcome:
    world, rollout = run.world, run.rollouts.get(key)
    queue = rollout.queues.get(name) if rollout else None
    census = world.census(key)
    version = rollout.job.version if rollout else 0
    return GroupOutcome(
        key,
        name,
        wanted=queue.wanted if queue else 0,
        running=len(census.of(name)),
        outdated=len(census.not_of_version(name, version)),
        before=census.at_first.get(name, 0),
        awaiting_promotion=bool(
            queue and queue.canaries_wanted and not (queue.unplaced or queue.halted == "failed")
        ),
    )


def shortfalls(run: Run, groups: tuple[GroupOutcome, ...]) -> Iterator[tuple[Queue, int, int]]:
    """Each group that the draft leaves short: how many are unplaced, and how many of those ran."""
    for each in groups:
        rollout = run.rollouts.get(each.job)
        queue = rollout.queues.get(each.group) if rollout else None
        if queue is None:
            continue
        lost = queue.lost
        # A job that waited for room before the draft is no worse off if it still waits.
        # Nor is one whose rollout the draft itself gives up.
        asked = each.job in run.stage.jobs and each.job not in run.stage.abandoned
        unplaced = max(lost, queue.unplaced if asked else 0)
        if unplaced:
            yield queue, unplaced, lost


def failures(run: Run, groups: tuple[GroupOutcome, ...]) -> tuple[Failure, ...]:
    found = []
    for queue, unplaced, lost in shortfalls(run, groups):
        first = next(iter(queue.blocked), None)
        name = f"{queue.job.id}.{queue.group.name}[{first.index}]" if first else ""
        wave = queue.failed_in or max(1, run.world.wave - 1)
        found.append(
            Failure(queue.key, queue.group.name, unplaced, _reason(run, queue), wave, name, lost)
        )
    return tuple(sorted(found, key=lambda each: (not each.lost, each.wave)))


def _reason(run: Run, queue: Queue) -> str:
    if run.rollouts[queue.key].rejected:
        return _REJECTED
    if queue.blocked:
        return obstacles.why_no_room(queue.placer, list(queue.blocked))
    if queue.given_up:
        return queue.given_up
    if queue.halted:
        return f"its deployment is {queue.halted}, so Nomad places nothing more"
    if queue.canaries_wanted and not (queue.canaries or queue.outdated):
        return "its deployment waits for a canary, and Nomad places none once all is up to date"
    if queue.canaries_wanted:
        return "Nomad places nothing more until the canaries are promoted"
    if queue.outdated:
        return "an allocation of its deployment is unhealthy, which stops the rollout"
    return obstacles.why_no_candidates(queue.placer)


def headline(
    actions: list[Action], groups: tuple[GroupOutcome, ...], failed: tuple[Failure, ...]
) -> str:
    if lost := sum(each.lost for each in failed):
        jobs = list(dict.fromkeys(each.job.id for each in failed if each.lost))
        whose = " and ".join(jobs) if len(jobs) <= 2 else f"{len(jobs)} jobs"
        return (
            f"{plural(lost, 'running allocation')} of {whose} {'is' if lost == 1 else 'are'} lost"
        )
    if failed:
        short = {(each.job, each.group) for each in failed}
        stuck = [each for each in groups if (each.job, each.group) in short]
        wanted = sum(each.wanted for each in stuck)
        if any(each.outdated for each in stuck):
            updated = sum(each.running - each.outdated for each in stuck)
            return f"The rollout stalls at {updated:,} of {wanted:,}"
        return f"{sum(each.unplaced for each in failed):,} of {wanted:,} cannot be placed"
    if not actions:
        return "No allocation changes"
    counts = Counter([action.kind for action in actions])
    done = ", ".join(f"{counts[kind]:,} {verb}" for kind, verb in _DONE.items() if counts[kind])
    if actions[-1].wave > 1:
        done += f" in {actions[-1].wave:,} waves"
    if any(each.awaiting_promotion for each in groups):
        done += ", then the canaries wait for promotion"
    return done
