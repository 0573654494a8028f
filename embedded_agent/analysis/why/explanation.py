"""Why a group does not fit, node by node, and why the ones that fit go where they go."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from msgspec import Struct, structs

from embedded_agent.analysis.node_sets import by_name
from embedded_agent.analysis.trials import telling_trial
from embedded_agent.analysis.why.misspellings import misspellings
from embedded_agent.analysis.why.obstacles import ROOM, Inspector, Obstacle
from embedded_agent.analysis.why.scarcity import ADDABLE, Scarcity, scarcity
from embedded_agent.model.draft import Draft
from embedded_agent.model.job import Job, JobKey, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.plan import Action, Failure, Plan
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.simulation import Run, ShouldStop
from embedded_agent.scheduler.verdict import outcome

MOST_BYSTANDERS = 10  # groups of other jobs that are explained too
_EXACT_SETS = 12
_AMOUNTS = {ROOM[name] for name in ADDABLE}


class Miss(NamedTuple):
    node: Node
    obstacles: tuple[Obstacle, ...]  # none where the group fits
    holds: int  # how many of the group's allocations it ends up with

    @property
    def distance(self) -> float:
        return sum([each.distance for each in self.obstacles])


class Step(NamedTuple):
    label: str
    left: int  # how many nodes pass it, and all before it


class Explanation(Struct, frozen=True):
    """What fits has been placed, and the next allocation is asked about."""

    job: JobKey
    group: str
    failure: Failure | None
    funnel: tuple[Step, ...]
    misses: tuple[Miss, ...]  # every node, the nearest first
    scarcity: Scarcity | None
    hints: tuple[str, ...]
    placements: tuple[Action, ...]  # with the scores of their nodes and of the runners-up

    def about(self, node_id: str) -> "Explanation":
        """With that node alone, and the placements for which it was among the best."""
        misses = [each for each in self.misses if each.node.id == node_id]
        placements = [a for a in self.placements if any(s.node.id == node_id for s in a.scores)]
        return structs.replace(self, misses=tuple(misses), placements=tuple(placements))


def explain(plan: Plan, draft: Draft, should_stop: ShouldStop | None = None) -> list[Explanation]:
    """Every group of the draft's jobs, then the groups of other jobs that it leaves short."""
    run = telling_trial(plan, draft, should_stop).run
    failed = plan.failures if plan.runs == 1 else outcome.failures(run, outcome.outcomes(run))
    failures = {(each.job, each.group): each for each in failed}
    jobs = [run.stage.jobs[each.job.key] for each in draft.jobs]
    groups = {(job.key, group.name): (job, group) for job in jobs for group in job.groups}
    for key, name in [each for each in failures if each not in groups][:MOST_BYSTANDERS]:
        queue = run.rollouts[key].queues[name]
        groups[key, name] = queue.job, queue.group
    return [_explain(run, plan, *pair, failures.get(key)) for key, pair in groups.items()]


def _explain(
    run: Run, plan: Plan, job: Job, group: TaskGroup, failure: Failure | None
) -> Explanation:
    world, queue = run.world, run.rollouts[job.key].queues.get(group.name)
    placer = queue.placer if queue else Placer(world, job, group)
    order = next(iter(queue.blocked), None) if queue else None
    holds = Counter([each.node_id for each in world.census(job.key).of(group.name).values()])
    # A node that has one has room for it. Only while others wait does its room for more matter.
    served = holds if job.on_every_node or not order else Counter()
    outgoing = order.previous if order and order.kind == "replace" else None
    if outgoing:
        world.release(outgoing)
    inspector = Inspector(placer, order.index if order else 0)
    usages = [world.usage[each] for each in {**world.state.nodes, **run.stage.nodes}]
    misses, roomless = [], []
    for usage in usages:
        node = usage.node
        obstacles = () if node.id in served else tuple(inspector.obstacles(usage))
        misses.append(Miss(node, obstacles, holds.get(node.id, 0)))
        if obstacles and all(each.step in _AMOUNTS for each in obstacles):
            roomless.append(usage)
    scarce = None
    if failure and queue and order and not job.on_every_node:
        # Each replacement frees its predecessor, so only one that is stuck is sure to need more.
        waiting = failure.unplaced - (0 if queue.canaries_wanted else len(queue.outdated))
        scarce = scarcity(placer, roomless, max(1, waiting))
    if outgoing:
        world.hold(outgoing)
    misses.sort(key=lambda each: (each.distance, -each.holds, by_name(each.node)))
    placements = [
        each
        for each in plan.actions
        if each.scores and (each.allocation.job, each.allocation.group) == (job.key, group.name)
    ]
    hints = misspellings(job, group, [each.node for each in usages])
    if job.stopped:
        hints.append("The job is stopped, so Nomad places nothing for it.")
    return Explanation(
        job.key,
        group.name,
        failure,
        _funnel(inspector.steps, misses),
        tuple(misses),
        scarce,
        tuple(hints),
        tuple(placements),
    )


def _funnel(steps: list[str], misses: list[Miss]) -> tuple[Step, ...]:
    """Without the steps that every node passes."""
    rank = {label: position for position, label in enumerate(steps)}
    dropped = Counter(
        [min([rank[each.step] for each in miss.obstacles]) for miss in misses if miss.obstacles]
    )
    funnel = [Step("all nodes", len(misses))]
    for position in sorted(dropped):
        funnel.append(Step(steps[position], funnel[-1].left - dropped[position]))
    return tuple(funnel)


def alike(misses: Iterable[Miss]) -> list[list[Miss]]:
    """In the same order: the nearest by their very numbers, and the rest by what they lack."""

    def sets(among: Iterable[Miss], key: Callable[[Obstacle], Hashable]) -> list[list[Miss]]:
        found: dict[Hashable, list[Miss]] = {}
        for miss in among:
            found.setdefault(tuple(map(key, miss.obstacles)), []).append(miss)
        return list(found.values())

    exact = sets(misses, lambda each: each.gist)
    rest = (miss for each in exact[_EXACT_SETS:] for miss in each)
    return exact[:_EXACT_SETS] + sets(rest, lambda each: each.step)
