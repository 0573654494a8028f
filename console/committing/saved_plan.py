"""A plan saved by `plan --out`: its changes, its cluster, and what it was expected to do.

The format is in docs/formats.md.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from console import variable_values
from console.clusters.protocol import Cluster, Identity
from console.committing.change_records import ChangeRecord, from_records, to_records
from console.committing.expectation import Expectation
from console.formats import GZIP_MAGIC, Format, encode, read_bounded, start_of
from embedded_agent.files import write_atomically
from embedded_agent.jobspec.derived import to_commit
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import InputError, NomadtuiError
from embedded_agent.model.plan import Plan

FORMAT = Format("nomadtui-plan", 1, "saved plan")
_MARK = re.compile(rb'\A(?:\xef\xbb\xbf)?\s*\{.*?"format"\s*:\s*"nomadtui-plan"', re.DOTALL)


class _Target(Struct, frozen=True):
    kind: str
    name: str
    region: str
    address: str

    @classmethod
    def of(cls, identity: Identity) -> "_Target":
        return cls(identity.kind, identity.name, identity.region, identity.address)

    def is_(self, other: "_Target") -> bool:
        """A context is only a name for an address."""
        mine, theirs = ((t.kind, t.region, t.address or t.name) for t in (self, other))
        return mine == theirs

    def __str__(self) -> str:
        region = f", region {self.region}" if self.region else ""
        return f'the {self.kind} cluster "{self.address or self.name}"{region}'


class _Contents(Struct, frozen=True):
    format: str
    format_version: int
    cluster: _Target
    expected: Expectation
    promote: bool
    changes: list[ChangeRecord]


class SavedPlan:
    def __init__(self, path: str) -> None:
        self.path = path
        with FORMAT.reading(path), open(path, "rb") as file:
            self._contents = FORMAT.decode(read_bounded(file), _Contents, path)

    def draft_on(self, cluster: Cluster) -> Draft:
        """Its changes, for a loaded cluster. Refuses any cluster but its own."""
        own, given = self._contents.cluster, _Target.of(cluster.identity)
        if not own.is_(given):
            raise InputError(f"this plan was made for {own}, and not for {given}", self.path)
        with FORMAT.reading(self.path):
            changes = from_records(self._contents.changes, cluster.state.rules)
        draft = Draft(changes, self._contents.promote)
        for run in draft.jobs:
            variable_values.note(run, cluster.state)
        return draft

    def staleness(self, draft: Draft, plan: Plan) -> str:
        """How a checked plan of its draft differs from the saved one, or nothing."""
        reasons = self._contents.expected.differences(draft, plan)
        more = f"; and {len(reasons) - 5} more" if reasons[5:] else ""
        return f"the saved plan is stale: {'; '.join(reasons[:5])}{more}" if reasons else ""


def save_plan(path: str, identity: Identity, draft: Draft, plan: Plan) -> None:
    draft = to_commit(draft, plan.state.rules)
    contents = _Contents(
        FORMAT.name,
        FORMAT.version,
        _Target.of(identity),
        Expectation.of(draft, plan),
        draft.promote,
        to_records(draft.changes),
    )
    write_atomically(Path(path), msgspec.json.format(encode(contents)) + b"\n")


def plan_file_among(paths: Sequence[str]) -> str | None:
    """The saved plan among files that may as well be jobs, told by its contents."""
    for path in paths:
        start = start_of(path)
        if start.startswith(GZIP_MAGIC):
            raise InputError("this is a gzip file; a snapshot is opened with --snapshot", path)
        if _MARK.match(start):
            if paths[1:]:
                raise NomadtuiError(f"{path} is a saved plan, which goes with no other file")
            return path
    return None
