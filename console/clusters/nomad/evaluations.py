"""What the scheduler reports of its own work."""

from collections.abc import Iterable

from msgspec import field

from console.clusters.nomad.wire import Record
from embedded_agent.model.allocation import BlockedEvaluation
from embedded_agent.model.job import JobKey
from embedded_agent.model.text import plural


class Shortage(Record, frozen=True):
    """Why the scheduler could not place a group."""

    constraint_filtered: dict[str, int] | None = None
    dimension_exhausted: dict[str, int] | None = None
    quota_exhausted: list[str] | None = None
    coalesced_failures: int = 0  # how many more failed in the same way

    def __str__(self) -> str:
        counts = self.constraint_filtered or {}, self.dimension_exhausted or {}
        causes = [f"{cause} rules out {plural(n, 'node')}" for cause, n in counts[0].items()]
        causes += [f"{cause} runs out on {plural(n, 'node')}" for cause, n in counts[1].items()]
        causes += [f"the quota runs out ({cause})" for cause in self.quota_exhausted or ()]
        return "; ".join(causes) or "no node is available to it"


class EvaluationRecord(Record, frozen=True):
    status: str
    create_index: int
    id: str = ""
    namespace: str = "default"
    job_id: str = ""
    priority: int = 0
    node_id: str = ""
    triggered_by: str = ""
    status_description: str = ""
    wait_until: str | None = None
    failures: dict[str, Shortage] | None = field(default=None, name="FailedTGAllocs")

    @property
    def is_delayed(self) -> bool:
        return bool(self.wait_until and not self.wait_until.startswith("0001-"))  # Go's zero time


def blocked_by_job(records: Iterable[EvaluationRecord]) -> dict[JobKey, BlockedEvaluation]:
    """Nomad keeps only a job's newest blocked evaluation, and soon cancels the others."""
    found = {}
    for each in sorted(records, key=lambda each: each.create_index):
        key = JobKey(each.namespace, each.job_id)
        rejected = each.triggered_by == "max-plan-attempts"
        groups = tuple(sorted(each.failures or ()))
        found[key] = BlockedEvaluation(key, each.priority, each.create_index, rejected, groups)
    return found
