"""Which cores are efficiency cores. Having no second thread is no evidence of it."""

from itertools import pairwise

from embedded_agent.fingerprint.protocol import Request
from embedded_agent.fingerprint.scanners.speeds import read_mhz
from embedded_agent.fingerprint.scanners.survey import Survey
from embedded_agent.fingerprint.scanners.sysfs import CPUS
from embedded_agent.fingerprint.sysroot import Sysroot
from embedded_agent.model.topology import Core

# Cores of one kind differ by a few percent, and kinds by a fifth or more.
ANOTHER_KIND = 0.85


def scan(survey: Survey, request: Request) -> None:
    root, cores = request.root, survey.online
    for core_id in _named(root, cores) or _by_capacity(root, cores) or _by_speed(root, cores):
        survey.update(core_id, grade="efficiency")


def _named(root: Sysroot, cores: list[Core]) -> list[int]:
    """The efficiency cores of an Intel hybrid, which has a performance monitor for each kind."""
    small = 0
    for kind in ("cpu_atom", "cpu_lowpower"):
        small |= root.cores(f"sys/devices/{kind}/cpus") or 0
    return [core.id for core in cores if small >> core.id & 1]


def _by_capacity(root: Sysroot, cores: list[Core]) -> list[int]:
    """The cores below the widest gap in capacity. One prime core does not make the rest small."""
    read = {core.id: root.number(f"{CPUS}/cpu{core.id}/cpu_capacity") or 0 for core in cores}
    capacities = {core_id: capacity for core_id, capacity in read.items() if capacity > 0}
    gaps = ((low / high, low) for low, high in pairwise(sorted(set(capacities.values()))))
    ratio, limit = min(gaps, default=(1, 0))
    small = [core_id for core_id, capacity in capacities.items() if capacity <= limit]
    return small if ratio < ANOTHER_KIND else []


def _by_speed(root: Sysroot, cores: list[Core]) -> list[int]:
    """The slow cores of each NUMA node. A slower chip in another socket makes no hybrid."""
    neighbours: dict[int, list[Core]] = {}
    for core in cores:
        if core.mhz:
            neighbours.setdefault(core.numa_node, []).append(core)
    return [core_id for near in neighbours.values() for core_id in _slower(root, near)]


def _slower(root: Sysroot, cores: list[Core]) -> list[int]:
    top = {core.id: read_mhz(root, core.id, "cpufreq-max") for core in cores}
    base = {core.id: core.mhz for core in cores if core.mhz_source == "cpufreq"}
    # Speed Select gives some cores of a Xeon a higher base speed, and they differ in nothing else.
    all_alike = all(top.values()) and len({(top[c.id], len(c.siblings)) for c in cores}) == 1
    return _well_below_the_best(top) or ([] if all_alike else _well_below_the_best(base))


def _well_below_the_best(speeds: dict[int, int]) -> list[int]:
    limit = ANOTHER_KIND * max(speeds.values(), default=0)
    return [core_id for core_id, mhz in speeds.items() if 0 < mhz < limit]
