"""The `Cluster` protocol, on a real Nomad."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from console.clusters.inventory.protocol import Inventory
from console.clusters.nomad import sending
from console.clusters.nomad.api import READ_ONLY, Api
from console.clusters.nomad.connection import Connection
from console.clusters.nomad.evidence import has_landed
from console.clusters.nomad.failures import no_leader
from console.clusters.nomad.follow import follow
from console.clusters.nomad.inventory.endpoints import NomadInventory
from console.clusters.nomad.mirror import Mirror
from console.clusters.nomad.operations import NomadOperations
from console.clusters.nomad.plan_by_nomad import plan_by_nomad
from console.clusters.nomad.review import review
from console.clusters.nomad.run_support import NomadRunSupport
from console.clusters.nomad.submission import parse_request
from console.clusters.nomad.watcher import Pace, Watcher
from console.clusters.nomad.wire import Record
from console.clusters.nomad.writes import Preparer
from console.clusters.operations import Operations
from console.clusters.prometheus.source import Prometheus
from console.clusters.protocol import (
    Conflict,
    Early,
    Freshness,
    Identity,
    Progress,
    Receipt,
    Review,
    RolloutStatus,
    Unsupported,
)
from console.clusters.run_support import RunSupport
from console.clusters.specs import answer_on
from console.clusters.usage_source import UsageSource
from console.clusters.writes import Configured, Evidence, Sent, Write
from console.settings import load_settings
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import Draft, JobSource
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey, Spec
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

USUAL_PACE = Pace()


class _CoreStats(Record, frozen=True, rename={"name": "CPU", "idle_percent": "Idle"}):
    name: str  # cpu0
    idle_percent: float = 100


class _HostStats(Record, frozen=True, rename={"cores": "CPU"}):
    cores: list[_CoreStats] | None = None


class NomadCluster:
    def __init__(self, connection: Connection, pace: Pace = USUAL_PACE) -> None:
        self._api = Api(connection)
        self._viewing_api = self._api.allowing_stale_reads()  # never for a commit or its evidence
        self._mirror = Mirror(self._viewing_api)
        self._watcher = Watcher(self._viewing_api, self._mirror, pace)
        self._inventory = NomadInventory(self._viewing_api, lambda: self.state.rules)

    @property
    def identity(self) -> Identity:
        """The region is known once the cluster is loaded."""
        connection = self._api.connection
        return Identity(
            "nomad",
            connection.name or self._api.address,
            self._mirror.survey.region,
            self._api.address,
            connection.namespace or "default",
            connection.colour,
            connection.read_only,
        )

    @property
    def state(self) -> ClusterState:
        return self._mirror.state

    @property
    def freshness(self) -> Freshness:
        return self._watcher.freshness

    def load(self, progress: Progress | None = None) -> ClusterState:
        self._mirror.wants_every_spec = True
        self.load_lists(progress)
        return self.read_specs(self.state.jobs, progress)

    def load_lists(
        self, progress: Progress | None = None, early: Early | None = None
    ) -> ClusterState:
        if progress:
            progress(f"connecting to {self._api.address}", 0, 0)
        with self._closing_on_interrupt():
            self._mirror.load(progress, early)
        self._watcher.confirm()
        return self.state

    def load_node(self, node_id: str) -> ClusterState:
        with self._closing_on_interrupt():
            self._mirror.load_node(node_id)
        self._watcher.confirm()
        return self.state

    def read_specs(self, keys: Iterable[JobKey], progress: Progress | None = None) -> ClusterState:
        if unread := self.state.unread(keys):
            with self._closing_on_interrupt():
                self._mirror.read_specs(unread, progress)
            self._watcher.tell()
        return self.state

    @contextmanager
    def _closing_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.close()  # or the process would wait for the answers before it ends
            raise

    def watch(self, changed: Callable[[], None]) -> None:
        self._watcher.listeners.append(changed)
        self._watcher.start()

    def parse_job(self, source: JobSource) -> Job:
        if source.format != "hcl2":
            raise Unsupported("Nomad parses only HCL")
        namespace = source.namespace or self.identity.namespace.replace("*", "default")
        body = parse_request(source)
        spec = self._api.ask("/v1/jobs/parse", body, Spec, needs="parse-job", namespace=namespace)
        return admit(spec, namespace=namespace, rules=self.state.rules)

    def refusal(self, draft: Draft) -> str:
        if self._api.connection.read_only:
            return READ_ONLY
        if self._api.known.leaderless_since:
            return str(no_leader(self._api.address))
        if draft.hypothetical:
            return "a what-if, such as losing or adding a node, cannot be committed"
        return ""

    def own_plan(self, state: ClusterState, draft: Draft) -> Plan:
        return plan_by_nomad(self._api, self._mirror.survey.region, state, draft)

    def review(self, draft: Draft, plan: Plan) -> Review:
        """Each job is planned alone for the comparison, and may then touch other jobs."""

        def compare(state: ClusterState) -> Review:
            return review(self._api, self._mirror.survey.region, draft, replace(plan, state=state))

        return answer_on(self, compare, first=plan.state)

    def prepare(self, draft: Draft, plan: Plan) -> list[Write]:
        if reason := self.refusal(draft):
            raise Unsupported(reason)
        if self._watcher.is_overdue:  # the plan has waited on a state that nobody kept current
            self._catch_up()
            if self.state is not plan.state:
                raise Conflict("the cluster has changed since the preview")
        preparer = Preparer(self._api, self._mirror.survey.region, plan.state)
        with self._catching_up_on_conflict():
            return [write for change in draft.changes for write in preparer.writes(change)]

    def send(self, write: Write, plan: Plan) -> Sent:
        with self._catching_up_on_conflict():
            sent = sending.send(self._api, write, plan.state.index)
        if isinstance(write.evidence, Configured):
            with suppress(NomadtuiError):  # the watcher's next survey will do it
                self._mirror.resurvey()
                self._watcher.tell()
        return sent

    def verify(self, write: Write) -> None:
        sending.verify(self._api, write, self.state.rules)

    def has_landed(self, evidence: Evidence) -> bool | None:
        return has_landed(self._api, evidence)

    @contextmanager
    def _catching_up_on_conflict(self) -> Iterator[None]:
        try:
            yield
        except Conflict:
            self._catch_up()
            raise

    def _catch_up(self) -> None:
        self._mirror.catch_up()
        self._watcher.confirm()

    def follow(self, receipt: Receipt, plan: Plan) -> Iterator[RolloutStatus]:
        self._watcher.start()
        return follow(self._api, self._watcher, receipt, plan)

    def run_support(self) -> RunSupport:
        return NomadRunSupport(self._api, self._watcher)

    def operations(self) -> Operations:
        return self._operations

    @cached_property
    def _operations(self) -> Operations:
        return NomadOperations(self._viewing_api)

    def usage_source(self) -> UsageSource | None:
        context = self._api.connection.name
        contact = load_settings().prometheus_of(context, os.environ) if context else None
        return Prometheus(contact) if contact else None

    def inventory(self) -> Inventory:
        return self._inventory

    def environment(self) -> dict[str, str]:
        connection = self._api.connection
        return connection.overridden(region=self._mirror.survey.region).as_environment()

    def core_load(self, node_id: str) -> dict[int, float]:
        try:
            stats = self._api.get(
                "/v1/client/stats", _HostStats, needs="node:read", node_id=node_id
            )
        except NomadtuiError as error:
            raise Unsupported(f"the node's load cannot be read: {error}") from None
        return {
            int(number): min(1, max(0, 1 - core.idle_percent / 100))
            for core in stats.cores or ()
            if (number := core.name.removeprefix("cpu")).isdecimal()
        }

    def close(self) -> None:
        self._watcher.stopped.set()
        self._api.close()
