"""Carrying out a draft: in order, over nobody else's change, and nothing twice."""

import time
from contextlib import suppress
from typing import Any

from console.clusters.nomad import reads
from console.clusters.nomad.api import Api, segment
from console.clusters.nomad.evaluations import EvaluationRecord
from console.clusters.nomad.failures import NoAnswer, ServerError
from console.clusters.nomad.mirror import Mirror
from console.clusters.nomad.writes import Write, expected_index, writes_for
from console.clusters.protocol import Conflict, Receipt
from console.reports.job_diff import changed_fields
from embedded_agent.model.draft import Change, Draft, LaunchJob, RunJob, StopJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

CHECK_PAUSES_S = (0, 0.25, 0.5, 1.0)  # a request whose answer was lost may still be on its way


class NomadReceipt(Receipt, frozen=True):
    first_index: int = 0  # evaluations and deployments from here on are the commit's
    launched: tuple[JobKey, ...] = ()


def commit(api: Api, mirror: Mirror, draft: Draft, plan: Plan) -> NomadReceipt:
    for change in draft.changes:
        _require_unchanged(change, api, mirror, plan.state)
    indexes: list[int] = []
    launched: list[JobKey] = []
    done, error = 0, ""
    try:
        for change in draft.changes:
            for write in writes_for(change, api, mirror.survey.region, plan.state):
                try:
                    answer = _send(api, write)
                except ServerError as refusal:
                    if _is_conflict(refusal):
                        _require_unchanged(change, api, mirror, plan.state)
                    raise
                indexes.append(answer.get("Index") or plan.state.index + 1)
                if isinstance(change, LaunchJob):
                    launched += _child(api, change.job, answer)
            done += 1
    except NomadtuiError as failure:
        if isinstance(failure, Conflict) and not indexes:
            raise
        error = str(failure)
    return NomadReceipt(
        draft.changes[:done],
        draft.changes[done:],
        error,
        max(indexes, default=0),
        min(indexes, default=0),
        tuple(launched),
    )


def _send(api: Api, write: Write, is_repeat: bool = False) -> dict[str, Any]:
    """The server's answer, which is empty if it was lost and the write is seen to have landed."""
    try:
        return (
            api.write(write.method, write.path, write.body, needs=write.needs, **write.query) or {}
        )
    except ServerError as refusal:
        # A leader that steps down may answer 500 to what it has written. But a conflict on the
        # first attempt is someone else's doing, even if they have made the same change.
        if is_repeat or not _is_conflict(refusal):
            with suppress(NomadtuiError):
                if write.has_landed():
                    return {}
        raise
    except NoAnswer as loss:
        unsure = (
            f"it is not known whether this change was made, so look before you try again: {loss}"
        )
    try:
        for pause in CHECK_PAUSES_S[:1] if write.guarded else CHECK_PAUSES_S:
            time.sleep(pause)
            if write.has_landed():
                return {}
        if write.guarded and not is_repeat:
            return _send(api, write, is_repeat=True)
    except ServerError as refusal:
        if _is_conflict(refusal):
            raise
    except NomadtuiError:
        pass
    raise NomadtuiError(unsure)


def _is_conflict(refusal: ServerError) -> bool:
    return "Enforcing job modify index" in str(refusal)


def _child(api: Api, parent: JobKey, answer: dict[str, Any]) -> list[JobKey]:
    child = answer.get("DispatchedJobID")
    if not child and answer.get("EvalID"):
        with suppress(NomadtuiError):  # it has been launched, whether or not it can be followed
            path = f"/v1/evaluation/{segment(answer['EvalID'])}"
            child = api.get(path, EvaluationRecord, namespace=parent.namespace).job_id
    return [JobKey(parent.namespace, child)] if child else []


def _require_unchanged(change: Change, api: Api, mirror: Mirror, previewed: ClusterState) -> None:
    """Nomad enforces the index of a registration, but not that of a stop or a launch."""
    if not isinstance(change, RunJob | StopJob | LaunchJob):
        return
    key = change.job.key if isinstance(change, RunJob) else change.job
    now = reads.job(api, key)
    if (now.modify_index if now else 0) != expected_index(key, previewed):
        mirror.catch_up()
        what = _what_changed(previewed.jobs.get(key), now)
        raise Conflict(f'since the preview, the job "{key.id}" has {what}; plan again')


def _what_changed(before: Job | None, now: Job | None) -> str:
    if not now:
        return "been purged"
    if not before:
        return "been created by someone else"
    fields = ", ".join(changed_fields(before, now)) or "no field"
    return f"changed from version {before.version} to {now.version}, in {fields}"
