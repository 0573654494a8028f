"""The kinds of run, by the name that the journal gives them."""

import msgspec

from console.committing.runs.attending import Standing
from console.committing.runs.journal import FORMAT, RunRecord
from console.committing.runs.maintenance.patching import Patching
from console.committing.runs.rebalancing import Rebalancing
from console.committing.runs.work import Work
from embedded_agent.model.errors import NomadtuiError

KINDS: tuple[type[Work], ...] = (Patching, Rebalancing)


def work_of(record: RunRecord) -> Work:
    for kind in KINDS:
        if kind.kind == record.kind:
            with FORMAT.reading(f"run {record.id}"):
                return msgspec.convert(record.work, kind)
    raise NomadtuiError(f"run {record.id} is a {record.kind} run; upgrade nomadtui to resume it")


def standing_of(record: RunRecord) -> Standing:
    """As far as its record tells. Another workstation's shows only the nodes that it holds."""
    if record.is_from_elsewhere:
        return Standing.of(record, dict.fromkeys(record.nodes, "moving"), record.worked_s)
    return Standing.of(record, work_of(record).marks(), record.worked_s)
