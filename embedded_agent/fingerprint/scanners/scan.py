"""The order of the scanners. Each adds to what those before it found; the config comes last."""

from collections.abc import Callable

from embedded_agent.fingerprint.protocol import Request
from embedded_agent.fingerprint.scanners import (
    cgroup,
    configured,
    grades,
    numa,
    pci,
    portable,
    speeds,
    sysfs,
)
from embedded_agent.fingerprint.scanners.survey import Survey
from embedded_agent.model.topology import Topology

SCANNERS: tuple[Callable[[Survey, Request], None], ...] = (
    sysfs.scan_cores,
    numa.scan,
    sysfs.scan_sockets,
    sysfs.scan_caches,
    speeds.scan,
    grades.scan,
    pci.scan,
    cgroup.scan,
    portable.scan,
    configured.scan,
)


def scan(request: Request) -> tuple[Topology, list[str]]:
    survey = Survey()
    for scanner in SCANNERS:
        scanner(survey, request)
    return survey.topology, survey.problems
