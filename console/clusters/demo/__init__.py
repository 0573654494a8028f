"""A made-up fleet, the same on every run, that takes commits in memory."""

import threading
import time

from console.clusters.demo.faults import dated_now, with_faults
from console.clusters.demo.fleet import demo_state
from console.clusters.demo.inventory import DemoInventory
from console.clusters.demo.operations import DemoOperations
from console.clusters.demo.usage import DemoUsage
from console.clusters.local import LocalCluster
from console.clusters.protocol import Conflict, Identity, Progress
from console.clusters.writes import Sent, Write
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

DEFAULT_NODES = 12  # only a fleet of this size has faults, among them one more node that is down
_IMPORTED_AT = time.time()  # dates count back from here, so that any two demos have equal states


class DemoCluster(LocalCluster):
    title = "the demo"
    note = "This is a demo: a commit starts no processes, and is forgotten when nomadtui exits."
    keeps_settings = True

    def __init__(
        self, nodes: int = DEFAULT_NODES, *, namespace: str = "default", read_only: bool = False
    ) -> None:
        super().__init__(Identity("demo", "demo", namespace=namespace, read_only=read_only))
        self._size, self._began = nodes, time.time()
        self._lock = threading.Lock()
        self._inventory = DemoInventory(self.title, lambda: self.state)

    def load(self, progress: Progress | None = None) -> ClusterState:
        if not self.state.nodes:
            state = demo_state(self._size)
            self.state = with_faults(state, _IMPORTED_AT) if self._size == DEFAULT_NODES else state
        return self.state

    def operations(self) -> DemoOperations:
        return DemoOperations(lambda: self.state, self._began)

    def usage_source(self) -> DemoUsage:
        return DemoUsage()

    def inventory(self) -> DemoInventory:
        return self._inventory

    def send(self, write: Write, plan: Plan) -> Sent:
        self._inventory.require_unchanged(write.changes)
        sent = super().send(write, plan)
        self._inventory.take(write.changes)
        return sent

    def _adopt(self, plan: Plan) -> None:
        with self._lock:
            if plan.state.index != self.state.index:
                raise Conflict("the demo has changed since this plan was made")
            self.state = dated_now(plan.after, self.state)
