"""The one value that the scanners accumulate into."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.topology import Core, CoreState, Topology


@dataclass
class Survey:
    cores: dict[int, Core] = field(default_factory=dict)
    rest: Topology = field(default_factory=Topology)  # all but the cores
    problems: list[str] = field(default_factory=list)

    @property
    def online(self) -> list[Core]:
        return [core for core in self.cores.values() if core.state != "offline"]

    @property
    def topology(self) -> Topology:
        return structs.replace(self.rest, cores=tuple(self.cores[i] for i in sorted(self.cores)))

    def note(self, **facts: Any) -> None:
        """Sets fields of the `Topology`."""
        self.rest = structs.replace(self.rest, **facts)

    def update(self, core_id: int, **facts: Any) -> None:
        """Sets fields of one `Core`."""
        self.cores[core_id] = structs.replace(self.cores[core_id], **facts)

    def disable(self, cores: CoreSet, state: CoreState) -> None:
        """A later reason replaces an earlier one, but an offline core stays so."""
        for core in self.online:
            if cores >> core.id & 1:
                self.update(core.id, state=state)
