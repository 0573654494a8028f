"""This host as a cluster of one node: a fingerprint, and a ledger of what is booked on it."""

import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import structs

from console import paths
from console.clusters.conflicts import conflict_warnings
from console.clusters.local import LocalCluster
from console.clusters.protocol import Conflict, Freshness, Identity, Progress, Unsupported
from embedded_agent.fingerprint import agent
from embedded_agent.fingerprint.config import read_config
from embedded_agent.fingerprint.load import core_load
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan
from embedded_agent.model.rules import EMBEDDED_RULES
from embedded_agent.model.state import ClusterState
from embedded_agent.store import Entries, Ledger

LEDGER_PERIOD_S = 0.5  # how soon another console's commit shows


class EmbeddedCluster(LocalCluster):
    title = "the embedded cluster"
    note = "The embedded cluster records allocations in its ledger. It starts no processes."

    def __init__(
        self,
        config: Sequence[str] = (),
        sysroot: str | None = None,
        *,
        namespace: str = "default",
        read_only: bool = False,
        thorough: bool = False,
    ) -> None:
        """Unless it is `thorough`, `load` leaves the facts that are slow to find to `watch`."""
        name = socket.gethostname()
        super().__init__(Identity("embedded", name, namespace=namespace, read_only=read_only))
        self._config, self._sysroot, self._thorough = config, sysroot, thorough
        self._ledger = Ledger(paths.state_dir() / "ledger.db")
        self._entries: Entries | None = None
        self._host: agent.Fingerprint | None = None
        self._lock = threading.RLock()
        self._closed = threading.Event()

    def load(self, progress: Progress | None = None) -> ClusterState:
        self._refresh(self._fingerprint(self._thorough))
        return self.state

    def watch(self, changed: Callable[[], None]) -> None:
        super().watch(changed)
        threading.Thread(target=self._stay_current, name="embedded", daemon=True).start()

    def core_load(self, node_id: str) -> dict[int, float]:
        if self._sysroot:
            raise Unsupported("a machine read with --sysroot has no live load")
        try:
            return core_load()
        except OSError as error:
            raise Unsupported(f"this host's load cannot be read: {error.strerror}") from None

    def close(self) -> None:
        self._closed.set()
        super().close()

    def _fingerprint(self, slow: bool) -> agent.Fingerprint:
        return agent.fingerprint(read_config(self._config), self._sysroot, slow=slow)

    def _refresh(self, host: agent.Fingerprint | None = None) -> None:
        """`state` stays the same object unless the ledger or the host has changed."""
        with self._lock:
            host, entries = host or self._host, self._ledger.read(self._entries)
            if host and (host, entries) != (self._host, self._entries):
                self._host, self._entries = host, entries
                self.identity = structs.replace(self.identity, name=host.node.name)
                self.state = _state_of(host, entries)

    def _stay_current(self) -> None:
        next_pass, current_at = 0.0, time.time()
        while not self._closed.is_set():
            state, freshness = self.state, self.freshness
            try:
                due = time.monotonic() >= next_pass
                self._refresh(self._fingerprint(slow=True) if due else None)
                if due:
                    next_pass = time.monotonic() + agent.PERIOD_S
                self.freshness, current_at = Freshness(), time.time()
            except NomadtuiError as error:
                self.freshness = Freshness("stale", current_at, str(error))
            if self.state is not state or self.freshness != freshness:
                self._changed()
            self._closed.wait(LEDGER_PERIOD_S)

    def _adopt(self, plan: Plan) -> None:
        host = self._fingerprint(slow=True)
        with self._lock:
            self._refresh(host)
            same_host = plan.state.nodes == self.state.nodes
            written = same_host and self._ledger.write(_entries_after(plan))
            self._refresh()
        if not written:
            self._changed()
            raise Conflict("the ledger or the host has changed since this plan was made")


def _state_of(host: agent.Fingerprint, entries: Entries) -> ClusterState:
    state = ClusterState(EMBEDDED_RULES).derive(
        nodes=[structs.replace(host.node, eligible=entries.eligible, drain=entries.drain)],
        jobs=entries.jobs,
        older_jobs=entries.older_jobs,
        allocations=entries.allocations,
    )
    return replace(
        state,
        deployments={each.job: each for each in entries.deployments},
        index=entries.revision,
        caveats=(*conflict_warnings(state), *host.problems),
    )


def _entries_after(plan: Plan) -> Entries:
    after, now = plan.after, time.time()
    node = after.nodes[agent.NODE_ID]
    return Entries(
        plan.state.index + 1,
        node.eligible,
        node.drain,
        tuple(after.jobs.values()),
        tuple(after.older_jobs.values()),
        tuple(structs.replace(a, created_at=a.created_at or now) for a in after.allocations()),
        tuple(after.deployments.values()),
    )
