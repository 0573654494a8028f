"""The remedies for one badly pinned task: a move, another core count, or a client setting."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from math import ceil
from typing import Literal, NamedTuple

from msgspec import structs

from embedded_agent.analysis.pinning.landings import Odds
from embedded_agent.analysis.pinning.proving import Attempt, Prover
from embedded_agent.analysis.pinning.sites import Shape, Site
from embedded_agent.analysis.pinning.withholding import cores_to_withhold
from embedded_agent.analysis.suggestions.constraint_edits import with_constraints
from embedded_agent.jobspec.edits import edited
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import (
    Change,
    Edit,
    JobField,
    RescheduleAllocation,
    ReserveCores,
    RunJob,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey, Task, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.pinning import Problem
from embedded_agent.model.resources import Constraint
from embedded_agent.model.text import plural

Kind = Literal["move", "edit", "setting"]

NODE_NAME = "${node.unique.name}"
MOST_EXCLUDED = 3  # nodes, in constraints
COUNTS_TRIED = 3
# Shares of the nodes with room that could give bad cores. A reschedule is worth trying up to the
# first, and a likely remedy is worth showing beside a certain one below the second.
FAIR_ODDS, GOOD_ODDS = 0.25, 0.1


class Remedy(NamedTuple):
    """It fits, evicts nobody, and ends its problem.

    In the scheduler's run it makes no new one, though a setting answers only for its own node.
    """

    kind: Kind
    words: str
    how: str  # the command to run, or the text to add
    changes: tuple[Change, ...]  # a setting is only supposed, and cannot be committed
    restarts: int
    doubt: str = ""  # why Nomad's own run may yet pin badly; nothing if none can
    risk: float = 0  # the share of the nodes with room on which it could

    @property
    def certain(self) -> bool:
        return not self.doubt


class Remedies:
    """Finds them on one state. A change to a job or a node is judged once, whoever it helps."""

    def __init__(self, prover: Prover, staged: Mapping[JobKey, RunJob]) -> None:
        """An edit to one of the `staged` jobs is made on top of what is staged."""
        self._prover, self._state, self._staged = prover, prover.state, staged
        self._edits: dict[tuple[JobKey, str], list[tuple[Remedy, Attempt]]] = {}
        self._settings: dict[ReserveCores, tuple[Remedy, Attempt] | None] = {}

    def of(self, problem: Problem) -> list[Remedy]:
        """The problem's remedies: the certain ones first, and then those that restart least."""
        found = self._setting(problem)
        for way in (self._move, self._edit):
            for allocation in reversed(problem.allocations):
                if remedies := self._tried(way, problem.node, allocation):
                    found += remedies
                    break
        if any(each.certain for each in found):
            found = [each for each in found if each.risk < GOOD_ODDS or each.kind == "setting"]
        return sorted(
            found, key=lambda each: (not each.certain, each.kind == "setting", each.restarts)
        )

    def _tried(
        self,
        way: Callable[[Node, Allocation, Job, TaskGroup], list[Remedy]],
        node: Node,
        allocation: Allocation,
    ) -> list[Remedy]:
        job = self._state.jobs.get(allocation.job)
        group = job.group(allocation.group) if job else None
        return way(node, allocation, job, group) if job and group else []

    def _proved(self, kind: Kind, words: str, how: str, attempt: Attempt) -> Remedy | None:
        if not self._prover.fits(attempt):
            return None
        (roomy, risky), doubt = attempt.odds, ""
        if self._state.rules.edition == "enterprise":
            doubt = "how Nomad Enterprise picks cores is not public"
        elif risky and len(roomy) > 1:
            share = f"{len(risky):,} of the {len(roomy):,} with room"
            doubt = f"Nomad picks the node, and {share} could give bad cores"
        elif risky:
            doubt = "the order of the moves, or Nomad's choice of GPU, could give bad cores"
        changes, risk = attempt.draft.changes, attempt.odds.risk
        return Remedy(kind, words, how, changes, attempt.plan.restarts, doubt, risk)

    def _run(self, job: Job) -> RunJob:
        return self._staged.get(job.key) or RunJob(job)

    # A move

    def _move(self, node: Node, allocation: Allocation, job: Job, group: TaskGroup) -> list[Remedy]:
        if job.on_every_node:
            return []
        odds, remedy = self._prover.odds_of_moving(allocation), None
        is_by_lot = self._state.rules.quirks
        if odds.roomy and (odds.risk <= FAIR_ODDS or not is_by_lot):
            remedy = self._reschedule(allocation, job)
        if not (remedy and remedy.certain) and not job.parent_id:
            steered = self._steered_move(node, allocation, job, group, odds)
            remedy = steered if steered and (steered.certain or not remedy) else remedy
        return [remedy] if remedy else []

    def _reschedule(self, allocation: Allocation, job: Job) -> Remedy | None:
        attempt = self._prover.attempt(RescheduleAllocation(job.key, allocation.id))
        if not attempt or attempt.bad_nodes:
            return None
        how = _command("nomad", "alloc", "stop", *_namespace(job, "-"), allocation.id[:8])
        return self._proved("move", _move_words(allocation, attempt, "Reschedule"), how, attempt)

    def _steered_move(
        self, node: Node, allocation: Allocation, job: Job, group: TaskGroup, odds: Odds
    ) -> Remedy | None:
        """Constraints keep the group off the few bad nodes, or a lone allocation on a good one."""
        nodes, (roomy, risky) = self._state.nodes, odds
        bad = risky | {node.id}
        good = roomy - bad
        if good and len(bad) <= MOST_EXCLUDED:
            names = sorted({nodes[each].name for each in bad})
            constraints = [Constraint(NODE_NAME, "!=", name) for name in names]
        elif good and group.count == 1:
            constraints = [Constraint(NODE_NAME, "=", min(nodes[each].name for each in good))]
        else:
            return None
        with suppress(NomadtuiError):
            run = with_constraints(self._run(job), group.name, constraints, self._state.rules)
            attempt = self._prover.attempt(run)
            if attempt and not attempt.bad_nodes and attempt.replacement_of(allocation):
                noun = "constraint" if len(constraints) == 1 else "constraints"
                added = " and ".join(map(str, constraints))
                how = f'add the {noun} {added} to the group "{group.name}"'
                return self._proved("move", _move_words(allocation, attempt, "Move"), how, attempt)
        return None

    # An edit

    def _edit(self, node: Node, allocation: Allocation, job: Job, group: TaskGroup) -> list[Remedy]:
        if job.parent_id:  # its parent's edit would reach only later children
            return []
        if (key := (job.key, group.name)) not in self._edits:
            ways = (self._affinities(group), self._counts(node, job, group))
            self._edits[key] = list(filter(None, (self._best(job, each) for each in ways)))
        return [
            remedy for remedy, attempt in self._edits[key] if attempt.replacement_of(allocation)
        ]

    def _best(self, job: Job, edits: Iterator[tuple[Edit, str]]) -> tuple[Remedy, Attempt] | None:
        """The first that is certain, or else the first that is likely."""
        best = None
        for edit, words in edits:
            try:
                attempt = self._prover.attempt(edited(self._run(job), edit, self._state.rules))
            except NomadtuiError:
                continue
            if not attempt or attempt.bad_nodes or (best and attempt.odds.risky):
                continue
            setting = f"{edit.field}={edit.value}"
            how = _command("nomadtui", "apply", *_namespace(job), "--job", job.id, "--set", setting)
            if remedy := self._proved("edit", f"Give {job.id}.{words}", how, attempt):
                best = remedy, attempt
                if remedy.certain:
                    break
        return best

    def _affinities(self, group: TaskGroup) -> Iterator[tuple[Edit, str]]:
        """The community edition refuses them, and Enterprise's choice cannot be proved."""
        if self._state.rules.quirks:
            return
        for task in group.tasks:
            if task.resources.cores > 1 and task.resources.numa.affinity != "require":
                edit = Edit(JobField("numa", group.name, task.name), "require")
                yield edit, f"{group.name}/{task.name} the NUMA affinity require"

    def _counts(self, node: Node, job: Job, group: TaskGroup) -> Iterator[tuple[Edit, str]]:
        """The nearest counts with which the group's allocations on this node would all lie well.

        Below a third of its cores, or above twice as many, it would be another task.
        """
        here = self._state.usage(node.id).allocations
        staying = [each for each in here if (each.job, each.group) != (job.key, group.name)]
        site, own = Site(node, staying), len(here) - len(staying)
        for task in group.tasks:
            now = task.resources.cores
            nearest = sorted(
                set(range(ceil(now / 3), 2 * now + 1)) - {now}, key=lambda n: (abs(n - now), n)
            )
            good = (n for n in nearest if site.takes_well(_resized(group, task, n), own))
            for count in islice(good, COUNTS_TRIED):
                words = f"{group.name}/{task.name} {plural(count, 'core')} in place of {now}"
                yield Edit(JobField("cores", group.name, task.name), count), words

    # A setting

    def _setting(self, problem: Problem) -> list[Remedy]:
        node = problem.node
        withheld = cores_to_withhold(problem, self._state.usage(node.id))
        if not withheld or not node.topology.usable & ~withheld:
            return []
        reserved = cpuset.of(core.id for core in node.topology.cores if core.state == "reserved")
        change = ReserveCores(node.id, reserved | withheld)
        if change not in self._settings:
            self._settings[change] = self._withholding(node, change)
        found = self._settings[change]
        helps = found and any(found[1].replacement_of(each) for each in problem.allocations)
        return [found[0]] if found and helps else []

    def _withholding(self, node: Node, change: ReserveCores) -> tuple[Remedy, Attempt] | None:
        withheld = change.cores & node.topology.usable
        displaced = [
            a for a in self._state.allocations_on(node.id) if a.live and a.cores & withheld
        ]
        how = (
            f'set reservable_cores = "{cpuset.show(node.topology.usable & ~withheld)}", restart the'
            f" client, and stop {', '.join(sorted(each.name for each in displaced))}"
        )
        attempt = self._prover.attempt(change)
        if not attempt or node.id in attempt.bad_nodes:
            return None
        remedy = self._proved(
            "setting", f"Withhold {cpuset.named(withheld)} of {node.name}", how, attempt
        )
        return (remedy, attempt) if remedy else None


def _resized(group: TaskGroup, task: Task, cores: int) -> Shape:
    resized = structs.replace(task.resources, cores=cores)
    return Shape.of(resized if each is task else each.resources for each in group.tasks)


def _move_words(allocation: Allocation, attempt: Attempt, verb: str) -> str:
    action = attempt.replacement_of(allocation)
    if not (action and action.node and action.certain):
        return f"{verb} {allocation.name}"
    return f"{verb} {allocation.name} to {cpuset.named(action.cores)} of {action.node.name}"


def _namespace(job: Job, dashes: str = "--") -> list[str]:
    return [] if job.namespace == "default" else [f"{dashes}namespace", job.namespace]


def _command(*words: str) -> str:
    return shlex.join(words)
