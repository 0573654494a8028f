"""One walk: a server, a cluster filled on it, and steps that are previewed and then carried out."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from embedded_agent.scheduler.planner import preview
from tests.differential.walk import judging, records, workload
from tests.differential.walk.moves import Operator
from tests.differential.walk.settling import settle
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
        self.state = None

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
        self._settle()
        self._count(plan)
        self._report(step, plan, judging.faults(step.draft, plan, self.state))
        return plan

    def _settle(self):
        settle(self.lab)
        self.state = self.cluster.load()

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
        records.save(self.folder / name, self.lab, self.cluster, step.draft, plan.state, self.state)
        self.result.tally.update({f"wrong {kind}" for kind, _ in faults})
        for kind, text in faults:
            self.result.faults.append((kind, f"{name}, {step.title}: {text}"))
            self.say(f"{name} [{kind}] {step.title}: {text}")
