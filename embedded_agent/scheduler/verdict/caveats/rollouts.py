"""Warnings about how a group is rolled out, and about what its past leaves behind."""

from collections.abc import Iterator

from embedded_agent.model.notice import Notice
from embedded_agent.model.text import plural
from embedded_agent.scheduler.rollout.promotion import misses_auto_promote
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.rollout.reconcile import UNKNOWN_VERSION
from embedded_agent.scheduler.rollout.system import SystemQueue


def update_block(queue: Queue) -> Iterator[Notice]:
    update = queue.update
    replacing = [each.order for each in queue.placements if each.order.kind == "replace"]
    if update.auto_revert and queue.blocked and queue.outdated and queue.placements:
        text = "at its progress deadline, auto_revert rolls the stalled rollout back."
        yield Notice("auto-revert", text)
    if update.health_check == "manual" and replacing:
        yield Notice("manual-health", "each wave waits until its health is set by hand.")
    if update.canary and not update.max_parallel and replacing:
        text = "canaries with max_parallel = 0 are not modelled."
        yield Notice("canaries-without-deployment", text, decides=True)
    if any(order.reason == UNKNOWN_VERSION for order in replacing):
        text = "the version that runs is unknown, so it is taken to need replacing."
        yield Notice("unknown-version", text)
    if isinstance(queue, SystemQueue) and queue.may_halt:
        text = f"Nomad may halt the rollout part way, as {queue.may_halt}."
        yield Notice("system-rollout-may-halt", text, decides=True)


def canaries(queue: Queue) -> Iterator[Notice]:
    if queue.canaries_wanted and not queue.halted and misses_auto_promote(queue):
        text = "auto_promote never fires once a healthy canary has been replaced: promote by hand."
        yield Notice("auto-promote-never-fires", text)
    if queue.rules_out_old_nodes:
        yield Notice(
            "node-class-ruled-out",
            "while canaries wait, Nomad keeps the old version off the node classes that the new"
            " one rejects.",
        )


def narrowed_system_job(queue: Queue) -> Iterator[Notice]:
    if isinstance(queue, SystemQueue) and queue.narrowed:
        yield Notice(
            "system-job-lingers",
            "Nomad may leave it running on nodes that no longer suit it. Each evaluation stops"
            " only max_parallel of those.",
        )


def batch_on_several_drains(queue: Queue) -> Iterator[Notice]:
    if queue.job.type == "batch" and queue.given_up:
        ended = [each for each in queue.world.removed.values() if each.job == queue.key]
        if len({each.node_id for each in ended if queue.world.node(each.node_id).drain}) > 1:
            text = "a later node's deadline may bring back what an earlier one stopped."
            yield Notice("batch-drain", text)


def ended_allocations(queue: Queue) -> Iterator[Notice]:
    stage, state = queue.world.stage, queue.world.state
    if queue.job.type == "sysbatch" and queue.world.rules.quirks:
        earlier = [a for a in state.allocations_of(queue.key) if a.group == queue.group.name]
        if any(not each.live and stage.why_replaced(each) is None for each in earlier):
            text = "it does not run again where a forgotten or purged version ran the same tasks."
            yield Notice("sysbatch-history", text, decides=True)
    if queue.disconnected:
        what = plural(queue.disconnected, "disconnected allocation")
        text = f"Nomad counts {what} as running, and so may place too few."
        yield Notice("disconnected", text, decides=True)
    if queue.failed_for_good:
        yield Notice(
            "failed-allocations",
            f"the count includes {plural(queue.failed_for_good, 'failed allocation')}, which"
            " Nomad has not set out to reschedule.",
        )
    if queue.job.type == "batch" and any(
        each.job_version == queue.job.version and each.desired == "stop" and not each.replaced
        for each in queue.history()
    ):
        text = "Nomad may count stopped allocations as complete, and not run them again."
        yield Notice("stopped-batch", text)
