"""Settings written out as a piece of client config."""

import json
from collections.abc import Iterator, Mapping

from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.topology import Topology

Settings = Mapping[str, "str | int | bool | Settings"]


def client_block(settings: Settings) -> str:
    return "\n".join(_lines({"client": settings}, ""))


def _lines(settings: Settings, indent: str) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from (f"{indent}{name} {{", *_lines(value, indent + "  "), f"{indent}}}")
        else:
            yield f"{indent}{name} = {json.dumps(value)}"


def reservation(topology: Topology, reserved: CoreSet) -> Settings:
    """What makes exactly these cores reserved, on a node that has `topology` now."""
    settings: Settings = {"reserved": {"cores": cpuset.show(reserved)}}
    if all(core.state != "not-reservable" for core in topology.cores):
        return settings
    # The node sets `reservable_cores`, beside which Nomad ignores `reserved.cores`.
    offered = cpuset.of(core.id for core in topology.cores if core.state in ("usable", "reserved"))
    return {"reservable_cores": cpuset.show(offered & ~reserved), **settings}
