"""`capacity` against a real server: the nodes that it names are added, or one fewer.

`python -m tests.differential.buying FIRST_SEED COUNT` prints the figures.
"""

import copy
import os
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from itertools import combinations, count

from console.clusters.choice import ClusterChoice
from embedded_agent.model.draft import Draft, LoseNode
from embedded_agent.scheduler import planner, staging
from tests.support.cli import nomadtui
from tests.support.lab import Lab, make_job, make_node

MACHINES = {
    "small": {"cores": 4, "memory_mb": 8192},
    "lean": {"cores": 12, "memory_mb": 8192},
    "roomy": {"cores": 8, "memory_mb": 32768},
}
PRICES = {"small": 2, "lean": 4, "roomy": 5}
TRIES = 4  # with one fewer, until Nomad fails
_serial = count()


class Case:
    def __init__(self, seed):
        rng = random.Random(seed)
        self.nodes = [rng.choice(list(MACHINES)) for _ in range(rng.randint(2, 4))]
        self.jobs = [_service(rng, f"svc-{number}") for number in range(rng.randint(1, 3))]
        if rng.random() < 0.5:
            agent = make_job("agent", job={"Type": "system"}, CPU=500, MemoryMB=1024)
            self.jobs.insert(0, agent)
        self.factor = rng.randint(2, 4)
        self.survive = rng.choice([0, 1, 1, 1, 2])
        self.shapes = rng.sample(list(MACHINES), rng.choice([0, 1, 1, 2, 3]))

    def flags(self):
        flags = ["--scale", f"svc-*={self.factor}x", "--survive", self.survive]
        for name in self.shapes:
            cores, memory = MACHINES[name].values()
            flags += ["--shape", f"{name}:cores={cores},memory={memory},price={PRICES[name]}"]
        return flags


def _service(rng, name):
    group = rng.choice(
        [
            {},
            {},
            {},
            {"Constraints": [{"Operand": "distinct_hosts", "RTarget": "true"}]},
            {"Networks": [{"ReservedPorts": [{"Label": "http", "Value": 8080}]}]},
            {"Update": {"MaxParallel": 50, "Canary": rng.randint(1, 4), "AutoPromote": True}},
        ]
    )
    cpu = rng.choice([{"CPU": rng.choice([500, 1500, 3000, 4500])}, {"Cores": rng.randint(1, 3)}])
    memory = rng.choice([512, 1500, 3000, 5000])
    return make_job(name, rng.randint(1, 3), group=group, MemoryMB=memory, **cpu)


