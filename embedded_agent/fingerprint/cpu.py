"""The CPU fingerprinter: the topology, and the attributes that describe it."""

from embedded_agent.fingerprint.processor import probe_processor
from embedded_agent.fingerprint.protocol import Request, Response
from embedded_agent.fingerprint.scanners.scan import scan
from embedded_agent.model import cpuset
from embedded_agent.model.topology import Topology

NO_COMPUTE = (
    "no CPU speed was found, so nothing can be placed here; set `cpu_total_compute` to the"
    " total MHz of all cores in the client block of a config, and pass it with --config"
)


def fingerprint(request: Request) -> Response:
    topology, problems = scan(request)
    model = request.processor.model
    if not model and request.slow and request.root.live:
        model = probe_processor().model
    return Response(
        attributes={"cpu.modelname": model or None, **_attributes(topology)},
        topology=topology,
        problems=problems if topology.total_mhz else [NO_COMPUTE, *problems],
    )


def _attributes(topology: Topology) -> dict[str, str]:
    online = [core for core in topology.cores if core.state != "offline"]
    found: dict[str, object] = {
        "cpu.numcores": len(online),
        "cpu.reservablecores": topology.usable.bit_count(),
        "cpu.totalcompute": topology.total_mhz,
        "cpu.usablecompute": topology.usable_mhz,
        "numa.node.count": len(topology.distances),
    }
    if mhz := max((core.mhz for core in online), default=0):
        found["cpu.frequency"] = mhz
    if any(core.grade == "efficiency" for core in online):
        for grade in ("performance", "efficiency"):
            speeds = [core.mhz for core in online if core.grade == grade]
            found[f"cpu.numcores.{grade}"] = len(speeds)
            found[f"cpu.frequency.{grade}"] = max(speeds, default=0)
    running = cpuset.of(core.id for core in online)
    for numa_node in topology.distances:
        cores = topology.numa_cores.get(numa_node, 0) & running
        found[f"numa.node{numa_node}.cores"] = cpuset.show(cores)
    return {name: str(value) for name, value in found.items()}
