"""What `apply` adds to a plan: the cluster's own review, and what became of the commit."""

from collections.abc import Iterator, Sequence

from console.clusters.protocol import INTERRUPTED, Receipt, Review, RolloutStatus
from console.reports.changes import allocation_name, by_name, describe, node_name
from console.reports.cluster import Json
from console.reports.document import (
    Block,
    Bullets,
    Cell,
    Diff,
    Heading,
    Paragraph,
    Table,
    Tone,
    Toned,
    capped,
)
from console.reports.notices import notice_fields
from console.reports.plan import DIFF_LINES, ROWS, warning_blocks
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.notice import Notice
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

FATES = {"done": "committed", "unknown": "unknown", "not_done": "not committed"}
NAMED = 5  # changes in a sentence
_TONES: dict[str, Tone] = {"successful": "good", "blocked": "bad", "failed": "bad"}


def review_blocks(review: Review, *, with_diff: bool) -> Iterator[Block]:
    if review.diff and with_diff:
        yield from (Heading("Nomad's own diff"), Diff(capped(review.diff, DIFF_LINES, str)))
    yield from warning_blocks("Nomad's warnings", review.warnings)
    if review.disagreements:
        items = [Toned(each, "bad") for each in review.disagreements]
        yield from (Heading("Nomad's own plan disagrees with this one"), Bullets(items))
    if review.note:
        yield Paragraph(Toned(review.note, "dim"))


def _by_fate(receipt: Receipt, state: ClusterState) -> dict[str, list[str]]:
    fates = {"done": receipt.done, "unknown": receipt.unknown, "not_done": receipt.not_done}
    return {fate: [describe(each, state) for each in changes] for fate, changes in fates.items()}


def receipt_blocks(receipt: Receipt, state: ClusterState) -> Iterator[Block]:
    for fate, changes in _by_fate(receipt, state).items():
        if changes:
            yield from (Heading(FATES[fate].capitalize()), Bullets(changes))


def receipt_words(receipt: Receipt, state: ClusterState) -> str:
    """The same in a few sentences, for where a report may not be seen."""
    sentences = [
        f"{FATES[fate].capitalize()}: {'; '.join(capped(changes, NAMED, str))}."
        for fate, changes in _by_fate(receipt, state).items()
        if changes
    ]
    if receipt.unknown:
        sentences.append("`nomadtui history` looks whether it was made.")
    return " ".join(sentences)


def rollout_blocks(rollout: RolloutStatus, plan: Plan, state: ClusterState) -> Iterator[Block]:
    def place(allocation: Allocation | None) -> str:
        if allocation is None:
            return "not in the plan"
        cores = f" {cpuset.named(allocation.cores)}" if allocation.cores else ""
        return node_name(state, allocation.node_id) + cores

    def row(real: Allocation, guess: Allocation | None) -> Sequence[Cell]:
        landed, previewed = place(real), place(guess)
        return allocation_name(real), landed, "the same" if previewed == landed else previewed

    rows = [row(*pair) for pair in _beside_preview(rollout, plan)]
    if rows:
        shown = capped(rows, ROWS, lambda more: (more, "", ""))
        yield from (Heading("Landed"), Table(("allocation", "on", "previewed"), shown))
    yield status_line(rollout)


def status_line(rollout: RolloutStatus) -> Paragraph:
    status = rollout.status.replace("-", " ").capitalize()
    return Paragraph(Toned(f"{status}: {rollout.summary}", _TONES.get(rollout.status, "strong")))


def waited_fields(job: Job, rollout: RolloutStatus, state: ClusterState) -> Json:
    """The status is where `apply` puts it, so that a script reads both alike."""
    return {
        "namespace": job.namespace,
        "job": job.id,
        "version": job.version,
        "commit": {"status": rollout.status, "summary": rollout.summary},
        **notice_fields(state.notices),
    }


def commit_fields(
    review: Review,
    receipt: Receipt,
    rollout: RolloutStatus | None,
    plan: Plan,
    state: ClusterState,
) -> Json:
    from_nomad = [Notice("nomad", text) for text in review.warnings]
    landed = _beside_preview(rollout, plan) if rollout else []
    return {
        "review": {**notice_fields(from_nomad), "disagreements": review.disagreements},
        "commit": {
            "status": rollout.status if rollout else _status(receipt),
            "summary": rollout.summary if rollout else receipt.error,
            **_by_fate(receipt, plan.state),
            "landed": [
                {
                    "id": real.id,
                    "name": real.name,
                    "namespace": real.job.namespace,
                    "node": node_name(state, real.node_id),
                    "cores": cpuset.ids(real.cores),
                    "previewed_node": node_name(state, guess.node_id) if guess else None,
                    "previewed_cores": cpuset.ids(guess.cores) if guess else [],
                }
                for real, guess in landed
            ],
        },
    }


def _status(receipt: Receipt) -> str:
    """Of a commit that was not followed."""
    if receipt.error:
        return "interrupted" if receipt.error == INTERRUPTED else "failed"
    return "detached" if receipt.done else "not-committed"


def _beside_preview(
    rollout: RolloutStatus, plan: Plan
) -> list[tuple[Allocation, Allocation | None]]:
    """A system job's allocations share one name, so a match on the same node comes first."""
    previewed = [action.new for action in plan.actions if action.new]
    named = {(each.job, each.name): each for each in previewed}
    placed = {(each.job, each.name, each.node_id): each for each in previewed}
    return [
        (real, placed.get((real.job, real.name, real.node_id), named.get((real.job, real.name))))
        for real in by_name(rollout.landed)
    ]
