"""Finding a cluster's runs: in this workstation's journal, and in the cluster's lock."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from console.clusters.protocol import Cluster, Identity
from console.clusters.run_support import LockValue
from console.committing.runs import journal
from console.committing.runs.journal import RunRecord
from console.committing.runs.locks import PURGE, Locked, holder_of, is_abridged
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.notice import Notice

WAYS_ON = "`nomadtui resume` goes on, and `nomadtui resume --abort` puts things back"


def runs_on(cluster: Identity) -> tuple[list[RunRecord], list[NomadtuiError]]:
    """All that were made from here, the latest first, and why any record cannot be read."""
    return _read(journal.saved(), cluster)


def _read(paths: Iterable[Path], cluster: Identity) -> tuple[list[RunRecord], list[NomadtuiError]]:
    records, problems = [], []
    for path in paths:
        try:
            records.append(journal.read(path))
        except NomadtuiError as error:
            problems.append(error)
    return [each for each in records if each.cluster.is_same_cluster(cluster)], problems


def _lock_of(cluster: Cluster) -> LockValue:
    """Empty where the token may not look."""
    if support := cluster.run_support():
        with suppress(NomadtuiError):
            return support.read_lock()
    return LockValue({})


def _unfinished(cluster: Cluster, lock: LockValue) -> tuple[list[RunRecord], list[NomadtuiError]]:
    own, problems = _read(journal.unfinished(), cluster.identity)
    found = {each.id: each for each in own if not each.is_finished}
    try:
        holder = holder_of(lock)
        if holder and holder.id not in found:  # it is ours if it was begun at another address
            ours = None
            with suppress(NomadtuiError):
                ours = journal.find(holder.id)
            found[holder.id] = ours if ours and not ours.is_finished else holder
        if holder and found[holder.id].is_from_elsewhere:
            found[holder.id] = holder  # the copy that an unfinished abort left here may be stale
    except NomadtuiError as error:
        problems.append(NomadtuiError(f"{error}; if no run is under way, {PURGE} removes it"))
    return list(found.values()), problems


def unfinished_runs(cluster: Cluster) -> list[RunRecord]:
    return _unfinished(cluster, _lock_of(cluster))[0]


def mentions(cluster: Cluster, *, with_ways: bool = True) -> list[Notice]:
    """What every command says of a loaded cluster."""
    records, problems = _unfinished(cluster, _lock_of(cluster))
    found = [Notice("unfinished-run", mention(each, with_ways)) for each in records]
    return found + [Notice("unfinished-run", f"a run may be unfinished: {e}") for e in problems]


def mention(record: RunRecord, with_ways: bool = True) -> str:
    run, progress = f"the {record.kind} run {record.id}", str(record.tally)
    if record.is_from_elsewhere:
        return f"{run} of {record.by} is unfinished ({progress})"
    if record.status == "running":
        return f"{run} is under way ({progress})"
    fact = f"{run} is unfinished ({record.status}, {progress})"
    return f"{fact}; {WAYS_ON}" if with_ways else fact


def only_there(record: RunRecord) -> str:
    return (
        f"run {record.id} can go on only where {record.by} began it. If that cannot be, "
        f"`nomadtui resume {record.id} --abort` undoes it from here"
    )


def require_none(cluster: Cluster) -> None:
    records, problems = _unfinished(cluster, _lock_of(cluster))
    if records:
        raise Locked(f"a cluster takes one run at a time, and {mention(records[0])}")
    if problems:
        raise Locked(f"a run may be unfinished on this cluster: {problems[0]}")


def find(cluster: Cluster, name: str = "") -> RunRecord:
    """By its ID or the start of one. With no name, this workstation's one unfinished run."""
    lock = _lock_of(cluster)
    records, problems = _unfinished(cluster, lock)
    found = [each for each in records if each.id.startswith(name)]
    if len(found) > 1:
        ids = ", ".join(each.id for each in found)
        raise NomadtuiError(f"this cluster has several unfinished runs; name one of {ids}")
    if not found:
        raise problems[0] if problems else _none_unfinished(cluster, name)
    record = found[0]
    if record.is_from_elsewhere and not name:
        raise NomadtuiError(only_there(record))
    if record.is_from_elsewhere and is_abridged(lock):
        raise NomadtuiError(
            f"run {record.id} holds too many nodes to be undone from here. Abort it where "
            f"{record.by} began it, or put its nodes back by hand and run {PURGE}"
        )
    return record


class NothingToResume(NomadtuiError):
    """There is no unfinished run, or the one that was named is finished."""


def _none_unfinished(cluster: Cluster, name: str) -> NomadtuiError:
    if not name:
        return NothingToResume("this cluster has no unfinished run")
    for each in runs_on(cluster.identity)[0]:
        if each.id.startswith(name):
            return NothingToResume(f"run {each.id} is finished: it was {each.status}")
    return NomadtuiError(f'this cluster has no run "{name}"; `nomadtui history` lists its runs')
