"""The course of a command that writes: show, ask, commit, follow."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from msgspec import Struct

from console.cli import output
from console.cli.commands.plan import DOES_NOT_FIT
from console.clusters.job_changes import NothingToDo
from console.clusters.protocol import Cluster, Receipt, Review, RolloutStatus, Unsupported
from console.clusters.specs import preview_on
from console.committing.expectation import PlanChanged
from console.committing.review import Reviewed, review
from console.committing.service import ATTEMPTS, Commit, with_note
from console.reports.cluster import cluster_line
from console.reports.commit import (
    commit_fields,
    receipt_blocks,
    receipt_words,
    review_blocks,
    rollout_blocks,
)
from console.reports.document import Block, Paragraph
from console.reports.plan import closing_blocks, plan_blocks
from console.reports.plan_json import plan_fields
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import clean

Previewer = Callable[[Cluster], tuple[Draft, Plan]]  # on the cluster as it is now


class Terms(Struct, frozen=True):
    yes: bool = False
    force: bool = False
    detach: bool = False
    timeout_s: float = 0  # 0 is none
    output_format: str = "text"
    show_values: bool = False


class Applying:
    _reviewed: Reviewed

    def __init__(self, cluster: Cluster, terms: Terms) -> None:
        self._cluster, self._terms = cluster, terms
        self._values = output.values_for(terms.show_values)
        self._output_is_lost = False
        self._began = time.monotonic()  # once it was confirmed

    def run(self, preview: Previewer) -> int:
        try:
            commit = self._commit(preview)
        except NothingToDo as reason:
            self._report_nothing_to_do(str(reason))
            return 0
        if commit is None:
            reviewed = self._reviewed
            self._report(reviewed.plan, Receipt((), reviewed.draft.changes), None)
            output.remark(f"Nothing was committed, since {reviewed.risk}. --force commits it.")
            return DOES_NOT_FIT
        receipt, rollout = commit.receipt, None
        self._show_after_commit(receipt_blocks(receipt, commit.plan.state))
        if not (receipt.error or self._terms.detach):
            rollout = last_report(commit.follow(self._time_left_s()), self._terms.timeout_s)
        try:
            self._report(commit.plan, receipt, rollout)
        except OSError:
            self._output_is_lost = True
        return self._exit_code(commit, rollout)

    def _commit(self, preview: Previewer) -> Commit | None:
        """None if the plan has a risk that was not accepted."""
        for _ in range(ATTEMPTS):
            reviewed = self._reviewed = review(self._cluster, *preview(self._cluster))
            if reviewed.refusal:
                raise Unsupported(f"nothing was committed: {reviewed.refusal}")
            self._show_plan()
            if not reviewed.draft.changes:
                return Commit(self._cluster, reviewed, force=True)  # which has nothing to write
            if not self._is_accepted():
                return None
            commit = Commit(
                self._cluster, reviewed, force=True, warn=output.warn, progress=_Remarks()
            )
            self._began = time.monotonic()
            try:
                with suppress(KeyboardInterrupt):  # the receipt says so
                    commit.run(self._terms.timeout_s)
            except PlanChanged as changed:
                if changed.overtaken and self._terms.yes:  # nobody has seen what it would undo
                    raise NomadtuiError(f"nothing was committed, since {changed}") from None
                output.remark(f"\nPlanning again, since {changed}.\n")
            else:
                return commit
        raise NomadtuiError("the plan changed each time that it was made; nothing was committed")

    def _show_plan(self) -> None:
        terms, reviewed = self._terms, self._reviewed
        if terms.output_format == "json" and terms.yes:
            return
        blocks = (
            cluster_line(self._cluster),
            *plan_blocks(reviewed.draft, reviewed.plan, self._values),
            *review_blocks(
                reviewed.review, with_diff=terms.output_format == "text" or terms.show_values
            ),
            *closing_blocks(reviewed.plan),
        )
        try:
            if terms.output_format == "json":
                output.show(blocks, stream=sys.stderr)  # for whoever is about to be asked
            else:
                output.show(blocks, terms.output_format)
        except OSError as error:
            cause = f"the preview could not be shown ({error.strerror})"
            raise NomadtuiError(f"nothing was committed: {cause}") from None

    def _is_accepted(self) -> bool:
        """A risk takes --force. A person who is asked may accept a disagreement without it."""
        terms, reviewed = self._terms, self._reviewed
        may_be_asked = reviewed.plan.may_go_ahead and not terms.yes
        if reviewed.risk and not (terms.force or may_be_asked):
            return False
        if not terms.yes:
            despite = f", though {reviewed.risk}" if reviewed.risk else ""
            confirm(f"Commit this to {self._cluster.identity.name}{despite}?")
        return True

    def _time_left_s(self) -> float:
        """0 is no limit, so time that has run out is a moment."""
        if not self._terms.timeout_s:
            return 0
        return max(self._began + self._terms.timeout_s - time.monotonic(), 0.001)

    def _report_nothing_to_do(self, reason: str) -> None:
        draft, cluster = Draft(), self._cluster
        plan, rollout = preview_on(cluster, draft), RolloutStatus("successful", reason)
        output.report(
            cluster,
            self._terms.output_format,
            lambda: [Paragraph(f"Nothing to do: {reason}.")],
            lambda: (
                plan_fields(draft, plan, self._values)
                | commit_fields(Review(), Receipt(()), rollout, plan, cluster.state)
            ),
        )

    def _report(self, plan: Plan, receipt: Receipt, rollout: RolloutStatus | None) -> None:
        reviewed, state = self._reviewed, self._cluster.state
        if self._terms.output_format == "json":
            fields = plan_fields(reviewed.draft, plan, self._values)
            fields |= commit_fields(reviewed.review, receipt, rollout, plan, state)
            output.report(self._cluster, "json", tuple, lambda: fields)
        elif rollout:
            self._show_after_commit(rollout_blocks(rollout, plan, state))

    def _show_after_commit(self, blocks: Iterable[Block]) -> None:
        """A reader that has gone, as `head` does, changes nothing of what was done."""
        if self._terms.output_format == "json":
            return
        try:
            print()
            output.show(blocks, self._terms.output_format)
        except OSError:
            self._output_is_lost = True

    def _exit_code(self, commit: Commit, rollout: RolloutStatus | None) -> int:
        receipt, status = commit.receipt, rollout.status if rollout else ""
        account = receipt_words(receipt, commit.plan.state)
        if receipt.error:
            raise NomadtuiError(f"{receipt.error}\n{account}")
        if rollout and status == "failed":
            raise NomadtuiError(f"the change was committed, and failed: {rollout.summary}")
        if rollout and status == "running":
            raise NomadtuiError(f"the change was committed, and goes on: {rollout.summary}")
        if self._output_is_lost:
            outcome = f" Its rollout is {status}." if rollout else ""
            output.warn(f"the report could not be written. {account}{outcome}")
        return DOES_NOT_FIT if status == "blocked" else 0


class _Remarks:
    """Says each summary of a rollout that differs from the one before."""

    _last = ""

    def __call__(self, summary: str) -> None:
        if summary != self._last:
            output.remark(f"  {summary}")
        self._last = summary


def last_report(reports: Iterator[RolloutStatus], timeout_s: float) -> RolloutStatus:
    """Still `running` if time ran out, or if the rollout went out of sight."""
    last, remark = RolloutStatus("running", ""), _Remarks()
    try:
        for last in reports:
            if last.status != "running":
                return last
            remark(last.summary)
    except NomadtuiError as error:
        return with_note(last, str(error))
    except KeyboardInterrupt:
        return with_note(last, "interrupted")
    return with_note(last, f"--timeout passed after {timeout_s:g} s")


def confirm(question: str) -> None:
    """Returns only on a yes."""
    print(f"\n{clean(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer.endswith("\n") and sys.stdin.isatty()):
        output.remark("")
    if not answer:
        raise NomadtuiError("nothing was committed: nobody answered, and --yes was not passed")
    if answer.strip().lower() not in ("y", "yes"):
        raise NomadtuiError("nothing was committed: the answer was not yes")
