"""Many cases on one server: set them up, preview them, carry them out, and compare."""

import time
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from console.committing.expectation import PlanChanged
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import Draft, LoseNode, RunJob
from embedded_agent.scheduler.planner import preview
from tests.differential.case import Case
from tests.differential.comparison import faults
from tests.differential.families import FAMILIES
from tests.support.commits import commit
from tests.support.lab import Lab

QUIET_S = 1.5


@dataclass
class Result:
    faults: list = field(default_factory=list)
    tally: Counter = field(default_factory=Counter)


def trial(nomad, seed, count, only=""):
    """The seed also decides whether services preempt, and whether nodes are packed or spread."""
    with Lab(nomad=nomad) as lab:
        if seed % 3:
            lab.preemption(algorithm="spread" if seed % 3 == 2 else "binpack")
        cases = [case for case in _cases(seed, count, lab.version) if case.name.startswith(only)]
        _set_up(lab, cases)
        cluster = NomadCluster(Connection(lab.address))
        state = cluster.load()
        cluster.watch(lambda: None)  # or it would refuse to commit on a state that has aged
        drafts = [_draft(case, cluster) for case in cases]
        plans = [preview(state, draft) for draft in drafts]
        for draft, plan in zip(drafts, plans, strict=True):
            _carry_out(lab, cluster, draft, plan)
        _settle(lab)
        real, result = cluster.load(), Result()
        blocked = {each["JobID"] for each in lab.api("GET", "/v1/evaluations", status="blocked")}
        for case, draft, plan in zip(cases, drafts, plans, strict=True):
            found = list(faults(case, draft, plan, real, lab))
            stuck = any(run.job.id in blocked for run in draft.jobs)
            if plan.verdict == "fits" and stuck and _is_short(lab, draft):
                found.append("said to fit, and Nomad is blocked")
            result.faults += [f"{case.name}: {fault}" for fault in found]
            result.tally.update(["cases", plan.verdict])
            result.tally["right"] += not found
            result.tally["certain actions"] += sum(action.certain for action in plan.actions)
        cluster.close()
    return result


def _is_short(lab, draft):
    """A blocked evaluation can outlive its cause, so ask whether anything is still queued."""
    summaries = (lab.api("GET", f"/v1/job/{run.job.id}/summary") for run in draft.jobs)
    return any(group["Queued"] for each in summaries for group in each["Summary"].values())


def _cases(seed, count, version):
    for number in range(count):
        family = FAMILIES[number % len(FAMILIES)]
        name = f"{family.__name__.replace('_', '')}{number}"
        case = Case(name, Random(f"{seed}/{number}"), version)
        family(case)
        yield case


def _set_up(lab, cases):
    for case in cases:
        for node in case.nodes:
            lab.add_node(node)
    for stage in range(max(len(case.before) for case in cases)):
        for step in (case.before[stage] for case in cases if case.before[stage:]):
            if callable(step):
                step(lab)
            else:
                lab.run(step)
        lab.settle(QUIET_S)


def _draft(case, cluster):
    def change(asked):
        if isinstance(asked, dict):
            return RunJob(admit(asked, rules=cluster.state.rules))
        return asked(cluster) if callable(asked) else asked

    return Draft(tuple(map(change, case.changes)))


def _carry_out(lab, cluster, draft, plan):
    if not draft.hypothetical:
        try:
            receipt = commit(cluster, draft, plan)
        except PlanChanged:  # a reschedule delay has passed; the first preview is still judged
            receipt = commit(cluster, draft, preview(cluster.state, draft))
        assert not receipt.error, receipt.error
    for change in draft.changes:
        if isinstance(change, LoseNode):
            lab.set_node_status(change.node_id, "down")


def _settle(lab):
    deadline = time.monotonic() + 120
    lab.settle(QUIET_S)
    while any(node["Drain"] for node in lab.api("GET", "/v1/nodes")):
        assert time.monotonic() < deadline, "a drain did not end"
        lab.settle(QUIET_S)
    lab.settle(2 * QUIET_S)
