"""What is known of the processor as a whole, from `/proc/cpuinfo` or, slowly, from py-cpuinfo."""

import functools
import re
import subprocess
from typing import NamedTuple

from embedded_agent.fingerprint.sysroot import LARGEST_TABLE, Sysroot

FASTEST_MHZ = 100_000  # anything above is a garbled value
# The line that only this architecture's cpuinfo has, and the name that `uname -m` gives it.
_ARCHITECTURES = {
    r"vendor_id\s*: IBM/S390": "s390x",
    r"cpu\s*: POWER(?:[89]|1[0-9])": "ppc64le",
    r"cpu\s*: POWER": "ppc64",
    r"arch\s*: IA-64": "ia64",
    r"CPU architecture\s*: (?:[89]|AArch64)": "aarch64",
    r"CPU architecture\s*:": "armv7l",
    r"isa\s*: rv64": "riscv64",
    r"flags\s*:.* lm\b": "x86_64",
}


class Processor(NamedTuple):
    model: str = ""
    mhz: int = 0
    mhz_source: str = "unknown"
    core_ids: tuple[int, ...] = ()
    machine: str = ""
    has_modules: bool = False  # AMD's family 15h, whose pairs of cores pass for threads


def read_processor(root: Sysroot) -> Processor:
    return _live_processor() if root.live else _parse(root)


@functools.cache
def _live_processor() -> Processor:
    """Read only once: `cpu MHz` can change by the moment, and the node must not change with it."""
    return _parse(Sysroot())


def _parse(root: Sysroot) -> Processor:
    # A search for a line break is far quicker than one for the start of a line.
    text = "\n" + (root.text("proc/cpuinfo", LARGEST_TABLE) or "")
    names = (_field(text, name) for name in ("model name", "cpu", "Processor", "uarch"))
    model = " ".join(next((found[0] for found in names if found), "").split())[:200]
    ids = re.findall(r"\nprocessor[ \t:]+([0-9]{1,4})\b", text)
    head = text[:8192]
    machines = (name for line, name in _ARCHITECTURES.items() if re.search(f"\n{line}", head))
    has_modules = bool(re.search(r"AuthenticAMD\s+cpu family\s*: 21\b", head))
    core_ids = tuple(sorted(set(map(int, ids))))
    return Processor(model, *_speed(text, model), core_ids, next(machines, ""), has_modules)


def _field(text: str, name: str) -> list[str]:
    return re.findall(rf"\n{name}[ \t]*:(.*)", text)


def _speed(text: str, model: str) -> tuple[int, str]:
    """The rated speed in the model's name beats `cpu MHz`, which is low on an idle machine."""
    if rated := re.search(r"\b([1-9](?:\.[0-9]{1,3})?) ?GHz", model):
        return round(1000 * float(rated[1])), "model-name"
    for name in ("cpu MHz static", "clock", "(?:cpu|CPU) MHz"):
        numbers = (re.match(r"\s*([0-9]{1,5})(?![0-9])", value) for value in _field(text, name))
        if mhz := max((int(number[1]) for number in numbers if number), default=0):
            return mhz, "cpuinfo"
    return 0, "unknown"


@functools.cache
def probe_processor() -> Processor:
    """Takes about a second, and starts other processes."""
    try:
        import cpuinfo  # slow to import, and only this probe needs it

        info = cpuinfo.get_cpu_info()
    except (OSError, ValueError, subprocess.SubprocessError):
        return Processor()
    hertz = info.get("hz_advertised") or info.get("hz_actual") or (0,)
    mhz = hertz[0] // 1_000_000
    return Processor(info.get("brand_raw", ""), mhz, "py-cpuinfo" if mhz else "unknown")
