"""What an operator agrees to in confirming a plan, and whether a later plan is still that."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from console.reports.changes import job_name
from console.reports.job_diff import changed_fields
from embedded_agent.model.draft import Draft, JobChange, job_changed_by
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import ActionKind, Plan, Verdict
from embedded_agent.model.state import ClusterState


class PlanChanged(NomadtuiError):
    """Nothing was written, and `plan` needs a confirmation of its own."""

    def __init__(self, plan: Plan, reasons: list[str], overtaken: bool) -> None:
        super().__init__("the cluster has changed since the plan: " + "; ".join(reasons))
        self.plan, self.reasons = plan, reasons
        self.overtaken = overtaken  # someone else has changed one of the draft's own jobs


class JobVersion(Struct, frozen=True):
    """The cluster's copy of a job that the draft changes."""

    job: JobKey
    version: int | None = None  # None if the cluster has no such job
    modify_index: int = 0
    stopped: bool = False

    @classmethod
    def of(cls, key: JobKey, state: ClusterState) -> "JobVersion":
        job = state.jobs.get(key)
        return cls(key, job.version, job.modify_index, job.stopped) if job else cls(key)


class GroupEffect(Struct, frozen=True):
    job: JobKey
    group: str
    wanted: int = 0
    running: int = 0
    outdated: int = 0
    actions: dict[ActionKind, int] = {}

    def __str__(self) -> str:
        actions = ", ".join(f"{kind} {count}" for kind, count in sorted(self.actions.items()))
        outdated = f", {self.outdated} outdated" if self.outdated else ""
        return f"{self.running} of {self.wanted} running{outdated} ({actions or 'no action'})"


class Expectation(Struct, frozen=True):
    """Nodes and cores are no part of it, since Nomad picks those at random."""

    verdict: Verdict
    jobs: tuple[JobVersion, ...]
    groups: tuple[GroupEffect, ...]

    @classmethod
    def of(cls, draft: Draft, plan: Plan) -> "Expectation":
        keys = dict.fromkeys(
            job_changed_by(change) for change in draft.changes if isinstance(change, JobChange)
        )
        counts = {(g.job, g.group): (g.wanted, g.running, g.outdated) for g in plan.outcome}
        actions: dict[tuple[JobKey, str], Counter[ActionKind]] = {key: Counter() for key in counts}
        for action in plan.actions:
            group = action.allocation.job, action.allocation.group
            actions.setdefault(group, Counter())[action.kind] += 1
        groups = (
            GroupEffect(*group, *counts.get(group, (0, 0, 0)), dict(kinds))
            for group, kinds in actions.items()
        )
        jobs = (JobVersion.of(key, plan.state) for key in keys)
        return cls(plan.verdict, tuple(jobs), tuple(groups))

    def overtaken(self, state: ClusterState) -> list[str]:
        """A sentence for each of the draft's jobs that someone else has changed since."""
        pairs = ((was, JobVersion.of(was.job, state)) for was in self.jobs)
        return [
            f'the job "{job_name(was.job)}" {_what_befell(was, now)}'
            for was, now in pairs
            if was != now
        ]

    def differences(self, draft: Draft, plan: Plan) -> list[str]:
        """A sentence for each way in which a later plan is not what was expected."""
        return self.overtaken(plan.state) or list(self._other_effects(Expectation.of(draft, plan)))

    def _other_effects(self, later: "Expectation") -> Iterator[str]:
        if later.verdict != self.verdict:
            yield f"the verdict was {self.verdict}, and is now {later.verdict}"
        was, now = ({(g.job, g.group): g for g in each.groups} for each in (self, later))
        for key in was | now:
            if was.get(key) != now.get(key):
                before, after = (side.get(key, "untouched") for side in (was, now))
                yield f"{job_name(key[0])}.{key[1]} was to end {before}, and now ends {after}"


def _what_befell(was: JobVersion, now: JobVersion) -> str:
    if now.version is None:
        return "has been purged"
    if was.version is None:
        return "has been registered by someone else"
    if now.stopped and not was.stopped:
        return "has been stopped"
    return f"has been changed: it was at version {was.version}, and is at version {now.version}"


def require_same_plan(draft: Draft, confirmed: Plan, plan: Plan) -> None:
    """Raises `PlanChanged` unless a yes to `confirmed` is a yes to the later `plan` too."""
    expected = Expectation.of(draft, confirmed)
    if reasons := expected.overtaken(plan.state):
        for each in expected.jobs:
            was, now = confirmed.state.jobs.get(each.job), plan.state.jobs.get(each.job)
            if was and now and (fields := changed_fields(was, now)):
                reasons.append(f"changed in {now.id}: {', '.join(fields)}")
        raise PlanChanged(plan, reasons, overtaken=True)
    if reasons := expected.differences(draft, plan):
        raise PlanChanged(plan, reasons, overtaken=False)
    if broken := _promises(confirmed) - _promises(plan):
        reason = f"{min(broken)[0]} no longer gets the node and cores that were certain"
        raise PlanChanged(plan, [reason], overtaken=False)


def _promises(plan: Plan) -> set[tuple[str, str, int]]:
    placed = (action.new for action in plan.actions if action.certain)
    return {(each.name, each.node_id, each.cores) for each in placed if each}
