"""A made-up fleet, the same on every run, that takes commits in memory."""

import threading

from console.clusters.demo.fleet import demo_state
from console.clusters.demo.usage import DemoUsage
from console.clusters.local import LocalCluster
from console.clusters.protocol import Conflict, Identity, Progress
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

DEFAULT_NODES = 12


class DemoCluster(LocalCluster):
    title = "the demo"
    note = "This is a demo: a commit starts no processes, and is forgotten when nomadtui exits."

    def __init__(
        self, nodes: int = DEFAULT_NODES, *, namespace: str = "default", read_only: bool = False
    ) -> None:
        super().__init__(Identity("demo", "demo", namespace=namespace, read_only=read_only))
        self._size = nodes
        self._lock = threading.Lock()

    def load(self, progress: Progress | None = None) -> ClusterState:
        if not self.state.nodes:
            self.state = demo_state(self._size)
        return self.state

    def usage_source(self) -> DemoUsage:
        return DemoUsage()

    def _adopt(self, plan: Plan) -> None:
        with self._lock:
            if plan.state.index != self.state.index:
                raise Conflict("the demo has changed since this plan was made")
            self.state = plan.after