class Trial:
    """The case, built afresh on the server and asked about."""

    def __init__(self, lab, case):
        self.lab, self.case = lab, case
        self.datacenter = f"dc{next(_serial)}"
        self.jobs = {}

    def __enter__(self):
        for number, machine in enumerate(self.case.nodes):
            self._add(f"{machine}-{number}", machine)
        for job in self.case.jobs:
            self._run(job | {"ID": f"{job['ID']}-{self.datacenter}"})
            if job["Type"] == "system":
                self.lab.settle(0.1)
        self._is_short()
        asked = nomadtui(
            "capacity", *self.case.flags(), "--address", self.lab.address, "--format=json"
        )
        assert asked.code in (0, 1), asked
        self.additions = asked.json["add"]
        return self

    def __exit__(self, *_):
        for job_id in self.jobs:
            self.lab.api("DELETE", f"/v1/job/{job_id}", purge="true")
        self.lab.settle(0.1)
        for node_id in list(self.lab.nodes):
            self.lab.api("PUT", f"/v1/node/{node_id}/purge")
            del self.lab.nodes[node_id]

    def fails(self, event, without=None):
        """Whether Nomad leaves work unplaced. `without` is the addition that gets one fewer."""
        for at, each in enumerate(self.additions):
            machine = each["shape"] if self.case.shapes else each["like"].partition("-")[0]
            for number in range(each["count"] - (each is without)):
                self._add(f"new-{at}-{number}", machine)
        self.lab.settle(0.1)
        for job in self._services():
            job["TaskGroups"][0]["Count"] *= self.case.factor
            self._run(job)
        if self._is_short():
            return True
        if event == "loss":
            for node_id in self._worst_loss():
                self.lab.set_node_status(node_id, "down")
        elif event == "rollout":
            job = max(self.with_canaries(), key=self._chance_to_stall(without))
            job["TaskGroups"][0]["Tasks"][0]["Env"] = {"NEXT": "1"}
            self._run(job)
        return self._is_short()

    def with_canaries(self):
        return [job for job in self._services() if "Update" in job["TaskGroups"][0]]

    def _chance_to_stall(self, addition):
        named = addition and addition["with_one_fewer"]["job"]
        return lambda job: (job["ID"] == named, job["TaskGroups"][0]["Update"]["Canary"])

    def _services(self):
        return [job for job in self.jobs.values() if job["Type"] == "service"]

    def _add(self, name, machine):
        node = make_node(name, datacenter=self.datacenter, numa_nodes=1, **MACHINES[machine])
        self.lab.add_node(node)

    def _run(self, job):
        self.jobs[job["ID"]] = job = copy.deepcopy(job)
        self.lab.run(job)

    def _worst_loss(self):
        """Only one loss can be carried out, so it is the one that most simulated runs fail."""
        with closing(ClusterChoice(address=self.lab.address).open(thorough=True)) as cluster:
            state = cluster.load()

        def harm(node_ids):
            stage = staging.stage(state, Draft(tuple(map(LoseNode, node_ids))))
            trials = [planner.trial(stage, seed) for seed in range(4)]
            moved = sum(a.memory_mb for each in node_ids for a in state.allocations_on(each))
            return sum(bool(each.short) for each in trials), moved

        return max(combinations(state.nodes, min(self.case.survive, len(state.nodes))), key=harm)

    def _is_short(self):
        """By Nomad's own records: a service lacks allocations, and its evaluation is blocked."""
        deadline, blocked_before = time.monotonic() + 60, False
        while time.monotonic() < deadline:
            self.lab.settle(0.6 if blocked_before else 0.15)
            short = {job["ID"] for job in self._services() if not self._is_whole(job)}
            if not short:
                return False
            waiting = self.lab.api("GET", "/v1/evaluations", status="blocked")
            is_blocked = short <= {each["JobID"] for each in waiting}
            if is_blocked and blocked_before:
                return True
            blocked_before = is_blocked
        raise TimeoutError(f"{short} neither runs nor waits for room")

    def _is_whole(self, job):
        version = self.lab.api("GET", f"/v1/job/{job['ID']}")["Version"]
        live = [
            each["JobVersion"]
            for each in self.lab.api("GET", f"/v1/job/{job['ID']}/allocations")
            if (each["DesiredStatus"], each["ClientStatus"]) == ("run", "running")
            and self.lab.nodes[each["NodeID"]]["Status"] == "ready"
        ]
        return live == [version] * job["TaskGroups"][0]["Count"]


def is_enough(lab, case):
    with Trial(lab, case) as trial:
        has_canaries = bool(trial.with_canaries())
        if trial.fails("loss" if case.survive else "changes"):
            return False
    if has_canaries:
        with Trial(lab, case) as trial:
            return not trial.fails("rollout")
    return True


def with_one_fewer(lab, case, tries=TRIES):
    """For each try: the share of futures that the answer says fail, and whether Nomad failed."""
    for number in range(tries):
        with Trial(lab, case) as trial:
            if not trial.additions:
                return
            addition = trial.additions[number % len(trial.additions)]
            told = addition["with_one_fewer"]
            failed = trial.fails(told["during"], without=addition)
        yield told["failing_futures"] / told["futures"], failed
        if failed:
            return


def main(first, number):
    tally = Counter()
    with Lab() as lab, tempfile.TemporaryDirectory() as home:
        os.environ["NOMADTUI_HOME"] = home
        for seed in range(first, first + number):
            case = Case(seed)
            enough, tries = is_enough(lab, case), list(with_one_fewer(lab, case))
            print(f"seed {seed}: enough {enough}; one fewer (odds, failed) {tries}", flush=True)
            tally.update(["cases", "enough" if enough else "NOT ENOUGH"])
            if tries:
                said = "surely" if tries[0][0] == 1 else "by chance"
                outcome = f"failed on try {len(tries)}" if tries[-1][1] else "never failed"
                tally[f"one fewer fails {said}: {outcome}"] += 1
    for what, times in sorted(tally.items()):
        print(f"{times:4} {what}")
    return tally["NOT ENOUGH"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
