"""Reading the journal back, and settling the writes whose fate it does not know."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from console.clusters.protocol import Cluster, Identity
from console.clusters.writes import Evidence
from console.committing import journal
from console.committing.journal import Entry, WriteRecord
from embedded_agent.model.draft import Change, Draft, RunJob
from embedded_agent.model.errors import NomadtuiError

# A request can outlive its sender, in a gateway or a server's queue. One that is not found is
# called not done, and is looked for again by each connection until it is this old.
IN_FLIGHT_S = 120
WORDS = {"done": "was made", "not_done": "was not made", "unknown": "may or may not have been made"}

log = logging.getLogger(__name__)


def commits_to(cluster: Identity) -> tuple[list[Entry], list[NomadtuiError]]:
    """The latest first, and why each record that cannot be read is missing."""
    entries, problems = [], []
    for path in journal.saved():
        try:
            entries.append(journal.read(path))
        except NomadtuiError as error:
            problems.append(error)
    return [each for each in entries if each.cluster.is_same_cluster(cluster)], problems


def settle(cluster: Cluster, next_draft: Draft | None = None) -> list[str]:
    """Look for the writes in doubt on a loaded cluster. Returns a sentence for each finding.

    Those about a job or node of `next_draft` are settled for good, as it may do the same again.
    """
    subjects = set(map(_subject, next_draft.changes)) if next_draft else set()
    findings = []
    for entry in _readable(journal.unsettled()):
        if entry.status == "committing" or not entry.cluster.is_same_cluster(cluster.identity):
            continue
        writes = tuple(_settled(each, cluster, subjects) for each in entry.writes)
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.time))
        for before, now in zip(entry.writes, writes, strict=True):
            if now.fate != before.fate or (now.fate == "unknown" and before.evidence):
                changes = "; ".join(now.changes)
                findings.append(f'"{changes}", left in doubt at {when}, {WORDS[now.fate]}')
        with suppress(NomadtuiError):  # then the next connection finds the same
            journal.save(structs.replace(entry, writes=writes))
    return findings


def _readable(paths: Iterable[Path]) -> Iterator[Entry]:
    for path in paths:
        with suppress(NomadtuiError):  # `history` says what is wrong with it
            yield journal.read(path)


def _settled(write: WriteRecord, cluster: Cluster, subjects: set[object]) -> WriteRecord:
    if not write.evidence:
        return write
    try:
        landed = cluster.has_landed(write.evidence)
    except NomadtuiError:
        return write
    log.debug("looked for %s: %s", type(write.evidence).__name__, landed)
    age_s = time.time() - write.sent_at
    is_superseded = bool(subjects) and _subject(write.evidence) in (*subjects, None)
    if landed:
        return structs.replace(write, fate="done", evidence=None)
    if landed is False and age_s < write.evidence.lasts_s:
        write = structs.replace(write, fate="not_done")
    if is_superseded or age_s > IN_FLIGHT_S:
        return structs.replace(write, evidence=None)
    return write


def _subject(about: Change | Evidence) -> object:
    """A job's key or a node's ID. None where it is about the whole cluster."""
    if isinstance(about, RunJob):
        return about.job.key
    return getattr(about, "job", None) or getattr(about, "node_id", None)
