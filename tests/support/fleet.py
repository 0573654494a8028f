"""A lab whose made-up clients answer by themselves, and that notes how low each service falls."""

import threading
from collections import Counter
from contextlib import suppress

from tests.support.lab import make_node, wait_for


class Fleet:
    """`with Fleet(lab) as fleet:`. A new allocation runs at once, and is healthy a moment later."""

    def __init__(self, lab):
        self.lab = lab
        self.is_sick = lambda allocation: False  # such an allocation runs, and is unhealthy
        self.is_slow = lambda allocation: False  # and such a one gets no verdict
        self.fewest = {}  # healthy allocations by job, since `watch`
        self._passed = set()  # ever found healthy; an update in place takes a verdict away
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._act_as_clients)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._thread.join()

    def add_nodes(self, *names, **shape):
        return [self.lab.add_node(make_node(name, **shape)) for name in names]

    def run(self, *jobs):
        for job in jobs:
            self.lab.run(job)
        self.settle()

    def settle(self):
        def is_quiet():
            pending = self.lab.api("GET", "/v1/evaluations", status="pending")
            deployments = self.lab.api("GET", "/v1/deployments")
            return not (
                any(not each.get("WaitUntil") for each in pending)
                or any(each["Status"] == "running" for each in deployments)
                or any(map(self._news_of, self.allocations()))
            )

        wait_for(is_quiet, "quiet", 20)

    def watch(self):
        self.fewest = dict(self._healthy(self.allocations()))

    def allocations(self, job=None):
        """Those that a client has yet to end."""
        running = 'ClientStatus == "pending" or ClientStatus == "running"'
        found = self.lab.api("GET", "/v1/allocations", task_states="false", filter=running)
        return [each for each in found if job in (None, each["JobID"])]

    def nodes(self):
        return {each["Name"]: each for each in self.lab.api("GET", "/v1/nodes")}

    def closed(self):
        nodes = self.nodes().items()
        return {name for name, node in nodes if node["SchedulingEligibility"] != "eligible"}

    def count(self, job):
        return self.lab.api("GET", f"/v1/job/{job}")["TaskGroups"][0]["Count"]

    def set_eligible(self, name, eligible):
        body = {"Eligibility": "eligible" if eligible else "ineligible"}
        self.lab.api("POST", f"/v1/node/{self.nodes()[name]['ID']}/eligibility", body)

    def drain(self, name, spec, **more):
        path = f"/v1/node/{self.nodes()[name]['ID']}/drain"
        self.lab.api("POST", path, {"DrainSpec": spec, **more})

    def _healthy(self, allocations):
        return Counter(
            each["JobID"]
            for each in allocations
            if each["DesiredStatus"] == "run"
            and not each["DesiredTransition"]["Migrate"]
            and each["ID"] in self._passed
        )

    def _news_of(self, allocation):
        if self.lab.nodes[allocation["NodeID"]]["Status"] != "ready":
            return None
        if allocation["DesiredStatus"] != "run":
            return {"ClientStatus": "complete"}
        if allocation["ClientStatus"] == "pending" and not self.is_sick(allocation):
            return {"ClientStatus": "running"}
        has_verdict = (allocation.get("DeploymentStatus") or {}).get("Healthy") is not None
        if has_verdict or self.is_slow(allocation):
            return None
        is_healthy = not self.is_sick(allocation)
        if is_healthy:
            self._passed.add(allocation["ID"])
        return {"ClientStatus": "running", "DeploymentStatus": {"Healthy": is_healthy}}

    def _act_as_clients(self):
        while not self._closing.wait(0.04):
            with suppress(RuntimeError):  # an allocation was collected meanwhile
                allocations = self.allocations()
                healthy, fewest = self._healthy(allocations), self.fewest
                for job in fewest:
                    fewest[job] = min(fewest[job], healthy[job])
                self.lab._send_updates(
                    [
                        {"ID": each["ID"], "NodeID": each["NodeID"], **news}
                        for each in allocations
                        if (news := self._news_of(each))
                    ]
                )
