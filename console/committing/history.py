"""This operator's commits, each with the preview that they confirmed.

A commit is a file of its own, so consoles that commit at once need no lock. It holds names and
figures, and never a job's specification.
"""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from console import paths
from console.clusters.protocol import Identity, Receipt
from console.formats import Format
from console.reports.changes import describe
from embedded_agent.files import write_atomically
from embedded_agent.model import cpuset
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Action, ActionKind, Plan, Verdict

FORMAT = Format("nomadtui-commit", 1, "record of a commit")
KEPT_COMMITS = 500
KEPT_STEPS = 2000  # of one preview


class Step(Struct, frozen=True, omit_defaults=True):
    kind: ActionKind
    wave: int
    name: str
    from_node: str = ""
    node: str = ""
    cores: str = ""
    certain: bool = False
    reason: str = ""


class Commit(Struct, frozen=True):
    format: str
    format_version: int
    time: Annotated[float, Meta(ge=0, le=2**37)]  # seconds since the epoch
    cluster: Identity
    done: tuple[str, ...]
    not_done: tuple[str, ...]
    error: str
    verdict: Verdict
    headline: str
    step_count: int
    steps: tuple[Step, ...]
    failures: tuple[str, ...]
    warnings: tuple[str, ...]


def folder() -> Path:
    return paths.state_dir() / "history"


def record(identity: Identity, draft: Draft, plan: Plan, receipt: Receipt) -> None:
    """Raises NomadtuiError if it cannot be saved, which takes nothing from the commit itself."""
    now_ns = time.time_ns()
    commit = Commit(
        FORMAT.name,
        FORMAT.version,
        now_ns / 1e9,
        identity,
        done=tuple(describe(each, plan.state) for each in draft.changes if each in receipt.done),
        not_done=tuple(describe(each, plan.state) for each in receipt.not_done),
        error=receipt.error,
        verdict=plan.verdict,
        headline=plan.headline,
        step_count=len(plan.actions),
        steps=tuple(map(_step, plan.actions[:KEPT_STEPS])),
        failures=tuple(f"{each.job.id}.{each.group}: {each.reason}" for each in plan.failures),
        warnings=plan.warnings,
    )
    try:
        folder().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder().mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise NomadtuiError(f"cannot keep a history in {folder()}: {error.strerror}") from error
    write_atomically(folder() / f"{now_ns}.json", msgspec.json.encode(commit))
    for path in saved()[KEPT_COMMITS:]:
        with suppress(OSError):  # another console may be pruning too
            path.unlink()


def saved() -> list[Path]:
    """Newest first."""
    return sorted(folder().glob("[0-9]*.json"), reverse=True)


def read(path: Path) -> Commit:
    with FORMAT.reading(str(path)):
        return FORMAT.decode(path.read_bytes(), Commit, str(path))


def _step(action: Action) -> Step:
    return Step(
        action.kind,
        action.wave,
        action.allocation.name,
        from_node=action.from_node.name if action.from_node else "",
        node=action.node.name if action.node else "",
        cores=cpuset.show(action.cores),
        certain=action.certain,
        reason=action.reason,
    )
