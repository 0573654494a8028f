"""Where the history of tasks' usage comes from. Nomad itself keeps none."""

from collections.abc import Callable, Sequence
from typing import Protocol

from embedded_agent.analysis.rightsizing.history import Histories
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job


class NoUsageSource(NomadtuiError):
    def __init__(self) -> None:
        super().__init__(
            "Nomad keeps no history of usage, so pass --prometheus URL, or set prometheus in the "
            "context. It has to scrape /v1/metrics?format=prometheus on each client, whose "
            "telemetry block has to set publish_allocation_metrics and prometheus_metrics."
        )


class UsageSource(Protocol):
    @property
    def name(self) -> str:
        """The source's name for reports. It holds no credentials."""

    def histories(
        self, jobs: Sequence[Job], rule: Rule, progress: Callable[[str, int, int], None]
    ) -> Histories:
        """What the jobs' tasks have used over the rule's window. This blocks."""
