"""One pass of every fingerprinter, which makes a node of this host."""

import os

from msgspec import Struct

from embedded_agent.fingerprint import cpu, host, memory, network, nvidia, storage
from embedded_agent.fingerprint.config import ClientConfig
from embedded_agent.fingerprint.processor import read_processor
from embedded_agent.fingerprint.protocol import Fingerprinter, Request
from embedded_agent.fingerprint.sysroot import Sysroot
from embedded_agent.model.node import Node
from embedded_agent.model.topology import Topology

PERIOD_S = 5.0  # between passes, for whoever keeps a node current
# A laptop's name changes with its network, and the ledger's allocations must stay on their node.
NODE_ID = "e3bedded-0000-4000-8000-000000000001"

FINGERPRINTERS: tuple[Fingerprinter, ...] = (
    cpu.fingerprint,
    memory.fingerprint,
    storage.fingerprint,
    network.fingerprint,
    host.fingerprint,
    host.fingerprint_architecture,
    nvidia.fingerprint,
)


class Fingerprint(Struct, frozen=True):
    node: Node
    problems: tuple[str, ...]


def fingerprint(
    config: ClientConfig, sysroot: str | os.PathLike[str] | None = None, *, slow: bool = False
) -> Fingerprint:
    """Two passes give equal nodes unless the host has changed.

    `slow` adds what can take seconds: NVIDIA's driver, and py-cpuinfo where the kernel is silent.
    """
    root = Sysroot(sysroot)
    processor = read_processor(root)
    node = _configured_node(config)
    problems: list[str] = []
    for fingerprinter in FINGERPRINTERS:
        response = fingerprinter(Request(config, node, root, processor, slow))
        node = response.applied_to(node)
        problems += response.problems
    return Fingerprint(node, (*problems, *config.warnings, *root.problems))


def _configured_node(config: ClientConfig) -> Node:
    return Node(
        NODE_ID,
        config.name,
        Topology(),
        memory_mb=0,
        disk_mb=0,
        datacenter=config.datacenter,
        pool=config.node_pool,
        node_class=config.node_class,
        meta=config.meta,
        host_volumes=config.host_volumes,
        max_allocs=config.node_max_allocs,
        simulated=True,
    )
