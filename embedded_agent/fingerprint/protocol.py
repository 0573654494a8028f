"""What a fingerprinter is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from embedded_agent.fingerprint.config import ClientConfig
from embedded_agent.fingerprint.processor import Processor
from embedded_agent.fingerprint.sysroot import Sysroot
from embedded_agent.model.node import Node
from embedded_agent.model.topology import Topology


@dataclass(frozen=True)
class Request:
    config: ClientConfig
    node: Node  # as the earlier fingerprinters left it
    root: Sysroot
    processor: Processor
    slow: bool  # there is time for probes that take seconds


@dataclass
class Response:
    detected: bool = True  # if not, only its problems count
    attributes: dict[str, str | None] = field(default_factory=dict)  # None removes one
    links: dict[str, str | None] = field(default_factory=dict)
    resources: dict[str, Any] = field(default_factory=dict)  # fields of `Node`
    topology: Topology | None = None  # handed back for those that follow
    problems: list[str] = field(default_factory=list)

    def applied_to(self, node: Node) -> Node:
        if not self.detected:
            return node
        return structs.replace(
            node,
            attributes=_updated(node.attributes, self.attributes),
            links=_updated(node.links, self.links),
            topology=self.topology or node.topology,
            **self.resources,
        )


Fingerprinter = Callable[[Request], Response]


def _updated(old: dict[str, str], changes: dict[str, str | None]) -> dict[str, str]:
    return {key: value for key, value in sorted((old | changes).items()) if value is not None}
