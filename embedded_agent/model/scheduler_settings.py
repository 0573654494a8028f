"""The settings of a cluster's scheduler that an operator can change while it runs."""

from typing import get_args

from msgspec import Struct, structs

from embedded_agent.model.job import JobType
from embedded_agent.model.rules import Algorithm, Rules

TITLES = {
    "algorithm": "scheduler algorithm",
    "preempt_service": "preemption by service jobs",
    "preempt_batch": "preemption by batch jobs",
    "preempt_system": "preemption by system jobs",
    "preempt_sysbatch": "preemption by sysbatch jobs",
    "oversubscription": "memory oversubscription",
    "reject_jobs": "reject job registration",
    "pause_broker": "pause evaluation broker",
}


class SchedulerSettings(Struct, frozen=True):
    """The defaults are Nomad's."""

    algorithm: Algorithm = "binpack"
    preempt_service: bool = False
    preempt_batch: bool = False
    preempt_system: bool = True
    preempt_sysbatch: bool = False
    oversubscription: bool = False
    reject_jobs: bool = False
    pause_broker: bool = False

    @classmethod
    def of(cls, rules: Rules) -> "SchedulerSettings":
        preemption = {f"preempt_{kind}": kind in rules.preempting for kind in get_args(JobType)}
        return cls(rules.algorithm, oversubscription=rules.oversubscription, **preemption)

    def applied_to(self, rules: Rules) -> Rules:
        preempting = tuple(kind for kind in get_args(JobType) if getattr(self, f"preempt_{kind}"))
        return structs.replace(
            rules,
            algorithm=self.algorithm,
            preempting=preempting,
            oversubscription=self.oversubscription,
        )

    def in_words(self, name: str) -> str:
        if name == "algorithm":
            return self.algorithm
        return "on" if getattr(self, name) else "off"

    def toggled(self, name: str) -> "SchedulerSettings":
        """The settings with this one switched to the other of its two values."""
        if name == "algorithm":
            other = "spread" if self.algorithm == "binpack" else "binpack"
            return structs.replace(self, algorithm=other)
        return structs.replace(self, **{name: not getattr(self, name)})
