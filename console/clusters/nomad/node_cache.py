"""Node details kept on disk, so that a start fetches only the nodes that have changed."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from console.paths import cache_dir
from embedded_agent.files import write_atomically
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Node
from embedded_agent.model.topology import Topology

FORMAT_VERSION = 1


class _File(Struct):
    format_version: int
    topologies: list[Topology]
    nodes: list[tuple[int, Node]]  # each with the position of its topology, as many share one
    node_fields: tuple[str, ...] = ()  # those that `Node` had when the file was written


def cache_path(address: str, region: str) -> Path:
    name = hashlib.sha256(msgspec.json.encode([address, region])).hexdigest()[:16]
    return cache_dir() / f"nodes-{name}.json"


def read_nodes(path: Path) -> dict[str, Node]:
    """Nothing from a file that is missing, damaged or of another version: all can be fetched."""
    with suppress(OSError, ValueError, IndexError, RecursionError):
        file = msgspec.json.decode(path.read_bytes(), type=_File)
        if file.format_version == FORMAT_VERSION:
            nodes = [structs.replace(node, topology=file.topologies[at]) for at, node in file.nodes]
            if file.node_fields != Node.__struct_fields__:  # they lack some, and so look outdated
                nodes = [structs.replace(node, modify_index=0) for node in nodes]
            return {node.id: node for node in nodes}
    return {}


def write_nodes(path: Path, nodes: Iterable[Node]) -> None:
    """A home that is full or read-only costs only time."""
    file, blank = _File(FORMAT_VERSION, [], [], Node.__struct_fields__), Topology()
    positions: dict[bytes, int] = {}
    for node in nodes:
        position = positions.setdefault(msgspec.json.encode(node.topology), len(positions))
        if position == len(file.topologies):
            file.topologies.append(node.topology)
        file.nodes.append((position, structs.replace(node, topology=blank)))
    with suppress(OSError, NomadtuiError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, msgspec.json.encode(file))
