"""One walk: a server, a cluster filled on it, and steps that are previewed and then carried out."""

import time
from collections import Counter
from dataclasses import dataclass, field
from random import Random

from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from embedded_agent.scheduler.planner import preview
from tests.differential.walk import judging, records, workload
from tests.differential.walk.moves import Operator
from tests.differential.walk.settling import Endless, await_retry, settle
from tests.support.lab import Lab

NODES, JOBS = 7, 10


@dataclass
class Result:
    faults: list = field(default_factory=list)
    tally: Counter = field(default_factory=Counter)


def walk(nomad, seed, steps, folder, say=print):
    """Services and batch jobs preempt on odd seeds. Wrong steps are kept below `folder`."""
    with Lab(nomad=nomad) as lab:
        if seed % 2:
            lab.preemption()
        walker = Walker(lab, seed, folder, say)
        try:
            walker.fill()
            while walker.result.tally["steps"] < steps:
                walker.advance()
        finally:
            walker.cluster.close()
    return walker.result


class Walker:
    def __init__(self, lab, seed, folder, say):
        self.lab, self.seed, self.folder, self.say = lab, seed, folder, say
        self.rng, self.result = Random(seed), Result()
        self.operator = Operator(lab, self.rng)
        self.cluster = NomadCluster(Connection(lab.address))
        self.state, self._led_since = None, time.monotonic()

    def fill(self):
        for number in range(NODES):
            self.lab.add_node(workload.some_node(self.rng, f"n{number}"))
        self.operator.state = self.cluster.load()
        for _ in range(JOBS):
            self.lab.run(self.operator.new_job())
        self._settle()

    def advance(self):
        if self.operator.let_something_happen(self.state):
            self._settle()
        self._avoid_retry()
        step = self.operator.next_step(self.state)
        plan = self._take(step)
        self.operator.state = self.state
        waiting = [run.job.key for run in step.draft.jobs if self.operator.can_promote(run.job.key)]
        if waiting and self.rng.random() < 0.5:
            self._take(self.operator.promote(waiting[0]))
            self._report(step, plan, judging.faults_past_promotion(step.draft, plan, self.state))

    def _take(self, step):
        plan = preview(self.state, step.draft)
        step.carry_out(plan)
        self._count(plan)
        try:
            settle(self.lab)
        except Endless as endless:
            self.state = self.cluster.load()
            kind = "verdict" if plan.verdict == "fits" else "endless"
            self._report(step, plan, [(kind, f"{plan.verdict}; Nomad never finishes {endless}")])
            self._stop(endless)
        else:
            self.state = self.cluster.load()
            self._report(step, plan, judging.faults(step.draft, plan, self.state))
        return plan

    def _settle(self):
        try:
            settle(self.lab)
        except Endless as endless:
            self._stop(endless)
        self.state = self.cluster.load()

    def _stop(self, endless):
        self.say(f"seed{self.seed} stops {endless}, which Nomad evaluates without end")
        self.lab.api("DELETE", f"/v1/job/{endless}")
        self._settle()

    def _avoid_retry(self):
        is_rejected = any(each.rejected for each in self.state.blocked.values())
        if is_rejected and await_retry(self._led_since):
            self._settle()

    def _count(self, plan):
        tally, state = self.result.tally, plan.state
        tally.update(["steps", plan.verdict])
        tally["actions"] += len(plan.actions)
        tally["certain"] += sum(action.certain for action in plan.actions)
        tally["steps with blocked jobs"] += bool(state.blocked)
        tally["steps with evictions"] += any(action.kind == "evict" for action in plan.actions)
        ready = [node for node in state.nodes.values() if node.accepts_work]
        tally["memory"] += sum(node.memory_mb for node in ready)
        tally["free memory"] += sum(state.usage(node.id).free_memory_mb for node in ready)

    def _report(self, step, plan, faults):
        if not (faults := list(faults)):
            return
        name = f"seed{self.seed}-step{self.result.tally['steps']}"
        records.save(self.folder / name, step.draft, plan.state, self.state)
        records.save_activity(self.folder / name, self.lab, plan.state.index)
        self.result.tally.update({f"wrong {kind}" for kind, _ in faults})
        for kind, text in faults:
            self.result.faults.append((kind, f"{name}, {step.title}: {text}"))
            self.say(f"{name} [{kind}] {step.title}: {text}")
