"""A cluster's state in a file, and the read-only cluster that such a file gives.

The format is in docs/formats.md.
"""

import gzip
import re
import secrets
import time
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, structs

from console.clusters.local import LocalCluster
from console.clusters.protocol import Cluster, Freshness, Identity, Progress
from console.clusters.specs import whole_state
from console.formats import GZIP_MAGIC, Format, read_bounded
from embedded_agent.files import write_atomically
from embedded_agent.job_record import JobRecord
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation, BlockedEvaluation, Deployment
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import InputError
from embedded_agent.model.job import Job
from embedded_agent.model.node import Node
from embedded_agent.model.rules import Rules
from embedded_agent.model.secrets import redact
from embedded_agent.model.state import ClusterState
from embedded_agent.model.topology import Topology
from embedded_agent.model.volumes import Volumes

FORMAT = Format("nomadtui-snapshot", 1, "snapshot")
_ALLOCATION_NAME = re.compile(r"\[[0-9]{1,9}\]\Z")
_YEAR_3000 = 32_503_680_000


class _NodeRecord(Node, frozen=True):
    topology: Annotated[int, Meta(ge=0)]  # type: ignore[assignment]  # its place in `topologies`


class Origin(Struct, frozen=True):
    kind: str
    name: str
    region: str = ""


class Snapshot(Struct, frozen=True):
    format: str
    format_version: int
    cluster: Origin
    taken_at: Annotated[int, Meta(ge=0, le=_YEAR_3000)]
    index: int
    rules: Rules
    partial: bool
    caveats: tuple[str, ...]
    salt: Annotated[str, Meta(min_length=1)]
    topologies: list[Topology]
    nodes: list[_NodeRecord]
    jobs: list[JobRecord]
    older_jobs: list[JobRecord]
    deployments: list[Deployment]
    allocations: list[Allocation]
    blocked_evaluations: list[BlockedEvaluation] | None = None
    volumes: Volumes = Volumes()

    def state(self) -> ClusterState:
        """Raises ValueError if the parts do not make a cluster."""
        self._check()
        nodes = (Node(**_fields(node, self.topologies[node.topology])) for node in self.nodes)
        deployments = {each.job: each for each in self.deployments}
        state = ClusterState(self.rules, deployments=deployments).derive(
            nodes=nodes,
            jobs=(each.job() for each in self.jobs),
            older_jobs=(each.job() for each in self.older_jobs),
            allocations=self.allocations,
        )
        blocked = self.blocked_evaluations
        return replace(
            state,
            blocked=None if blocked is None else {each.job: each for each in blocked},
            index=self.index,
            partial=self.partial,
            caveats=self.caveats,
            salt=self.salt,
            volumes=self.volumes,
        )

    def _check(self) -> None:
        """What the scheduler relies on and types cannot say."""
        for topology in self.topologies:
            if not all(0 <= core.id <= cpuset.HIGHEST_ID for core in topology.cores):
                raise ValueError("a core's ID is out of range")
        ports = set()
        for node in self.nodes:
            first, last = node.dynamic_ports
            if node.topology >= len(self.topologies) or not 0 <= first <= last <= cpuset.HIGHEST_ID:
                raise ValueError(f"the node {node.name[:80]!r} is malformed")
            ports |= {node.reserved_ports, *(each.reserved_ports for each in node.addresses)}
        for each in ports:
            cpuset.parse(each)
        for allocation in self.allocations:
            if allocation.cores < 0 or not _ALLOCATION_NAME.search(allocation.name):
                raise ValueError(f"the allocation {allocation.id[:80]!r} is malformed")


def write_snapshot(path: str, cluster: Cluster) -> None:
    cluster.state.require_nodes()
    state, identity = whole_state(cluster), cluster.identity
    salt = state.salt or secrets.token_hex(16)
    topologies, nodes = _without_topologies(state.nodes.values())
    snapshot = Snapshot(
        FORMAT.name,
        FORMAT.version,
        Origin(identity.kind, identity.name, identity.region),
        int(cluster.freshness.since or time.time()),
        state.index,
        state.rules,
        state.partial,
        state.caveats,
        salt,
        topologies,
        nodes,
        [_redacted(job, salt) for job in state.jobs.values()],
        [_redacted(job, salt) for job in state.older_jobs.values()],
        list(state.deployments.values()),
        list(state.allocations()),
        blocked_evaluations=None if state.blocked is None else list(state.blocked.values()),
        volumes=state.volumes,
    )
    data = msgspec.json.encode(snapshot)
    FORMAT.check_size(data, path)
    write_atomically(Path(path), gzip.compress(data, compresslevel=6, mtime=0))


def _without_topologies(nodes: Iterable[Node]) -> tuple[list[Topology], list[_NodeRecord]]:
    """Like machines have one topology between them, in the file and in memory once it is read."""
    topologies: list[Topology] = []
    by_content: dict[bytes, int] = {}
    by_identity: dict[int, int] = {}
    records = []
    for node in nodes:
        if id(node.topology) not in by_identity:
            place = by_content.setdefault(msgspec.json.encode(node.topology), len(topologies))
            topologies[place : place + 1] = [node.topology]
            by_identity[id(node.topology)] = place
        records.append(_NodeRecord(**_fields(node, by_identity[id(node.topology)])))
    return topologies, records


def _fields(node: Node, topology: Topology | int) -> dict[str, Any]:
    return structs.asdict(node) | {"topology": topology}


def _redacted(job: Job, salt: str) -> JobRecord:
    record = JobRecord.of(job)
    submitted = record.submitted and redact(record.submitted, salt)
    return structs.replace(record, stored=redact(record.stored, salt), submitted=submitted)


def _unpacked(path: str) -> bytearray:
    with open(path, "rb") as file:
        if not file.peek().startswith(GZIP_MAGIC):
            raise InputError("this is not a nomadtui snapshot, which is a gzip file", path)
        try:
            return read_bounded(gzip.GzipFile(fileobj=file))
        except zlib.error as error:
            raise ValueError(error) from error


class SnapshotCluster(LocalCluster):
    title = "a snapshot"

    def __init__(self, path: str, *, namespace: str = "default") -> None:
        super().__init__(Identity("snapshot", Path(path).name, namespace=namespace, read_only=True))
        self.freshness = Freshness("fixed")
        self._path = path

    def load(self, progress: Progress | None = None) -> ClusterState:
        if self.state.salt:
            return self.state
        with FORMAT.reading(self._path):
            snapshot = FORMAT.decode(_unpacked(self._path), Snapshot, self._path)
            self.state = snapshot.state()
        taken = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(snapshot.taken_at))
        detail = f"taken of {snapshot.cluster.name} at {taken}"
        self.freshness = Freshness("fixed", snapshot.taken_at, detail)
        return self.state

    def refusal(self, draft: Draft) -> str:
        return "a snapshot is read-only; choose the cluster itself to commit"
