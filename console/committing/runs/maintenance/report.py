"""A proposed maintenance run, for people and as JSON."""

from collections.abc import Iterator

from console.committing.runs.health import group_name
from console.committing.runs.maintenance.proposal import Lone, MaintenanceProposal
from console.reports.cluster import Json
from console.reports.document import Block, Bullets, Heading, Paragraph, Toned, capped
from console.reports.maintenance import batch_blocks, batch_fields, stuck_blocks, summary
from console.reports.notices import notice_fields
from console.reports.plan import ROWS, warning_blocks
from embedded_agent.model.notice import texts
from embedded_agent.model.text import plural


def course(proposal: MaintenanceProposal) -> str:
    work = proposal.work
    then = f"runs `{work.command}` for each node" if work.command else "waits for you"
    gentle = " Its batches are kept small enough to evict nothing." if proposal.is_gentle else ""
    return (
        f"For each batch, the run moves the work away, {then}, and puts the nodes back in service."
        " It previews every step again, and stops if one does not fit or a replacement fails."
        f"{gentle}"
    )


def outage_title(proposal: MaintenanceProposal) -> str:
    groups = plural(len(proposal.outages), "group")
    return f"Outages: {groups} of one instance will be down while it moves"


def lone_words(lone: Lone) -> str:
    why = f", and cannot be surged: {lone.obstacle}" if lone.obstacle else ""
    return f"{group_name(lone.group)} runs on {lone.node.name}{why}"


def proposal_blocks(proposal: MaintenanceProposal) -> Iterator[Block]:
    forecast = proposal.forecast
    yield Paragraph(summary(forecast))
    yield from batch_blocks(forecast)
    yield from stuck_blocks(forecast)
    if proposal.outages:
        yield Heading(outage_title(proposal))
        yield Bullets(capped([Toned(lone_words(e), "bad") for e in proposal.outages], ROWS, str))
        if not proposal.work.surge:
            yield Paragraph("--surge starts a second instance first.")
    if proposal.surged:
        yield Heading("Scaled to 2 while they move, and then back")
        yield Bullets(capped(list(map(lone_words, proposal.surged)), ROWS, str))
    yield from warning_blocks("Warnings", texts(proposal.notices))
    if forecast.batches:
        yield Paragraph(course(proposal))


def proposal_fields(proposal: MaintenanceProposal) -> Json:
    def of(lone: Lone) -> Json:
        job, group = lone.group
        return {"namespace": job.namespace, "job": job.id, "group": group, "node": lone.node.name}

    return {
        **batch_fields(proposal.forecast),
        "outages": [of(each) | {"reason": each.obstacle or None} for each in proposal.outages],
        "surged": list(map(of, proposal.surged)),
        **notice_fields(proposal.notices),
    }
