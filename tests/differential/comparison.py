"""Whether a preview came true."""

import re
from collections import Counter, defaultdict

from embedded_agent.model import cpuset
from embedded_agent.model.draft import Draft, EvaluateJob, FailDeployment
from embedded_agent.scheduler.planner import plan as plan_once

LANDS = ("place", "replace", "migrate")
SEEDS_TRIED = 300


def plain(name):
    """A launched job's ID holds the time."""
    return re.sub(r"/(dispatch|periodic)-[0-9a-f-]+", "/child", name)


def live(state, case):
    return {each.id: each for each in state.allocations() if each.live and case.owns(each.job.id)}


def counts(state, case):
    """How many of each group run, and how many of those are outdated."""
    found = Counter()
    for each in live(state, case).values():
        group = plain(each.job.id), each.group
        found[*group, "running"] += 1
        found[*group, "outdated"] += each.job_version != state.jobs[each.job].version
    return +found


def faults(case, draft, plan, real, lab):
    """`real` is the state once the cluster has settled."""
    said, happened = counts(plan.after, case), counts(real, case)
    if said != happened:
        others = (plan_once(plan.state, draft, seed).after for seed in range(SEEDS_TRIED))
        hedged = plan.verdict == "may-not-fit" or any("most common" in w for w in plan.warnings)
        is_chance = hedged and any(counts(each, case) == happened for each in others)
        if not (is_chance or _was_woken(case, plan, happened)):
            yield f"previewed {dict(said)}, and Nomad ended at {dict(happened)}"
        return
    yield from _verdict(case, draft, plan, happened)
    yield from _certainties(case, plan, real)
    before, now = live(plan.state, case).keys(), live(real, case)
    kept = len(before & live(plan.after, case).keys())
    by_lot = any(each.kind == "evict" and not each.certain for each in plan.actions)
    if plan.runs == 1 and not by_lot and kept != len(before & now.keys()):
        yield f"previewed that {kept} allocations run on, and {len(before & now.keys())} did"
    if case.compare_waves or case.compare_scores:
        new = [lab.api("GET", f"/v1/allocation/{each}") for each in now.keys() - before]
        yield from _waves(plan, new) if case.compare_waves else _scores(plan, new)


def _was_woken(case, plan, happened):
    """It warns that some work waits for the next evaluation, which another case may bring."""
    waiting = [each.job for each in plan.notices if each.code == "distinct-property-miscount"]
    again = Draft(tuple(map(EvaluateJob, waiting)))
    return bool(waiting) and counts(plan_once(plan.after, again).after, case) == happened


def _verdict(case, draft, plan, happened):
    # To fail a deployment is to give up its canaries.
    failed = {each.job for each in draft.changes if isinstance(each, FailDeployment)}
    given_up = Counter(
        a.job for a in live(plan.state, case).values() if a.canary and a.job in failed
    )
    short = [
        each
        for each in plan.outcome
        if not each.awaiting_promotion
        and happened[plain(each.job.id), each.group, "running"]
        < min(each.wanted, each.before - given_up[each.job])
    ]
    if plan.verdict == "fits" and short:
        yield f"said to fit, and {short[0].job.id} lost an allocation"
    for each in plan.outcome:
        said = each.running, each.outdated
        real = tuple(happened[plain(each.job.id), each.group, n] for n in ("running", "outdated"))
        if said != real:
            yield f"the outcome of {each.job.id} says {said}, and Nomad ended at {real}"


def _certainties(case, plan, real):
    now = live(real, case)
    spots = {(plain(each.name), each.node_id, each.cores) for each in now.values()}
    ends = {action.old.id for action in plan.actions if action.old and action.kind != "update"}
    for action in plan.actions:
        each = action.allocation
        if not action.certain:
            if case.must_be_certain and action.kind in (*LANDS, "update"):
                yield f"{action.kind} of {each.name} had no choice, and was not called certain"
        elif action.kind in ("stop", "evict"):
            if each.id in now:
                yield f"{action.kind} of {each.name} was called certain, and it still runs"
        elif each.id not in ends and (plain(each.name), each.node_id, each.cores) not in spots:
            where = f"{action.node.name} cores {cpuset.show(each.cores)}"
            yield f"{action.kind} of {each.name} on {where} was called certain, and did not happen"


def _waves(plan, new):
    said, happened = defaultdict(set), defaultdict(set)
    for action in plan.actions:
        if action.kind in LANDS:
            said[action.wave].add(action.new.name)
    for each in sorted(new, key=lambda each: each["CreateIndex"]):
        happened[each["CreateIndex"]].add(each["Name"])
    # A next wave can start as soon as one of the last is healthy, so only the first is exact.
    first = [next(iter(waves.values()), set()) for waves in (said, happened)]
    if first[0] != first[1]:
        yield f"previewed the first wave {sorted(first[0])}, and Nomad's was {sorted(first[1])}"


def _scores(plan, new):
    landings = [action for action in plan.actions if action.kind in LANDS]
    if len(landings) != 1 or len(new) != 1:
        return
    theirs = {each["NodeID"]: each["NormScore"] for each in new[0]["Metrics"]["ScoreMetaData"]}
    for score in landings[0].scores:
        if abs(score.total - theirs.get(score.node.id, 9)) > 1e-6:
            yield f"scored {score.node.name} {score.parts}, and Nomad {theirs.get(score.node.id)}"
