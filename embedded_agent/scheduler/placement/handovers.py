"""A plan may give away the cores and ports of what it stops.

Until that has stopped, Nomad sees two holders on the node, and places nothing more there.
"""

from collections.abc import Callable, Iterable

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement import ports

JobOf = Callable[[Allocation], Job | None]


def is_handing_over(usage: Usage, job_of: JobOf) -> bool:
    leaving = [each for each in usage.allocations if each.desired != "run"]
    return any(has_handed_over(each, usage.allocations, job_of) for each in leaving)


def has_handed_over(leaving: Allocation, others: Iterable[Allocation], job_of: JobOf) -> bool:
    if not (leaving.cores or leaving.ports):
        return False
    spots = {(port.ip, port.number) for port in leaving.ports}
    for other in others:
        if other.id == leaving.id:
            continue
        if other.cores & leaving.cores:
            return True
        if both := {port.number for port in other.ports if (port.ip, port.number) in spots}:
            shared = ports.shared_by(leaving, job_of(leaving)) | ports.shared_by(
                other, job_of(other)
            )
            if both - shared:
                return True
    return False
