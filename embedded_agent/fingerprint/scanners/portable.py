"""What sysfs left unknown, from sources that every system has. It overwrites nothing."""

import platform

import psutil

from embedded_agent.fingerprint.processor import FASTEST_MHZ, probe_processor
from embedded_agent.fingerprint.protocol import Request
from embedded_agent.fingerprint.scanners.numa import LOCAL
from embedded_agent.fingerprint.scanners.survey import Survey
from embedded_agent.model.topology import Core, Topology

SLOWEST_MHZ = 100  # less is a figure in some other unit


def scan(survey: Survey, request: Request) -> None:
    if not survey.online:
        _count_cores(survey, request)
    if not any(core.siblings for core in survey.online) and not survey.rest.numa_memory_mb:
        system = platform.system().replace("Darwin", "macOS") if request.root.live else "Linux"
        reporter = "the kernel" if system == "Linux" else system
        if len({(core.socket, core.numa_node) for core in survey.online}) == 1:
            survey.note(pseudo=f"{reporter} reports no layout")
    if unknown := [core for core in survey.online if not core.mhz]:
        mhz, source = _common_speed(request)
        for core in unknown:
            survey.update(core.id, mhz=mhz, mhz_source=source)


def _count_cores(survey: Survey, request: Request) -> None:
    counted = range(psutil.cpu_count() or 1) if request.root.live else ()
    core_ids = request.processor.core_ids or counted
    survey.cores = {core_id: Core(core_id) for core_id in core_ids}
    survey.rest = Topology(distances={0: {0: LOCAL}})
    if not core_ids:
        survey.problems.append(
            f"{request.root.folder} has neither sys/devices/system/cpu nor proc/cpuinfo with a CPU"
        )


def _common_speed(request: Request) -> tuple[int, str]:
    processor = request.processor
    if not processor.mhz and request.root.live:
        if SLOWEST_MHZ <= (mhz := _psutil_mhz()) <= FASTEST_MHZ:
            return mhz, "psutil"
        if request.slow:
            processor = probe_processor()
    return processor.mhz, processor.mhz_source


def _psutil_mhz() -> int:
    try:
        frequency = psutil.cpu_freq()
    except (AttributeError, OSError, RuntimeError):  # each is some platform's way of saying no
        return 0
    return int(frequency.max or frequency.current) if frequency else 0
