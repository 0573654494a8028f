"""What operators do. Each move gives a step, or None if the cluster offers no chance for it."""

from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple
from uuid import uuid4

from embedded_agent.jobspec.admission import admit
from embedded_agent.model import draft as changes
from embedded_agent.model.draft import Draft
from tests.differential.walk import workload

MOST_JOBS, MOST_NODES, FEWEST_NODES = 14, 10, 5


class Step(NamedTuple):
    title: str
    draft: Draft
    carry_out: Callable  # given the plan. It uses Nomad's API, and none of our code


class Operator:
    def __init__(self, lab, rng):
        self.lab, self.rng = lab, rng
        self.state = None  # the cluster, as last loaded

    def next_step(self, state):
        """It adds work to a cluster with room to spare, and relieves one where many jobs wait."""
        self.state = state
        growth, relief = (1, 4) if len(state.blocked) > 2 else (3, 1)
        weights = {
            self.resize: 10,
            self.scale: 8,
            self.constrain: 3,
            self.prioritise: 3,
            self.change_update: 2,
            self.run_again: 2,
            self.revert: 3,
            self.run_new: 2 * growth,
            self.stop: 2 * relief,
            self.swap: 2,
            self.promote: 8,
            self.fail_deployment: 2,
            self.stop_allocation: 3,
            self.drain: 4,
            self.cordon: 1,
            self.reopen: 4 * relief,
            self.lose_node: 2,
            self.add_node: 2 * relief,
        }
        while True:
            (move,) = self.rng.choices(list(weights), list(weights.values()))
            if step := move():
                return step

    def _pick(self, options):
        options = sorted(options)
        return self.rng.choice(options) if options else None

    def _running(self):
        return [key for key, job in self.state.jobs.items() if not job.stopped]

    def _nodes(self, eligible):
        ready = [node for node in self.state.nodes.values() if node.status == "ready"]
        return {node.name: node.id for node in ready if node.eligible == eligible}

    def _run(self, title, spec, carry_out=None):
        change = changes.RunJob(admit(deepcopy(spec), rules=self.state.rules))
        register = carry_out or (lambda plan: self.lab.run(spec))
        return Step(f"{title} {spec['ID']}", Draft((change,)), register)

    def _edit(self, title, change, kinds=("service", "batch", "system")):
        """`change` is given a job as the server has it, and one of its groups."""
        key = self._pick(key for key in self._running() if self.state.jobs[key].type in kinds)
        if key is None:
            return None
        spec = self.lab.api("GET", f"/v1/job/{key.id}")
        change(spec, self.rng.choice(spec["TaskGroups"]))
        return self._run(title, spec)

    def _post(self, title, change, path, body=None, method="POST"):
        return Step(title, Draft((change,)), lambda plan: self.lab.api(method, path, body))

    def resize(self):
        def change(job, group):
            sizes = workload.MEMORIES[:3] if job["Type"] == "system" else workload.MEMORIES
            memory = self.rng.choice(sizes) + self.rng.randrange(50)
            group["Tasks"][0]["Resources"]["MemoryMB"] = memory

        return self._edit("resize", change)

    def scale(self):
        def change(job, group):
            group["Count"] = self.rng.choice(
                [n for n in (0, 1, 2, 2, 3, 3, 4, 5) if n != group["Count"]]
            )

        return self._edit("scale", change, ("service", "batch"))

    def constrain(self):
        def change(job, group):
            group["Constraints"] = workload.some_constraints(self.rng, job["Type"])

        return self._edit("constrain", change)

    def prioritise(self):
        def change(job, group):
            job["Priority"] = self.rng.choice(workload.PRIORITIES)

        return self._edit("prioritise", change)

    def change_update(self):
        def change(job, group):
            group["Update"] |= workload.some_update(self.rng)
            workload.promote_automatically(job, self.rng.random() < 0.4)

        return self._edit("change the update block of", change, ("service",))

    def run_again(self):
        return self._edit("run again", lambda job, group: None)

    def revert(self):
        if not (key := self._pick(self._running())):
            return None
        versions = self.lab.api("GET", f"/v1/job/{key.id}/versions")["Versions"][1:]
        if not (versions := [each for each in versions if not each["Stop"]]):
            return None
        spec = self.rng.choice(versions)
        path, body = f"/v1/job/{key.id}/revert", {"JobID": key.id, "JobVersion": spec["Version"]}
        return self._run("revert", spec, lambda plan: self.lab.api("POST", path, body))

    def run_new(self):
        """A new job, or one that was stopped."""
        stopped = self._pick(key for key, job in self.state.jobs.items() if job.stopped)
        if len(self._running()) >= MOST_JOBS:
            return None
        if stopped and self.rng.random() < 0.5:
            spec = self.lab.api("GET", f"/v1/job/{stopped.id}") | {"Stop": False}
            return self._run("start", spec)
        return self._run("run", self.new_job())

    def new_job(self):
        systems = sum(self.state.jobs[key].type == "system" for key in self._running())
        kind = self.rng.choices(("service", "batch", "system"), (7, 2, 2 if systems < 2 else 0))[0]
        spec = workload.some_job(self.rng, f"{kind}{self.rng.randrange(10**4)}", kind)
        workload.promote_automatically(spec, self.rng.random() < 0.4)
        return spec

    def stop(self):
        key = self._pick(self._running())
        return key and self._post(
            f"stop {key.id}", changes.StopJob(key), f"/v1/job/{key.id}", method="DELETE"
        )

    def swap(self):
        """One draft that stops a job and runs another."""
        if not (stop := self.stop()):
            return None
        run = self._run("run", self.new_job())

        def carry_out(plan):
            stop.carry_out(plan)
            run.carry_out(plan)

        draft = Draft(stop.draft.changes + run.draft.changes)
        return Step(f"{stop.title} and {run.title}", draft, carry_out)

    def promote(self, key=None):
        key = key or self._pick(filter(self.can_promote, self._running()))
        if key is None:
            return None
        deployment = self.state.deployments[key].id
        path, body = (
            f"/v1/deployment/promote/{deployment}",
            {"DeploymentID": deployment, "All": True},
        )
        return self._post(f"promote {key.id}", changes.PromoteJob(key), path, body)

    def can_promote(self, key):
        deployment = self.state.deployments.get(key)
        if not (deployment and deployment.awaits_promotion):
            return False
        canaries = [a.group for a in self.state.allocations_of(key) if a.live and a.canary]
        return all(
            canaries.count(name) >= each.canaries for name, each in deployment.groups.items()
        )

    def fail_deployment(self):
        deployments = self.state.deployments
        key = self._pick(key for key, each in deployments.items() if each.status == "running")
        if key is None:
            return None
        deployment = deployments[key].id
        change, path = changes.FailDeployment(key, deployment), f"/v1/deployment/fail/{deployment}"
        return self._post(f"fail {key.id}", change, path, {"DeploymentID": deployment})

    def stop_allocation(self):
        if not (each := self.some_allocation(("service", "system"))):
            return None
        change, path = (
            changes.RescheduleAllocation(each.job, each.id),
            f"/v1/allocation/{each.id}/stop",
        )
        return self._post(f"stop {each.name}", change, path)

    def some_allocation(self, kinds):
        jobs = self.state.jobs
        live = [a for a in self.state.allocations() if a.live and jobs[a.job].type in kinds]
        return self.rng.choice(sorted(live, key=lambda each: each.name)) if live else None

    def _spare_node(self):
        nodes = self._nodes(eligible=True)
        name = self._pick(nodes) if len(nodes) > FEWEST_NODES else None
        return name, nodes.get(name)

    def drain(self):
        name, node = self._spare_node()
        path, body = f"/v1/node/{node}/drain", {"DrainSpec": {"Deadline": 3600 * 10**9}}
        return name and self._post(f"drain {name}", changes.DrainNode(node), path, body)

    def cordon(self):
        name, node = self._spare_node()
        path, body = f"/v1/node/{node}/eligibility", {"Eligibility": "ineligible"}
        return name and self._post(
            f"cordon {name}", changes.SetEligibility(node, False), path, body
        )

    def reopen(self):
        nodes = self._nodes(eligible=False)
        if not (name := self._pick(nodes)):
            return None
        path, body = f"/v1/node/{nodes[name]}/eligibility", {"Eligibility": "eligible"}
        return self._post(f"reopen {name}", changes.SetEligibility(nodes[name], True), path, body)

    def lose_node(self):
        name, node = self._spare_node()
        draft = Draft((changes.LoseNode(node),))
        return name and Step(
            f"lose {name}", draft, lambda plan: self.lab.set_node_status(node, "down")
        )

    def add_node(self):
        nodes = self._nodes(eligible=True) | self._nodes(eligible=False)
        copied = {
            node.name.removesuffix("-new-1")
            for node in self.state.nodes.values()
            if "-new" in node.name
        }
        name = self._pick(nodes.keys() - copied)
        if name is None or len(nodes) >= MOST_NODES:
            return None

        def join(plan):
            (new,) = (node for node in plan.after.nodes.values() if node.id not in plan.state.nodes)
            twin = deepcopy(self.lab.nodes[nodes[name]])
            self.lab.add_node(twin | {"ID": new.id, "Name": new.name, "SecretID": str(uuid4())})

        return Step(f"add a node like {name}", Draft((changes.AddNode(nodes[name]),)), join)

    def let_something_happen(self, state):
        """What nobody previews: a task crashes, batch work ends, or Nomad collects its garbage."""
        self.state, chance = state, self.rng.random()
        if chance < 0.12 and (each := self.some_allocation(("service", "batch", "system"))):
            self.lab.crash(each.id, each.node_id)
            return f"{each.name} crashes"
        if chance < 0.16 and (each := self.some_allocation(("batch",))):
            self.lab.report({"ID": each.id, "NodeID": each.node_id}, "complete")
            return f"{each.name} completes"
        if chance < 0.17:
            self.lab.api("PUT", "/v1/system/gc")
            return "garbage is collected"
        return ""
