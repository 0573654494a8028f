"""The machines that can be bought, as `--shape` describes them."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from msgspec import Struct, structs

from embedded_agent.jobspec import units
from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.node import DeviceInstance, Node, NodeDevice
from embedded_agent.model.topology import Core, Topology

EXAMPLE = "big:cores=32,memory=128GiB"
MOST_SHAPES, MOST_CORES, MOST_GPUS = 50, 4096, 256
_LONGEST = 500
_LEAST_MEMORY_MB = 256
_PRICE = re.compile(r"[0-9]{1,12}(\.[0-9]{1,6})?|\.[0-9]{1,6}")


class Shape(Struct, frozen=True):
    """What it leaves out is as on the present node that a new one is set up like."""

    name: str
    cores: int | None = None
    memory: int | None = None  # MiB, as is the disk
    mhz: int | None = None  # of one core
    disk: int | None = None
    gpus: int | None = None  # none, unless it is `like` a node that has some
    price: Decimal | None = None
    like: str = ""
    pool: str = ""  # it is offered in every pool and datacenter, unless it names one
    datacenter: str = ""


def parse_shapes(texts: Sequence[str]) -> list[Shape]:
    if len(texts) > MOST_SHAPES:
        raise NomadtuiError(f"at most {MOST_SHAPES} shapes can be compared, not {len(texts):,}")
    shapes = []
    for text in texts:
        try:
            shapes.append(_parse(text))
        except NomadtuiError as error:
            raise NomadtuiError(f'--shape "{text[:80]}": {error}') from None
    for name, count in Counter(each.name for each in shapes).items():
        if count > 1:
            raise NomadtuiError(f'{count} shapes are named "{name}"; give each its own name')
    unpriced = [each.name for each in shapes if each.price is None]
    if 0 < len(unpriced) < len(shapes):
        raise NomadtuiError(f'the shape "{unpriced[0]}" has no price; give one to all, or to none')
    return shapes


def _parse(text: str) -> Shape:
    if len(text) > _LONGEST:
        raise NomadtuiError(f"it is longer than {_LONGEST} characters")
    name, _, settings = (each.strip() for each in text.partition(":"))
    if not name or "=" in name or not settings:
        raise NomadtuiError(f"expected NAME:KEY=VALUE,..., as in {EXAMPLE}")
    values: dict[str, Any] = {}
    for setting in settings.split(","):
        key, _, value = (each.strip() for each in setting.partition("="))
        if not (key and value):
            raise NomadtuiError(f'expected KEY=VALUE between commas, and not "{setting}"')
        if key not in _READERS:
            known = near_miss(key, _READERS) or f"; the keys are {', '.join(_READERS)}"
            raise NomadtuiError(f'a shape has no "{key}"{known}')
        if key in values:
            raise NomadtuiError(f"{key} is given twice")
        try:
            values[key] = _READERS[key](value)
        except NomadtuiError as error:
            raise NomadtuiError(f"{key}={value}: {error}") from None
    if "like" not in values and not {"cores", "memory"} <= values.keys():
        raise NomadtuiError("it needs both cores and memory, or like=NODE")
    return Shape(name, **values)


def _number(least: int, most: int, text: str) -> int:
    number = units.parse_amount(text, units.COUNT)
    if not least <= number <= most:
        raise NomadtuiError(f"expected a whole number from {least} to {most:,}")
    return number


def _size(least_mb: int, text: str) -> int:
    size_mb = units.parse_amount(text, units.MIB)
    if size_mb < least_mb:
        raise NomadtuiError(f"expected at least {least_mb} MiB; write the unit, as in 128GiB")
    return size_mb


def _speed(text: str) -> int:
    mhz = units.parse_amount(text, units.MHZ)
    if not 100 <= mhz <= 10_000:
        raise NomadtuiError("expected the speed of one core, as in 2500 or 2.5GHz")
    return mhz


def _price(text: str) -> Decimal:
    if not (_PRICE.fullmatch(text) and Decimal(text)):
        raise NomadtuiError("expected a number above 0 with no currency, as in 1.25")
    return Decimal(text)


_READERS: dict[str, Callable[[str], object]] = {
    "cores": partial(_number, 1, MOST_CORES),
    "memory": partial(_size, _LEAST_MEMORY_MB),
    "mhz": _speed,
    "disk": partial(_size, 1024),
    "gpus": partial(_number, 0, MOST_GPUS),
    "price": _price,
    "like": str,
    "pool": str,
    "datacenter": str,
}


def built(shape: Shape, like: Node) -> Node:
    """The shape's hardware, with the node's software, settings and reservations."""
    topology = _topology(shape, like.topology)
    memory_mb = shape.memory or like.memory_mb
    fingerprinted = {
        "cpu.numcores": len(topology.cores),
        "cpu.reservablecores": topology.usable.bit_count(),
        "cpu.totalcompute": topology.total_mhz,
        "cpu.usablecompute": topology.usable_mhz,
        "memory.totalbytes": memory_mb << 20,
    }
    attributes = like.attributes | {key: str(value) for key, value in fingerprinted.items()}
    if shape.mhz:
        attributes["cpu.frequency"] = str(shape.mhz)
    return structs.replace(
        like,
        name=shape.name,
        topology=topology,
        memory_mb=memory_mb,
        disk_mb=shape.disk or like.disk_mb,
        devices=_devices(shape, like),
        attributes=attributes,
        pool=shape.pool or like.pool,
        datacenter=shape.datacenter or like.datacenter,
    )


def _topology(shape: Shape, like: Topology) -> Topology:
    """The shape's topology, with as many NUMA nodes and reserved cores as `like` has."""
    if not (shape.cores or shape.mhz):
        return like
    count = shape.cores or len(like.cores)
    mhz = shape.mhz or like.total_mhz // max(1, len(like.cores))
    numa_nodes = len(like.numa_cores) or 1
    reserved = sum(core.state == "reserved" for core in like.cores)
    cores = tuple(
        Core(
            core_id,
            numa_node=core_id * numa_nodes // count,
            mhz=mhz,
            state="reserved" if core_id < reserved else "usable",
        )
        for core_id in range(count)
    )
    return Topology(cores, withheld_mhz=like.withheld_mhz)


def _devices(shape: Shape, like: Node) -> tuple[NodeDevice, ...]:
    kept = like.devices if shape.like else ()
    if shape.gpus is None:
        return kept
    others = tuple(each for each in kept if each.type != "gpu")
    if not shape.gpus:
        return others
    unnamed = NodeDevice("nvidia", "gpu", "unknown")
    model = next((each for each in like.devices if each.type == "gpu"), unnamed)
    instances = tuple(DeviceInstance(f"gpu-{number}") for number in range(shape.gpus))
    return *others, structs.replace(model, instances=instances)
