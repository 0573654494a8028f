"""Which of a cluster's nodes is the host that nomadtui runs on."""

import socket
from collections.abc import Iterable
from functools import cached_property
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec import structs

from embedded_agent.fingerprint.sysroot import Sysroot
from embedded_agent.model import hardware_record
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.hardware import cpu_model, mismatch
from embedded_agent.model.hardware_record import HardwareRecord
from embedded_agent.model.node import Node

if TYPE_CHECKING:
    from embedded_agent.fingerprint.agent import Fingerprint


class ThisHost:
    """It scans only once some node bears its name, so a workstation pays nothing."""

    def __init__(self, cluster_address: str, sysroot: str | None = None) -> None:
        url = urlsplit(cluster_address)
        self._cluster_is_local = url.scheme == "unix" or _is_loopback(url.hostname or "")
        self._sysroot = sysroot
        root = Sysroot(sysroot)
        self._is_captured = not root.live
        self.hostname = socket.gethostname()
        self._hostnames = {self.hostname}
        if self._is_captured and (captured := root.text("proc/sys/kernel/hostname")):
            self._hostnames.add(captured)

    @cached_property
    def scan(self) -> "Fingerprint":
        # These load psutil and the HCL reader, which only a host that is a node needs.
        from embedded_agent.fingerprint.agent import fingerprint
        from embedded_agent.fingerprint.config import ClientConfig

        return fingerprint(ClientConfig(), self._sysroot)

    def record_for(self, node: Node) -> str:
        """This host's hardware, as the node's. Raises if it cannot be."""
        topology = self.scan.node.topology
        if topology.pseudo:
            raise NomadtuiError(f"this host's layout is not known: {topology.pseudo}")
        text = hardware_record.encode(HardwareRecord(topology, cpu_model(node)))
        try:
            why = mismatch(node, hardware_record.decode(text))
        except ValueError as error:
            raise NomadtuiError(f"this host's hardware cannot be recorded: {error}") from None
        if why:
            raise NomadtuiError(f"this host is not {node.name}: {why}")
        return text

    def doubt(self, node: Node) -> str:
        """Why the node is not taken for this host. A name alone is no proof: they repeat."""
        if not self._is_namesake(node):
            return "its host name is another"
        if not self._shares_an_address(node):
            return "this host has none of its addresses"
        if self._is_captured:  # a capture may lack the files that tell the rest
            return ""
        if self._differs(node, "kernel.version"):
            return "it runs another kernel"
        is_set_by_hand = node.attributes.get("memory.totalbytes") == str(node.memory_mb << 20)
        if self._differs(node, "memory.totalbytes") and not is_set_by_hand:
            return "it has another amount of memory"
        return ""

    def _differs(self, node: Node, attribute: str) -> bool:
        return node.attributes.get(attribute) not in (
            None,
            self.scan.node.attributes.get(attribute),
        )

    def _is_namesake(self, node: Node) -> bool:
        return node.attributes.get("unique.hostname") in self._hostnames

    def _shares_an_address(self, node: Node) -> bool:
        """Every host has loopback, so that counts only for a cluster that has nothing else."""
        from embedded_agent.fingerprint.network import own_addresses  # it loads psutil

        advertised = node.attributes.get("unique.advertise.address", "").rpartition(":")[0]
        theirs = {advertised.strip("[]"), *(each.ip for each in node.addresses)} - {""}
        if distinctive := {each for each in theirs if not _is_loopback(each)}:
            return not distinctive.isdisjoint(own_addresses())
        return self._cluster_is_local

    def merged_into(self, node: Node) -> Node:
        """The node with this host's hardware if it is this host, and else with none."""
        try:
            scanned = "" if self.doubt(node) else self.record_for(node)
        except NomadtuiError:
            scanned = ""
        return node if node.scanned == scanned else structs.replace(node, scanned=scanned)

    def among(self, nodes: Iterable[Node]) -> Node:
        """The one node that is this host. Raises, with the reason, if there is none."""
        namesakes = [node for node in nodes if self._is_namesake(node)]
        if not namesakes:
            raise NomadtuiError(
                f'no node has the host name "{self.hostname}"; name this one with --node'
            )
        if found := [node for node in namesakes if self.merged_into(node).scanned]:
            return only(found)
        node = namesakes[0]
        if why := self.doubt(node):
            cure = "if it is this host, say so with --node"
            raise NomadtuiError(f"{node.name} has this host's name, but {why}; {cure}")
        self.record_for(node)
        return node


def only(candidates: list[Node]) -> Node:
    """A host that has registered anew leaves its old node behind, down."""
    found = [node for node in candidates if node.status != "down"] or candidates
    if found[1:]:
        names = ", ".join(sorted(f"{node.name} ({node.id[:8]})" for node in found)[:5])
        raise NomadtuiError(f"{len(found)} nodes may be this host; name one with --node: {names}")
    return found[0]


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
