"""The lines of Nomad's event stream."""

import msgspec

from console.clusters.nomad.allocations import AllocationRecord, DeploymentRecord
from console.clusters.nomad.evaluations import EvaluationRecord
from console.clusters.nomad.failures import NoAnswer
from console.clusters.nomad.reads import Stub, Table
from console.clusters.nomad.wire import Record

# An evaluation is the only sign of a purged node, and on an old server of a purged job.
TOPICS: dict[str, Table] = {
    "Node": "nodes",
    "Job": "jobs",
    "Evaluation": "jobs",
    "Allocation": "allocations",
    "Deployment": "deployments",
}


class _Payload(Record, frozen=True):
    node: Stub | None = None
    allocation: AllocationRecord | None = None
    deployment: DeploymentRecord | None = None
    evaluation: EvaluationRecord | None = None


class Event(Record, frozen=True):
    topic: str
    index: int
    type: str = ""
    key: str = ""
    namespace: str = ""
    payload: _Payload = _Payload()


class _Line(Record, frozen=True):
    events: list[Event] | None = None  # a heartbeat has none


def decode_events(line: bytes) -> list[Event]:
    try:
        return msgspec.json.decode(line, type=_Line).events or []
    except (ValueError, RecursionError):
        # A server ends a stream by writing the reason into it, as plain text.
        raise NoAnswer("the event stream broke off") from None
