"""Carrying edits over to another version of their job."""

from collections.abc import Sequence
from contextlib import suppress

from embedded_agent.jobspec.edits import edited, has_field, with_edits
from embedded_agent.model.draft import Draft, Edit, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job
from embedded_agent.model.rules import Rules
from embedded_agent.model.state import ClusterState


def carried_over(run: RunJob, edits: Sequence[Edit], rules: Rules) -> tuple[RunJob, list[str]]:
    """The run with the edits that still apply, and a message for each that does not."""
    kept = [edit for edit in edits if has_field(run.job, edit.field)]
    problems = [f"The edit of {e.field} was dropped: it is gone" for e in edits if e not in kept]
    with suppress(NomadtuiError):  # some edits are valid only together
        return with_edits(run, kept, rules), problems
    for edit in kept:
        try:
            run = edited(run, edit, rules)
        except NomadtuiError as error:
            problems.append(f"The edit of {edit.field} was dropped: {error}")
    return run, problems


class Rebaser:
    """Keeps jobs that were opened from the cluster on its newest versions.

    Sending an older copy would silently take back a colleague's change. A job that was staged
    when it was already old, as a revert is, stays as it is.
    """

    def __init__(self) -> None:
        self._once_newest: dict[int, Job] = {}  # by identity; holding each keeps that unique

    def rebase(
        self, draft: Draft, seen: ClusterState, now: ClusterState
    ) -> tuple[Draft, list[str]]:
        """The draft on the jobs of `now`, and a message for each edit that had to be dropped.

        `seen` is the state that the operator was looking at. An unchanged draft is the same object.
        """
        problems: list[str] = []
        for run in draft.jobs:
            base, newest = run.base or run.job, now.jobs.get(run.job.key)
            if run.source or not newest:
                continue
            if base.modify_index == seen.jobs.get(base.key, newest).modify_index:
                self._once_newest[id(base)] = base
            if id(base) in self._once_newest and base.modify_index != newest.modify_index:
                self._once_newest[id(newest)] = newest
                moved, dropped = carried_over(RunJob(newest), run.edits, now.rules)
                draft = draft.stage(moved)
                problems += dropped
        return draft, problems
