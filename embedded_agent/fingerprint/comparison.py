"""Where what Nomad has registered for a host differs from what its kernel says, and the cures."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.node import Node
from embedded_agent.model.text import plural
from embedded_agent.model.topology import Core, Topology

TOLERANCE = 0.03  # two readings of one clock differ by less
MOST_GROUPS = 8  # to spell out

_NO_SPEED_FILES = (
    "Nomad drops the layout when it finds no speed for the cores. Run the client as root with"
    " dmidecode installed and `cpu_disable_dmidecode = false`, or load a cpufreq driver."
)
_NO_SETTING = "No setting gives Nomad a layout; the community edition places by core ID alone."


class Difference(Struct, frozen=True):
    subject: str
    nomad: str
    kernel: str
    cure: str
    settings: dict[str, str | int] = {}  # of the `client` block; none if no setting mends it


def compare(registered: Node, kernel: Topology, configured: Topology) -> list[Difference]:
    """`kernel` was scanned with no config, and `configured` with the one that the operator gave."""
    nomad = registered.topology
    # One value of `reservable_cores` must mend all that it can, and keep what is reserved now.
    offered = nomad.usable & configured.usable or configured.usable
    numa = list(_grouping("NUMA nodes", lambda core: core.numa_node, nomad, kernel))
    return [
        *_cores(nomad, kernel, offered),
        # Sockets go wrong with the NUMA nodes, and for the same reason.
        *(numa or _grouping("sockets", lambda core: core.socket, nomad, kernel)),
        *_grades(registered, kernel),
        *_compute(nomad, kernel, configured),
        *_barred(nomad, kernel, configured, offered),
    ]


def merged_settings(differences: Iterable[Difference]) -> dict[str, str | int]:
    return {name: value for each in differences for name, value in each.settings.items()}


def _listed(cores: CoreSet) -> str:
    if cores.bit_count() <= 1:
        return cpuset.named(cores)
    return f"{plural(cores.bit_count(), 'core')} ({cpuset.show(cores)})"


def _keep_to(offered: CoreSet, subject: str, nomad: str, kernel: str) -> Difference:
    cores = cpuset.show(offered)
    cure = f'Set `reservable_cores = "{cores}"`.'
    return Difference(subject, nomad, kernel, cure, {"reservable_cores": cores})


def _cores(nomad: Topology, kernel: Topology, offered: CoreSet) -> Iterator[Difference]:
    online, known = kernel.online, nomad.online
    if phantoms := nomad.usable & ~online:
        said = f"offers {_listed(phantoms)} that cannot run anything"
        yield _keep_to(offered, "cores", said, f"has {_listed(online)} online")
    if missed := online & ~known:
        cure = "Restart the client, which scans cores only as it starts."
        if not known:
            cure = "Set `cpu_total_compute`: without it or a speed, Nomad registers no cores."
        elif online & (online + 1):  # the IDs do not run from 0 without a gap
            cure = (
                "No setting adds cores. Nomad miscounts when IDs have gaps: bring any offline CPUs"
                " online, and restart the client."
            )
        said = f"has {_listed(known)}" + (f", and misses {cpuset.named(missed)}" if known else "")
        yield Difference("cores", said, f"has {_listed(online)} online", cure)


def _grouping(
    subject: str, key: Callable[[Core], int], nomad: Topology, kernel: Topology
) -> Iterator[Difference]:
    """Compares which cores belong together, whatever numbers their groups have."""
    shared = nomad.online & kernel.online
    theirs, ours = (_groups(topology, key, shared) for topology in (nomad, kernel))
    if not kernel.pseudo and set(theirs.values()) != set(ours.values()):
        has_speeds = any(core.mhz_source.startswith("cpufreq") for core in kernel.cores)
        cure = _NO_SPEED_FILES if nomad.pseudo and not has_speeds else _NO_SETTING
        yield Difference(subject, _spelled(theirs), _spelled(ours), cure)


def _groups(topology: Topology, key: Callable[[Core], int], among: CoreSet) -> dict[int, CoreSet]:
    groups = cpuset.grouped((key(c), c.id) for c in topology.cores if among >> c.id & 1)
    return dict(sorted(groups.items()))


def _spelled(groups: dict[int, CoreSet]) -> str:
    if len(groups) > MOST_GROUPS:
        return f"has {len(groups)}"
    each = "; ".join(f"{number} holds {cpuset.named(cores)}" for number, cores in groups.items())
    return f"has {len(groups)}: {each}"


def _grades(registered: Node, kernel: Topology) -> Iterator[Difference]:
    small = cpuset.of(core.id for core in kernel.cores if core.grade == "efficiency")
    claimed = registered.attributes.get("cpu.numcores.efficiency", "0")
    if registered.topology.cores and claimed != str(small.bit_count()):
        cure = (
            "No setting changes it: Nomad grades a core by whether it has a second thread. Only"
            " the `cpu.*.efficiency` attributes depend on it, so use `meta` in constraints."
        )
        if small and (big := kernel.usable & ~small):
            cure += (
                f' To keep work on the fast cores, set `reservable_cores = "{cpuset.show(big)}"`.'
            )
        real = f"has {small.bit_count()} ({cpuset.named(small)})" if small else "has none"
        yield Difference("grades", f"counts {claimed} efficiency cores", real, cure)


def _compute(nomad: Topology, kernel: Topology, configured: Topology) -> Iterator[Difference]:
    wanted, said = configured.total_mhz, f"has {nomad.total_mhz} MHz"
    if nomad.total_override_mhz and not nomad.pseudo:
        said += ", from `cpu_total_compute`"
    if not (wanted or nomad.total_mhz):
        cure = "Set `cpu_total_compute` to the number of cores times their rated MHz."
        yield Difference("compute", said, "reports no speed either", cure)
    elif wanted and abs(nomad.total_mhz - wanted) > TOLERANCE * wanted:
        sources = ", ".join(sorted({core.mhz_source for core in kernel.cores if core.mhz}))
        real = f"has {kernel.total_mhz} MHz, from {sources}" if sources else "reports no speed"
        if wanted != kernel.total_mhz:
            real += f"; the config sets {wanted}"
        cure = f"Set `cpu_total_compute = {wanted}`."
        yield Difference("compute", said, real, cure, {"cpu_total_compute": wanted})


def _barred(
    nomad: Topology, kernel: Topology, configured: Topology, offered: CoreSet
) -> Iterator[Difference]:
    if outside := nomad.usable & kernel.online & ~kernel.usable:
        said = f"offers {_listed(outside)} outside the cpuset"
        yield _keep_to(offered, "cpuset", said, f"allows {_listed(kernel.usable)}")
    if withheld := nomad.usable & kernel.usable & ~configured.usable:
        real = "has them, but the config that was given withholds them"
        yield _keep_to(offered, "reserved cores", f"offers {_listed(withheld)}", real)
