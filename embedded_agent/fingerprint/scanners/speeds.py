"""Each core's speed, and where the figure came from.

The order is Nomad's as far as Nomad's goes, so that a job's MHz mean the same here as there.
"""

from embedded_agent.fingerprint.processor import FASTEST_MHZ
from embedded_agent.fingerprint.protocol import Request
from embedded_agent.fingerprint.scanners.survey import Survey
from embedded_agent.fingerprint.scanners.sysfs import CPUS
from embedded_agent.fingerprint.sysroot import Sysroot, integer
from embedded_agent.model import cpuset

# Each source's file, and how many of its units make a MHz.
SOURCES = {
    "cpufreq": ("cpufreq/base_frequency", 1000),
    "cpufreq-max": ("cpufreq/cpuinfo_max_freq", 1000),
    "acpi-cppc": ("acpi_cppc/nominal_freq", 1),
}


def scan(survey: Survey, request: Request) -> None:
    root = request.root
    for core in survey.online:
        for source in _sources(root, core.id):
            if mhz := read_mhz(root, core.id, source):
                survey.update(core.id, mhz=mhz, mhz_source=source)
                break
    _share_within_policies(survey, root)


def _sources(root: Sysroot, core_id: int) -> tuple[str, ...]:
    folder = f"{CPUS}/cpu{core_id}/cpufreq"
    if not root.has(folder):
        return ("acpi-cppc",)
    cppc_first = root.text(f"{folder}/scaling_driver") == "acpi-cpufreq"
    return ("acpi-cppc", *SOURCES) if cppc_first else tuple(SOURCES)


def read_mhz(root: Sysroot, core_id: int, source: str) -> int:
    path, per_mhz = SOURCES[source]

    def parse(text: str) -> int:
        mhz = integer(text) // per_mhz
        if not 0 <= mhz <= FASTEST_MHZ:
            raise ValueError(f"{mhz} MHz is no CPU's speed")
        return mhz

    return root.value(f"{CPUS}/cpu{core_id}/{path}", parse) or 0


def _share_within_policies(survey: Survey, root: Sysroot) -> None:
    """Old kernels give a `cpufreq` folder to only one of the cores that share a clock."""
    unknown = cpuset.of(core.id for core in survey.online if not core.mhz)
    for core in survey.online:
        if core.mhz and unknown:
            path = f"{CPUS}/cpu{core.id}/cpufreq/related_cpus"
            related = root.value(path, lambda text: cpuset.parse(",".join(text.split()))) or 0
            for other in cpuset.ids(related & unknown):
                survey.update(other, mhz=core.mhz, mhz_source=core.mhz_source)
            unknown &= ~related
