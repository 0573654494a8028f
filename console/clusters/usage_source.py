"""Where the history of tasks' usage comes from. Nomad itself keeps none."""

from collections.abc import Callable, Sequence
from typing import Protocol

from embedded_agent.analysis.rightsizing.history import Histories
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.model.job import Job

HOW_TO_GET_ONE = (
    "Set publish_allocation_metrics and prometheus_metrics in each client's telemetry block, and "
    "have a Prometheus scrape /v1/metrics?format=prometheus. Then pass --prometheus URL, or set "
    "prometheus in the context."
)


class UsageSource(Protocol):
    @property
    def name(self) -> str:
        """For reports. It holds no credentials."""

    def histories(
        self, jobs: Sequence[Job], rule: Rule, progress: Callable[[str, int, int], None]
    ) -> Histories:
        """Of the jobs' tasks, over the rule's window. This blocks."""
