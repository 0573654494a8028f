"""Which cores there are, and which of them share a physical core, a socket or a cache."""

from itertools import count

from embedded_agent.fingerprint.protocol import Request
from embedded_agent.fingerprint.scanners.survey import Survey
from embedded_agent.fingerprint.sysroot import Sysroot, integer
from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.topology import Core

CPUS = "sys/devices/system/cpu"
MOST_CORES = 8192  # the most that Linux can be built for
MOST_THREADS = 16  # of one physical core; POWER has 8


def scan_cores(survey: Survey, request: Request) -> None:
    root = request.root
    folders = cpuset.of(root.numbered(CPUS, "cpu")[:MOST_CORES])
    online = root.value(f"{CPUS}/online", _online) or cpuset.of(
        core_id
        for core_id in cpuset.ids(folders)
        if root.value(f"{CPUS}/cpu{core_id}/online", _switched_off) is not True
    )
    known = online | folders
    isolated = root.cores(f"{CPUS}/isolated") or 0
    siblings: dict[int, tuple[int, ...]] = {}
    for core_id in cpuset.ids(known):
        if core_id not in siblings:
            threads = [each for each in _threads(root, core_id, known) if each not in siblings]
            if request.processor.has_modules:
                threads = [each for each in threads if _same_core(root, core_id, each)]
            siblings |= dict.fromkeys(threads, tuple(threads))
    for core_id in cpuset.ids(known):
        survey.cores[core_id] = Core(
            core_id,
            siblings=siblings.get(core_id, ()),
            state="usable" if online >> core_id & 1 else "offline",
            isolated=bool(isolated >> core_id & 1),
        )


def _online(text: str) -> CoreSet:
    cores = cpuset.parse(text)
    if not 0 < cores.bit_count() <= MOST_CORES:
        raise ValueError(f"lists {cores.bit_count()} CPUs, where a machine has 1 to {MOST_CORES}")
    return cores


def _switched_off(text: str) -> bool:
    """Reads a CPU's `online` file. Old kernels leave it empty if the CPU is always on."""
    return bool(text) and integer(text) == 0


def _same_core(root: Sysroot, one: int, other: int) -> bool:
    return len({root.number(f"{CPUS}/cpu{each}/topology/core_id") for each in (one, other)}) == 1


def _threads(root: Sysroot, core_id: int, known: CoreSet) -> list[int]:
    folder = f"{CPUS}/cpu{core_id}/topology"
    threads = _group(root, folder, "core_cpus", "thread_siblings") & known
    if threads and (not threads >> core_id & 1 or threads.bit_count() > MOST_THREADS):
        root.complain(folder, f"gives siblings that cannot be those of CPU {core_id}")
        return []
    return cpuset.ids(threads)


def _group(root: Sysroot, folder: str, name: str, old_name: str) -> CoreSet:
    """Reads a group of cores. Every kernel has the file's old name, so that is tried first."""
    return (
        root.cores_or_mask(f"{folder}/{old_name}_list", f"{folder}/{old_name}")
        or root.cores_or_mask(f"{folder}/{name}_list", f"{folder}/{name}")
        or 0
    )


def scan_sockets(survey: Survey, request: Request) -> None:
    """Finds the sockets from each package's list of cores, as its number can repeat or be -1."""
    root, known = request.root, cpuset.of(survey.cores)
    read = {i: root.number(f"{CPUS}/cpu{i}/topology/physical_package_id") for i in survey.cores}
    numbers = {i: number for i, number in read.items() if number is not None and number >= 0}
    spare = count(max(numbers.values(), default=-1) + 1)
    sockets: dict[int, int] = {}
    taken: set[int] = set()
    for core in survey.cores.values():
        if core.id in sockets:
            continue
        folder = f"{CPUS}/cpu{core.id}/topology"
        package = cpuset.ids(_group(root, folder, "package_cpus", "core_siblings") & known)
        number = next((numbers[each] for each in package if each in numbers), None)
        # A hypervisor that hides the sockets makes a nameless package of each physical core.
        hidden = number is None and len(package) <= max(1, len(core.siblings))
        if core.id in package and not hidden:
            number = next(spare) if number is None or number in taken else number
            taken.add(number)
            sockets |= {each: number for each in package if each not in sockets}
    sockets = numbers | sockets
    of_numa_node = {survey.cores[core_id].numa_node: number for core_id, number in sockets.items()}
    first = min(sockets.values(), default=0)
    for core in list(survey.cores.values()):
        survey.update(core.id, socket=sockets.get(core.id, of_numa_node.get(core.numa_node, first)))


def scan_caches(survey: Survey, request: Request) -> None:
    """Level 3 caches, numbered in the order of their first cores."""
    root = request.root
    left, groups = cpuset.of(core.id for core in survey.online), 0
    for core_id in cpuset.ids(left):
        if left >> core_id & 1 and (sharers := _level_3(root, core_id) & left):
            for sharer in cpuset.ids(sharers):
                survey.update(sharer, l3=groups)
            left, groups = left & ~sharers, groups + 1


def _level_3(root: Sysroot, core_id: int) -> CoreSet:
    caches = f"{CPUS}/cpu{core_id}/cache"
    for index in reversed(root.numbered(caches, "index")):
        cache = f"{caches}/index{index}"
        if root.number(f"{cache}/level") == 3:
            return root.cores_or_mask(f"{cache}/shared_cpu_list", f"{cache}/shared_cpu_map") or 0
    return 0
