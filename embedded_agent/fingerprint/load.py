"""How busy each of this host's cores is."""

import psutil

from embedded_agent.fingerprint.scanners.sysfs import CPUS
from embedded_agent.fingerprint.sysroot import Sysroot
from embedded_agent.model import cpuset

SAMPLE_S = 0.25


def core_load() -> dict[int, float]:
    """From 0 to 1, by core ID. It blocks while it samples."""
    percents = psutil.cpu_percent(SAMPLE_S, percpu=True)
    # psutil lists the online cores in order, without their IDs.
    online = cpuset.ids(Sysroot().cores(f"{CPUS}/online") or 0)
    ids = online if len(online) == len(percents) else range(len(percents))
    return {core_id: percent / 100 for core_id, percent in zip(ids, percents, strict=True)}
