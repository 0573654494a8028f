"""The course of an `apply`: show, ask, commit, follow."""

import sys
import time
from collections.abc import Iterable

from msgspec import Struct

from console.cli import output
from console.cli.commands.plan import DOES_NOT_FIT
from console.clusters.protocol import Cluster, Receipt, Review, RolloutStatus, Unsupported
from console.committing import history
from console.committing import service as committing
from console.proposing.proposal import Proposal
from console.reports.cluster import cluster_line
from console.reports.commit import aftermath_blocks, commit_fields, receipt_blocks, review_blocks
from console.reports.document import Block
from console.reports.plan import closing_blocks, plan_blocks
from console.reports.plan_json import plan_fields
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan
from embedded_agent.model.text import clean


class Terms(Struct, frozen=True):
    yes: bool
    force: bool
    detach: bool
    timeout_s: float  # 0 is none
    output_format: str
    show_values: bool


class Applying:
    _draft: Draft
    _plan: Plan

    def __init__(self, cluster: Cluster, terms: Terms) -> None:
        self._cluster, self._terms = cluster, terms
        self._values = output.values_for(terms.output_format, terms.show_values)
        self._review = Review()

    def run(self, proposal: Proposal) -> int:
        receipt = self._commit(proposal)
        if receipt is None:
            self._finish(Receipt((), self._draft.changes), None)
            output.remark("Nothing was committed. --force commits a plan that does not fit.")
            return DOES_NOT_FIT
        self._record(receipt)
        self._show(receipt_blocks(receipt, self._plan.state))
        aftermath = None if receipt.error or self._terms.detach else self._follow(receipt)
        self._finish(receipt, aftermath)
        if receipt.error:
            raise NomadtuiError(receipt.error)
        if aftermath and aftermath.status == "failed":
            raise NomadtuiError(f"the change was committed, and failed: {aftermath.summary}")
        if aftermath and aftermath.status == "running":
            raise NomadtuiError(f"the change was committed, and goes on: {aftermath.summary}")
        return DOES_NOT_FIT if aftermath and aftermath.status == "blocked" else 0

    def _commit(self, proposal: Proposal) -> Receipt | None:
        """None if it does not fit."""
        for _ in range(committing.ATTEMPTS):
            self._draft, self._plan = proposal.preview(self._cluster)
            if refusal := self._cluster.refusal(self._draft):
                raise Unsupported(f"nothing was committed: {refusal}")
            if self._draft.promote:
                raise Unsupported("a plan made with --promote only supposes; plan again without it")
            self._review = self._cluster.review(self._draft, self._plan)
            self._show_plan()
            if self._plan.verdict != "fits" and not self._terms.force:
                return None
            self._confirm()
            try:
                self._plan, receipt = committing.commit(self._cluster, self._draft, self._plan)
            except committing.PlanChanged as changed:
                if changed.overtaken and self._terms.yes:  # nobody has seen what it would undo
                    raise NomadtuiError(f"nothing was committed, since {changed}") from None
                output.remark(f"\nPlanning again, since {changed}.\n")
            else:
                return receipt
        raise NomadtuiError("the plan changed each time that it was made; nothing was committed")

    def _show_plan(self) -> None:
        terms = self._terms
        if terms.output_format == "json" and terms.yes:
            return
        blocks = (
            cluster_line(self._cluster),
            *plan_blocks(self._draft, self._plan, self._values),
            *review_blocks(self._review, with_diff=self._values != "names"),
            *closing_blocks(self._plan),
        )
        if terms.output_format == "json":
            output.show(blocks, stream=sys.stderr)  # for whoever is about to be asked
        else:
            output.show(blocks, terms.output_format)

    def _confirm(self) -> None:
        if self._terms.yes:
            return
        question = f"\nCommit this to {clean(self._cluster.identity.name)}? [y/N] "
        print(question, end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline() if sys.stdin else ""
        if not (answer.endswith("\n") and sys.stdin.isatty()):
            output.remark("")
        if not answer:
            raise NomadtuiError("nothing was committed: nobody answered, and --yes was not passed")
        if answer.strip().lower() not in ("y", "yes"):
            raise NomadtuiError("nothing was committed: the answer was not yes")

    def _record(self, receipt: Receipt) -> None:
        try:
            history.record(self._cluster.identity, self._draft, self._plan, receipt)
        except NomadtuiError as error:
            output.remark(f"nomadtui: the commit is not in the history: {error}")

    def _follow(self, receipt: Receipt) -> RolloutStatus:
        """Still `running` if time ran out, or if the rollout went out of sight."""
        started, timeout = time.monotonic(), self._terms.timeout_s
        last = RolloutStatus("running", "")
        try:
            for aftermath in self._cluster.follow(receipt, self._plan):
                if aftermath.status != "running":
                    return aftermath
                if aftermath.summary != last.summary:
                    output.remark(f"  {aftermath.summary}")
                last = aftermath
                if 0 < timeout <= time.monotonic() - started:
                    break
            why = f"--timeout passed after {timeout:g} s"
        except NomadtuiError as error:
            why = str(error)
        except KeyboardInterrupt:
            why = "interrupted"
        return RolloutStatus("running", f"{last.summary} ({why})".lstrip(), last.landed)

    def _finish(self, receipt: Receipt, aftermath: RolloutStatus | None) -> None:
        plan, state = self._plan, self._cluster.state
        if self._terms.output_format == "json":
            fields = plan_fields(self._draft, plan, self._values)
            fields |= commit_fields(self._review, receipt, aftermath, plan, state)
            output.report(self._cluster, "json", tuple, lambda: fields)
        elif aftermath:
            self._show(aftermath_blocks(aftermath, plan, state))

    def _show(self, blocks: Iterable[Block]) -> None:
        if self._terms.output_format != "json":
            print()
            output.show(blocks, self._terms.output_format)
