"""A plan for scripts to read. Fields may be added, and none may change: see docs/commands.md."""

from msgspec import structs

from console.clusters.jobs import proposed_runs
from console.reports.changes import describe
from console.reports.cluster import Json
from console.reports.job_diff import FieldDiff, Values, job_diff
from console.reports.notices import notice_fields
from console.reports.plan_by_job import job_files
from embedded_agent.model import cpuset
from embedded_agent.model.draft import Draft
from embedded_agent.model.job import JobKey
from embedded_agent.model.plan import Action, Plan
from embedded_agent.model.text import clean


def plan_fields(draft: Draft, plan: Plan, values: Values) -> Json:
    return {
        "verdict": plan.verdict,
        "headline": plan.headline,
        "lost": plan.lost,
        "restarts": plan.restarts,
        "changes": [describe(each, plan.state) for each in draft.changes],
        "diff": [
            diff_fields(run.job.key, each)
            for run in proposed_runs(draft, plan.state)
            for each in job_diff(run, plan.state, values)
        ],
        "jobs": [
            {"namespace": job.namespace, "job": job.id, "file": clean(path) or None, "state": state}
            for job, path, state in map(structs.astuple, job_files(draft, plan.state))
        ],
        "actions": [_action(each) for each in plan.actions],
        "failures": [
            _group(each.job, each.group)
            | {
                "unplaced": each.unplaced,
                "lost": each.lost,
                "wave": each.wave,
                "reason": each.reason,
                "once_promoted": each.once_promoted,
            }
            for each in plan.failures
        ],
        **notice_fields(plan.notices),
        "outcome": [
            _group(each.job, each.group)
            | {
                "wanted": each.wanted,
                "running": each.running,
                "outdated": each.outdated,
                "running_before": each.before,
                "awaiting_promotion": each.awaiting_promotion,
            }
            for each in plan.outcome
        ],
    }


def _group(job: JobKey, group: str | None) -> Json:
    return {"namespace": job.namespace, "job": job.id, "group": group}


def _action(action: Action) -> Json:
    allocation = action.allocation
    return {
        "kind": action.kind,
        "wave": action.wave,
        **_group(allocation.job, allocation.group),
        "name": allocation.name,
        "alloc_id": action.old.id if action.old else None,
        "from_node": action.from_node.name if action.from_node else None,
        "node": action.node.name if action.node else None,
        "cores": cpuset.ids(action.cores),
        "numa_nodes": action.numa_nodes,
        "certain": action.certain,
        "reason": action.reason,
    }


def diff_fields(job: JobKey, diff: FieldDiff) -> Json:
    return _group(job, diff.group or None) | {
        "task": diff.task or None,
        "field": diff.field or None,
        "change": {"+": "added", "-": "removed", "~": "edited"}[diff.sign],
        "forces_replacement": diff.forces_replacement,
        "hidden": diff.withheld,
        "old": diff.old,
        "new": diff.new,
        "lines": [sign + text for sign, text in diff.lines],
    }
