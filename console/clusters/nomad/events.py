"""The lines of Nomad's event stream."""

from collections.abc import Iterator

import msgspec

from console.clusters.nomad.allocations import AllocationRecord, DeploymentRecord
from console.clusters.nomad.evaluations import EvaluationRecord
from console.clusters.nomad.failures import NoAnswer
from console.clusters.nomad.reads import Stub, Table
from console.clusters.nomad.wire import Record
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState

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


def changed_nodes(events: list[Event], state: ClusterState) -> Iterator[str]:
    """A node also has an event whenever it reports on an allocation, which leaves it as it was."""
    for event in events:
        if event.topic == "Node":
            sent, known = event.payload.node, state.nodes.get(event.key)
            is_same = sent and known and sent.modify_index == known.modify_index
            if not is_same or event.type == "NodeDeregistration":
                yield event.key
        elif (evaluation := event.payload.evaluation) and evaluation.triggered_by == "node-update":
            yield from filter(None, [evaluation.node_id])


def changed_jobs(events: list[Event]) -> Iterator[JobKey]:
    for event in events:
        evaluation = event.payload.evaluation
        if event.topic == "Job":
            yield JobKey(event.namespace, event.key)
        elif evaluation and evaluation.triggered_by == "job-deregister":
            yield JobKey(event.namespace, evaluation.job_id)
