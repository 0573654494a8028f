"""A made-up fleet, the same on every run, that takes commits in memory."""

import threading
import time

from console.clusters.demo.faults import with_faults
from console.clusters.demo.fleet import demo_state
from console.clusters.demo.operations import DemoOperations
from console.clusters.demo.usage import DemoUsage
from console.clusters.local import LocalCluster
from console.clusters.protocol import Conflict, Identity, Progress
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

DEFAULT_NODES = 12  # only a fleet of this size has faults, among them one more node that is down


class DemoCluster(LocalCluster):
    title = "the demo"
    note = "This is a demo: a commit starts no processes, and is forgotten when nomadtui exits."

    def __init__(
        self, nodes: int = DEFAULT_NODES, *, namespace: str = "default", read_only: bool = False
    ) -> None:
        super().__init__(Identity("demo", "demo", namespace=namespace, read_only=read_only))
        self._size, self._began = nodes, time.time()
        self._lock = threading.Lock()

    def load(self, progress: Progress | None = None) -> ClusterState:
        if not self.state.nodes:
            state = demo_state(self._size)
            self.state = with_faults(state, self._began) if self._size == DEFAULT_NODES else state
        return self.state

    def operations(self) -> DemoOperations:
        return DemoOperations(lambda: self.state, self._began)

    def usage_source(self) -> DemoUsage:
        return DemoUsage()

    def _adopt(self, plan: Plan) -> None:
        with self._lock:
            if plan.state.index != self.state.index:
                raise Conflict("the demo has changed since this plan was made")
            self.state = plan.after
