"""Sending one write to a server: never twice, and with a look at the cluster when in doubt."""

import time
from contextlib import suppress
from typing import Any

from console.clusters.nomad import evidence, reads
from console.clusters.nomad.api import Api
from console.clusters.nomad.failures import IndexMismatch, NoAnswer, ServerError, TurnedAway
from console.clusters.protocol import Conflict
from console.clusters.writes import FateUnknown, Launched, Purged, Registered, Sent, Write
from embedded_agent.model.draft import IndexedChange
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.release import Release

LOOK_PAUSES_S = (0, 0.25, 0.5, 1.0)  # a request whose answer was lost may still be on its way
MOST_SENDS = 6  # of a write that a gateway keeps turning away
QUIET_WITHIN_S, QUIET_PAUSE_S = 30, 0.1
_CONFLICTS = ("Enforcing job modify index", "; enforcing version")
# A server that says one of these has passed the write on, and does not know its fate either.
_SERVER_IN_DOUBT = (
    "leadership lost", "raft is already shutdown", "session shutdown", "EOF", "i/o timeout",
    "i/o deadline", "deadline exceeded", "timed out", "connection reset", "broken pipe",
)  # fmt: skip


def send(api: Api, write: Write, previewed_index: int) -> Sent:
    """Raises `FateUnknown` if it may have been made. After any other error it has not."""
    if isinstance(write.evidence, Purged):
        _wait_until_quiet(api, write.evidence.job)
    try:
        answer = _answer(api, write)
    except Conflict:
        if isinstance(change := write.changes[0], IndexedChange):  # planning again cannot mend it
            raise NomadtuiError(change.conflict) from None
        raise
    launched = None
    if isinstance(write.evidence, Launched):
        with suppress(NomadtuiError):  # it has been launched, whether or not it can be followed
            launched = evidence.child_of(api, write.evidence)
    # A scale is answered with the index of its event, which comes after its evaluation.
    indexes = filter(None, (answer.get("Index"), answer.get("EvalCreateIndex")))
    return Sent(min(indexes, default=previewed_index + 1), launched)


def verify(api: Api, write: Write, release: Release) -> None:
    """Older servers can accept two registrations that enforce the same index."""
    registered = write.evidence
    if not isinstance(registered, Registered) or release.enforces_index_atomically:
        return
    try:
        versions = evidence.versions_since(api, registered.job, registered.index_before)
    except NomadtuiError:
        return  # the write stands, and following it shows what runs
    if len(versions) > 1:
        ours_runs = evidence.digest(versions[-1], registered.salt) == registered.digest
        outcome = "this one replaced it" if ours_runs else "it replaced this one"
        raise NomadtuiError(
            f'another registration of the job "{registered.job.id}" raced with this one, and '
            f"{outcome}; compare versions {versions[-2].version} and {versions[-1].version}"
        )


def _wait_until_quiet(api: Api, key: JobKey) -> None:
    """Purging a job that is being evaluated crashes the leader of Nomad 1.11.2 and 1.11.3."""
    deadline = time.monotonic() + QUIET_WITHIN_S
    while any(e.status == "pending" and not e.is_delayed for e in reads.evaluations(api, key)):
        if time.monotonic() > deadline:
            raise NomadtuiError(f'the job "{key.id}" is still being evaluated; purge it later')
        time.sleep(QUIET_PAUSE_S)


def _answer(api: Api, write: Write) -> dict[str, Any]:
    """The server's answer. It is empty if it was lost, and the write was seen to have landed."""
    assert write.request
    sends = 1
    while True:
        try:
            return _exchange(api, write)
        except TurnedAway as refusal:
            # The gateway has finished with the request, so one look settles it.
            time.sleep(refusal.retry_after_s * sends)
            landed = _look(api, write, pauses_s=(0,))
            if landed:
                return {}
            if landed is None:
                raise _unknown(refusal) from None
            if sends == MOST_SENDS:
                raise NomadtuiError(str(refusal)) from None
        except Conflict as conflict:
            if sends == 1:
                raise
            return _after_loss(api, write, NoAnswer(str(conflict)))  # perhaps with our first try
        except NoAnswer as loss:
            return _after_loss(api, write, loss)
        sends += 1


def _exchange(api: Api, write: Write) -> dict[str, Any]:
    request = write.request
    assert request
    try:
        answer = api.write(
            request.method, request.path, request.body, needs=request.needs, **request.query
        )
    except IndexMismatch as refusal:
        raise Conflict(str(refusal)) from None
    except ServerError as refusal:
        if any(words in str(refusal) for words in _CONFLICTS):
            raise Conflict("someone else has changed the job since the preview") from None
        if any(words in str(refusal) for words in _SERVER_IN_DOUBT):
            raise NoAnswer(str(refusal)) from None
        if _look(api, write, pauses_s=(0,)):  # a server can fail after it has written
            return {}
        raise
    if not isinstance(answer, dict):
        return {}
    if answer.get("Updated") is False:
        raise Conflict("the scheduler's configuration has changed")
    return answer


def _after_loss(api: Api, write: Write, loss: NoAnswer) -> dict[str, Any]:
    """The request may arrive yet, so only one that the server guards is sent again."""
    assert write.request
    if write.request.guarded and not _look(api, write, pauses_s=(0,)):
        with suppress(NomadtuiError):  # a conflict now may be with the first request
            return _exchange(api, write)
    if _look(api, write, LOOK_PAUSES_S):
        return {}
    raise _unknown(loss)


def _look(api: Api, write: Write, pauses_s: tuple[float, ...]) -> bool | None:
    landed = None
    for pause in pauses_s:
        time.sleep(pause)
        try:
            landed = evidence.has_landed(api, write.evidence, write.request)
        except NomadtuiError:
            return None
        if landed:
            break
    return landed


def _unknown(cause: NomadtuiError) -> FateUnknown:
    return FateUnknown(f"it is not known whether this change was made: {cause}")
