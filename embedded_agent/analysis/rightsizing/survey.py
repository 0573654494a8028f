"""Every task of some jobs sized, and the one draft that makes all the changes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct, structs

from embedded_agent.analysis.rightsizing.history import Histories, History, TaskKey
from embedded_agent.analysis.rightsizing.rule import DAY, Rule, period
from embedded_agent.analysis.rightsizing.sizing import Sizing, Subject, size
from embedded_agent.jobspec.edits import with_edits
from embedded_agent.model import cpuset
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.model.plan import Plan
from embedded_agent.model.rules import Rules
from embedded_agent.model.state import ClusterState

SOON_S = 7 * DAY  # for growth to reach a limit


class Survey(Struct, frozen=True):
    rule: Rule
    source: str  # where the history is from, in words
    tasks: tuple[Sizing, ...]  # the most wasteful first
    notices: tuple[Notice, ...] = ()

    def by_risk(self) -> list[Sizing]:
        return sorted(self.tasks, key=lambda each: each.risk, reverse=True)

    def booked(self, resource: str) -> tuple[int, int]:
        """The `cpu` or `memory` of all instances: now, and with the suggestions."""
        pairs = [(each.subject.instances, getattr(each, resource)) for each in self.tasks]
        now = sum(count * request.requested for count, request in pairs)
        return now, now + sum(count * request.change for count, request in pairs)


class SpareNodes(NamedTuple):
    """Sets of nodes that the cluster is proved to do without."""

    before: tuple[Node, ...]
    after: tuple[Node, ...]

    @property
    def freed(self) -> int:
        return len(self.after) - len(self.before)


class Rightsizing(Struct, frozen=True):
    survey: Survey
    draft: Draft
    plan: Plan
    spare: SpareNodes | None = None  # if the draft changes something, and fits


def worth_sizing(state: ClusterState) -> list[JobKey]:
    """Children count towards their parent."""
    return [key for key, job in state.jobs.items() if not (job.parent_id or has_ended(job))]


def has_ended(job: Job) -> bool:
    """A new version would run it again."""
    return job.stopped or job.status == "dead"


def survey(
    state: ClusterState, jobs: Iterable[Job], histories: Histories, rule: Rule, source: str
) -> Survey:
    tasks = [each for job in jobs for each in sizings(state, job, histories, rule)]
    tasks.sort(key=lambda each: (-each.waste, each.key))
    notices = [notice for each in tasks for notice in _notices(each, rule)]
    if tasks and not any(each.history.span_s or each.history.fault for each in tasks):
        text = f"There is no usage of these jobs in {source}."
        notices.append(Notice("usage-missing", text))
    return Survey(rule, source, tuple(tasks), tuple(notices))


def sizings(state: ClusterState, job: Job, histories: Histories, rule: Rule) -> Iterator[Sizing]:
    """The Envoy tasks that a server adds are left out, as they are not the file's to edit."""
    written = {
        (group["Name"], task["Name"])
        for group in job.spec.get("TaskGroups") or ()
        for task in group.get("Tasks") or ()
    }
    for group in job.groups:
        for subject in _subjects(state, job, group):
            if (group.name, subject.key.task) in written:
                history = histories.get(subject.key, History())
                if history.killed_at_mb == 0:  # a file may have been given more already
                    had = memory_limit_in(state.jobs.get(job.key), subject.key, state.rules)
                    history = structs.replace(history, killed_at_mb=had)
                yield size(subject, history, rule)


def memory_limit_in(job: Job | None, key: TaskKey, rules: Rules) -> int:
    """0 if that version of the job is unknown, or has no such task."""
    if job and (group := job.group(key.group)):
        for task in group.tasks:
            if task.name == key.task:
                oversubscribed = rules.oversubscription_in(job.pool)
                return Subject(key, task.resources, oversubscribed=oversubscribed).memory_limit_mb
    return 0


def _subjects(state: ClusterState, job: Job, group: TaskGroup) -> Iterator[Subject]:
    instances = group.count
    if job.on_every_node:
        own = (each for each in state.allocations_of(job.key) if each.group == group.name)
        instances = sum(each.live for each in own)
    for task in group.tasks:
        runs_once = bool(task.lifecycle.hook) and not task.lifecycle.sidecar
        yield Subject(
            TaskKey(job.key, group.name, task.name),
            task.resources,
            instances,
            is_brief=job.runs_to_completion or runs_once,
            oversubscribed=state.rules.oversubscription_in(job.pool),
            core_mhz=_slowest_core(state, job, group) if task.resources.cores else 0,
        )


def _slowest_core(state: ClusterState, job: Job, group: TaskGroup) -> int:
    """The MHz of the slowest core that the group holds, or else of the slowest in its pool."""
    speeds = [
        core.mhz
        for each in state.allocations_of(job.key)
        if each.live and each.group == group.name and (node := state.nodes.get(each.node_id))
        for core in map(node.topology.by_id.get, cpuset.ids(each.cores))
        if core
    ]
    if not speeds:
        nodes = (node for node in state.nodes.values() if job.pool in ("all", node.pool))
        speeds = [mhz for node in nodes for mhz, _ in node.topology.cores_by_speed]
    return min(filter(None, speeds), default=0)


def _notices(sizing: Sizing, rule: Rule) -> Iterator[Notice]:
    key, history = sizing.key, sizing.history
    job, group = key.job, key.group
    if history.fault:
        yield Notice("usage-unusable", f"{key} is not sized: {history.fault}.", job, group)
    if sizing.memory.suggested is None or not history.memory.known:
        return
    if history.includes_cache:
        text = (
            f"{key} reports no rss for some of the time, so its memory includes page cache. "
            "It may need less than is suggested."
        )
        yield Notice("usage-includes-cache", text, job, group)
    silent_s = history.memory.silent_s
    if silent_s >= DAY and sizing.subject.instances and not sizing.subject.is_brief:
        text = f"The history of {key} ended {period(silent_s)} ago."
        yield Notice("usage-ended", text, job, group)
    if (left_s := time_to_limit_s(sizing)) < SOON_S and not rule.look_ahead:
        text = (
            f"The memory of {key} grows by {history.memory.growth_a_day():.0%} a day, which leaves "
            f"it about {period(left_s)}. --look-ahead allows for growth."
        )
        yield Notice("usage-growing", text, job, group)


def time_to_limit_s(sizing: Sizing) -> float:
    """The time until steady growth would take the task's memory to the limit it is to have."""
    history = sizing.history
    peak, growth = history.memory.peak, history.memory.growth_a_day()
    if not (peak and growth) or history.includes_cache:
        return float("inf")
    limit = sizing.memory.requested + sizing.memory.change
    if sizing.memory_max and sizing.subject.oversubscribed:
        limit = sizing.memory_max.requested + sizing.memory_max.change
    return max(0, limit / peak - 1) / growth * DAY


def draft_of(tasks: Iterable[Sizing], runs: Mapping[JobKey, RunJob], rules: Rules) -> Draft:
    """Jobs that only shrink come first, as they make room for those that grow."""
    by_job: dict[JobKey, list[Sizing]] = {}
    for each in tasks:
        if any(each.edits()):
            by_job.setdefault(each.key.job, []).append(each)
    changes = []
    for key in sorted(by_job, key=lambda key: (any(each.grows for each in by_job[key]), key)):
        edits = [edit for each in by_job[key] for edit in each.edits()]
        try:
            changes.append(with_edits(runs[key], edits, rules))
        except NomadtuiError as error:
            raise NomadtuiError(f'the job "{key.id}" cannot be resized: {error}') from None
    return Draft(tuple(changes))
