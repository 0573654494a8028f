"""Warnings about the nodes that a run relies on: what else is on them, or happens to them."""

from collections.abc import Iterator

from embedded_agent.model.notice import Notice
from embedded_agent.model.text import plural
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict.proofs.rivals import competitors
from embedded_agent.scheduler.verdict.proofs.room import has_ample_room


def hidden_allocations(run: Run) -> Iterator[Notice]:
    if run.stage.state.partial and (competitors(run) or run.stage.nodes):
        text = "Allocations that this token cannot see may change the outcome."
        yield Notice("hidden-allocations", text, decides=True)


def other_drains(run: Run) -> Iterator[Notice]:
    stage, state, queues = run.stage, run.stage.state, competitors(run)
    draining = state.from_nodes("draining", lambda: [n for n in state.nodes.values() if n.drain])
    nodes = [node for node in draining if node.id not in stage.nodes]
    moving = [
        each
        for node in nodes
        for each in state.allocations_on(node.id)
        if each.live
        and each.job not in stage.jobs
        and (job := state.jobs.get(each.job))
        and not job.on_every_node
        and any(queue.placer.shares_nodes_with(job, each.group) for queue in queues)
    ]
    if moving:
        names = ", ".join(sorted({state.nodes[each.node_id].name for each in moving})[:3])
        text = f"{plural(len(moving), 'allocation')} of other jobs must still leave {names}"
        text = f"{text}, and will compete for room."
        yield Notice("other-drain", text, decides=not has_ample_room(run, moving))


def endless_drains(run: Run) -> Iterator[Notice]:
    if run.undrained:
        what = plural(len(run.undrained), "allocation")
        text = f"With no deadline, the drain waits for {what} that cannot move yet."
        yield Notice("endless-drain", text)


def reserved_cores(run: Run) -> Iterator[Notice]:
    if run.stage.repaired and run.world.rules.quirks and run.world.actions:
        text = "Nomad moves nothing off newly reserved cores: stop those allocations."
        yield Notice("reserved-cores", text)


def reservation_conflicts(run: Run) -> Iterator[Notice]:
    queues = competitors(run)
    for node_id in run.stage.reservation_conflicts:
        usage = run.world.usage[node_id]
        if any(
            node_id in q.placer.candidates.ids and q.placer.has_reservation_conflict(usage)
            for q in queues
        ):
            why = "an allocation holds a core or port that it reserves"
            text = f"{usage.node.name} takes no new work while {why}."
            yield Notice("reservation-conflict", text)


def late_cordons(run: Run) -> Iterator[Notice]:
    if not run.world.rules.quirks:
        return
    for node in map(run.world.node, run.stage.cordoned_late):
        if any(queue.placer.needs.suits(node) for queue in competitors(run)):
            text = f"Work may land on {node.name} before it is ineligible: stage that change first."
            yield Notice("late-cordon", text, decides=True)
