"""Whether a step's preview came true. It reads the two real states, and asks no scheduler code."""

from collections import Counter

from embedded_agent.model import cpuset
from embedded_agent.model.draft import PromoteJob, RunJob, job_changed_by

# With these, a preview says that Nomad may end at other counts.
HEDGES = {"counts-vary", "system-job-lingers"}


def faults(draft, plan, real):
    """Pairs of a kind, which is `verdict`, `certain` or `counts`, and what was wrong."""
    short = shortfalls(draft, plan.state, real)
    if plan.verdict == "fits" and short:
        yield "verdict", f"said to fit, and {short[0]}"
    if plan.verdict == "does-not-fit" and plan.immediate_failures and not short:
        yield "verdict", f"said not to fit ({plan.headline}), and it did"
    for fault in _false_certainties(plan, real):
        yield "certain", fault
    is_hedged = plan.verdict == "may-not-fit" or any(each.code in HEDGES for each in plan.notices)
    said, happened = _counts(plan.after), _counts(real)
    if said != happened and not is_hedged:
        yield "counts", f"previewed {dict(said - happened)} more, {dict(happened - said)} fewer"


def faults_past_promotion(draft, plan, promoted):
    """A verdict covers the rollout past the promotion that has now been made."""
    short = shortfalls(draft, plan.state, promoted)
    if plan.verdict == "fits" and short:
        yield "verdict", f"said to fit once promoted, and {short[0]}"
    if plan.verdict == "does-not-fit" and not plan.immediate_failures and not short:
        yield "verdict", f"said not to fit ({plan.headline}), and it did"


def shortfalls(draft, before, real):
    """The groups that lost what they still want, and the draft's own that are not rolled out."""
    asked = {job_changed_by(c) for c in draft.changes if isinstance(c, RunJob | PromoteJob)}
    found = []
    for key, job in real.jobs.items():
        for group in job.groups:
            if group.count and not job.stopped:
                judge = _system_shortfall if job.on_every_node else _shortfall
                if what := judge(job, group, before, real, key in asked):
                    found.append(f"{job.id}.{group.name} {what}")
    return found


def _of(state, job, group):
    return [each for each in state.allocations_of(job.key) if each.group == group.name]


def _shortfall(job, group, before, real, is_asked):
    ran, runs = ([each for each in _of(state, job, group) if each.live] for state in (before, real))
    ended = [a for a in _of(real, job, group) if a.desired == "run" and not (a.live or a.replaced)]
    if job.runs_to_completion:
        ended = [each for each in ended if each.job_version == job.version]
    wanted = group.count - sum(each.status == "complete" for each in ended)
    deployment = real.deployments.get(job.key)
    is_current = deployment and deployment.job_version == job.version
    progress = deployment.groups.get(group.name) if is_current else None
    if progress and progress.canaries and not progress.promoted:
        if sum(not a.canary for a in runs) < min(wanted, sum(not a.canary for a in ran)):
            return "lost an allocation"
        if deployment.status != "failed":
            canaries = sum(each.canary for each in runs)
            if canaries < sum(a.canary and a.job_version == job.version for a in ran):
                return "lost a canary"
            waits = any(each.reschedule == "blocked" for each in ended)
            return "lacks a canary" if is_asked and (canaries < progress.canaries or waits) else ""
    elif len(runs) < min(wanted, len(ran)):
        return "lost an allocation"
    if not is_asked:
        return ""
    if any(each.job_version != job.version for each in runs):
        return "has outdated allocations"
    # One that has failed for good keeps its place, which a preview warns of.
    failed = sum(each.status == "failed" and not each.reschedule for each in ended)
    is_queued = job.key in real.blocked and len(runs) < wanted and _has_one_group(job)
    return "lacks allocations" if len(runs) + failed < wanted or is_queued else ""


def _has_one_group(job):
    return len(job.groups) == 1


def _system_shortfall(job, group, before, real, is_asked):
    classes = {each.right for each in group.constraints if each.left == "${node.class}"}
    ready = [node for node in real.nodes.values() if node.accepts_work]
    suited = {node.id for node in ready if not classes or node.node_class in classes}
    ran, runs = ([each for each in _of(state, job, group) if each.live] for state in (before, real))
    if suited & {each.node_id for each in ran} - {each.node_id for each in runs}:
        return "lost an allocation"
    current = {each.node_id for each in runs if each.job_version == job.version}
    return "misses a node" if is_asked and (suited - current or not (suited or current)) else ""


def _false_certainties(plan, real):
    before = {each.id for each in plan.state.allocations()}
    now = {each.id: each for each in real.allocations()}
    new = Counter((a.name, a.node_id, a.cores) for a in now.values() if a.id not in before)
    for action in plan.actions:
        if not action.certain:
            continue
        each = action.allocation
        if action.kind == "update" and each.id in before:
            became = now[each.id]
            happened = (became.job_version, became.cores) == (each.job_version, each.cores)
        elif action.kind in ("stop", "evict"):
            happened = each.id not in now or not now[each.id].live
        else:
            happened = (each.name, each.node_id, each.cores) in new
        if not happened:
            node = plan.after.nodes[each.node_id].name
            where = f"{node} cores {cpuset.show(each.cores)}" if each.cores else node
            yield f"{action.kind} of {each.name} on {where} was certain, and did not happen"


def _counts(state):
    """How many of each group run, as its newest version or as an older one."""
    return Counter(
        f"{each.job.id}.{each.group}"
        + ("" if each.job_version == state.jobs[each.job].version else " (outdated)")
        for each in state.allocations()
        if each.live
    )
