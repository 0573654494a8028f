"""Warnings: what is not modelled, and what an operator would not expect. Each is one function."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from embedded_agent.model.text import plural
from embedded_agent.scheduler.placement import devices
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.rollout.reconcile import UNKNOWN_VERSION
from embedded_agent.scheduler.rollout.system import SystemQueue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict.contested import contested_port, nodes_of_sharers
from embedded_agent.scheduler.verdict.node_classes import infeasible_node_in_same_class
from embedded_agent.scheduler.verdict.proof import competitors
from embedded_agent.scheduler.verdict.room import has_ample_room


class Caveat(NamedTuple):
    text: str
    decides: bool = False  # it could turn a fit into a failure, so nothing is certain either


def caveats(run: Run) -> list[Caveat]:
    found = [Caveat(text) for text in run.stage.state.caveats]
    for check in _OF_RUN:
        found += check(run)
    for queue in run.queues:
        if queue.key in run.stage.jobs or queue.displaced:
            name = f"{queue.job.id}.{queue.group.name}"
            for text, decides in (each for check in _OF_GROUP for each in check(queue)):
                at_stake = bool(queue.placers) or queue.unordered
                found.append(Caveat(f"{name}: {text}", decides and at_stake))
    return list(dict.fromkeys(found))


def _hidden_allocations(run: Run) -> Iterator[Caveat]:
    if run.stage.state.partial and (competitors(run) or run.stage.nodes):
        yield Caveat("Allocations that this token cannot see may change the outcome.", True)


def _other_drains(run: Run) -> Iterator[Caveat]:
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
        yield Caveat(f"{text}, and will compete for room.", not has_ample_room(run, moving))


def _endless_drains(run: Run) -> Iterator[Caveat]:
    if run.undrained:
        what = plural(len(run.undrained), "allocation")
        yield Caveat(f"With no deadline, the drain waits for {what} that cannot move yet.")


def _reserved_cores(run: Run) -> Iterator[Caveat]:
    if run.stage.repaired and run.world.rules.quirks and run.world.actions:
        yield Caveat("Nomad moves nothing off newly reserved cores: stop those allocations.")


def _reservation_conflicts(run: Run) -> Iterator[Caveat]:
    queues = competitors(run)
    for node_id in run.stage.reservation_conflicts:
        usage = run.world.usage[node_id]
        if any(node_id in q.placer.candidates.ids and q.placer.is_jammed(usage) for q in queues):
            why = "an allocation holds a core or port that it reserves"
            yield Caveat(f"{usage.node.name} takes no new work while {why}.")


def _contested_ports(run: Run) -> Iterator[Caveat]:
    world = run.world
    if not (world.rules.quirks and world.actions and (nodes := nodes_of_sharers(world))):
        return
    # Only what was there before a node's last placement can have it turned down.
    last = {each.new.node_id: each.new for each in world.actions if each.new}
    for node_id in sorted(nodes & last.keys()):
        usage = world.usage[node_id]
        if port := contested_port(world, usage.allocations):
            earlier = [each for each in usage.allocations if each is not last[node_id]]
            yield Caveat(
                f"Nomad turns {usage.node.name} down at random while only some of the holders of"
                f" port {port} have ignore_collision.",
                contested_port(world, earlier) is not None,
            )


def _late_cordons(run: Run) -> Iterator[Caveat]:
    for node in map(run.world.node, run.stage.cordoned_late if run.world.rules.quirks else ()):
        if any(queue.placer.needs.suits(node) for queue in competitors(run)):
            text = f"Work may land on {node.name} before it is ineligible: stage that change first."
            yield Caveat(text, True)


def _jobs(run: Run) -> Iterator[Caveat]:
    rules = run.world.rules
    for key, job in run.stage.jobs.items():
        if job.stopped:
            continue
        if run.rollouts[key].miscounted:
            yield Caveat(
                f"{job.id}: distinct_property counts what is updated in place twice, so some"
                " placements wait until Nomad next evaluates the job.",
                True,
            )
        if job.is_template:
            yield Caveat(f"{job.id} starts nothing by itself: this is what one launch would do.")
        if job.stored.get("Multiregion"):
            yield Caveat(f"{job.id} is multiregion, which is not modelled.", True)
        limited = rules.edition == "enterprise" and job.namespace not in rules.without_quota
        if limited and any(each.key == key for each in competitors(run)):
            yield Caveat(
                f"The namespace {job.namespace} may have a quota, which is not modelled.", True
            )
        unchanged = job is run.stage.state.jobs.get(key)
        if unchanged and job.runs_to_completion and job.stored.get("NomadTokenID"):
            yield Caveat(f"{job.id} runs again in full if another token last submitted it.")


def _volumes(queue: Queue) -> Iterator[Caveat]:
    for request in queue.group.volumes.values():
        if request.type == "csi":
            yield Caveat(
                f"the CSI volume {request.source}'s claims and topology are unknown.", True
            )
        elif request.sticky or any(
            (volume := queue.world.node(node_id).host_volumes.get(request.source)) and volume.id
            for node_id in queue.placer.candidates.ordered
        ):
            yield Caveat(f"claims on the dynamic host volume {request.source} are unknown.", True)


def _mixed_node_classes(queue: Queue) -> Iterator[Caveat]:
    if (
        queue.world.rules.quirks
        and queue.placers
        and (name := infeasible_node_in_same_class(queue.placer))
    ):
        yield Caveat(
            f"Nomad takes {name}, which does not suit it, for the same as nodes that do, and may"
            " judge them all by either. Give it a meta value or class of its own.",
            True,
        )


def _numa(queue: Queue) -> Iterator[Caveat]:
    asked = [task.resources.numa for task in queue.group.tasks]
    edition = queue.world.rules.edition
    if edition == "enterprise" and any(each.affinity != "none" for each in asked):
        required = any(each.affinity == "require" for each in asked)
        yield Caveat("how Nomad Enterprise picks cores is not public.", required)
    if any(each.devices for each in asked):
        yield Caveat("keeping devices on the NUMA node of the cores is not modelled.", True)
    if queue.placers and queue.placer.demand.cores > 1:
        actions = [each.action for each in queue.placements]
        if split := [each for each in actions if each and each.numa_nodes[1:]]:
            why = ", as Nomad takes the lowest free core IDs" * (edition == "community")
            yield Caveat(
                f"the cores of {plural(len(split), 'allocation')} straddle NUMA nodes{why}."
            )


def _device_models(queue: Queue) -> Iterator[Caveat]:
    requests = [each for task in queue.group.tasks for each in task.resources.devices]
    for node_id in queue.placer.candidates.ordered if requests[1:] else ():
        own = queue.world.node(node_id).devices
        if any(sum(devices.matches(device, each) for device in own) > 1 for each in requests):
            yield Caveat("Nomad picks among device models at random, task by task.", True)
            return


def _resources(queue: Queue) -> Iterator[Caveat]:
    asked = [task.resources for task in queue.group.tasks]
    oversubscribed = queue.world.rules.oversubscription_in(queue.job.pool)
    if any(each.memory_max_mb for each in asked) and not oversubscribed:
        yield Caveat("memory_max is ignored, as memory oversubscription is off.")
    if any(each.networks for each in asked):
        yield Caveat("the bandwidth of a task's own network block is not modelled.", True)


def _rollout(queue: Queue) -> Iterator[Caveat]:
    update = queue.update
    replacing = [each.order for each in queue.placements if each.order.kind == "replace"]
    if update.auto_revert and queue.blocked and queue.outdated and queue.placements:
        yield Caveat("at its progress deadline, auto_revert rolls the stalled rollout back.")
    if update.health_check == "manual" and replacing:
        yield Caveat("each wave waits until its health is set by hand.")
    if update.canary and not update.max_parallel and replacing:
        yield Caveat("canaries with max_parallel = 0 are not modelled.", True)
    if any(order.reason == UNKNOWN_VERSION for order in replacing):
        yield Caveat("the version that runs is unknown, so it is taken to need replacing.")
    if isinstance(queue, SystemQueue) and queue.may_halt:
        yield Caveat(f"Nomad may halt the rollout part way, as {queue.may_halt}.", True)


def _batch_on_several_drains(queue: Queue) -> Iterator[Caveat]:
    if queue.job.type == "batch" and queue.given_up:
        ended = [each for each in queue.world.removed.values() if each.job == queue.key]
        if len({each.node_id for each in ended if queue.world.node(each.node_id).drain}) > 1:
            yield Caveat("a later node's deadline may bring back what an earlier one stopped.")


def _ended_allocations(queue: Queue) -> Iterator[Caveat]:
    stage, state = queue.world.stage, queue.world.state
    if queue.job.type == "sysbatch" and queue.world.rules.quirks:
        earlier = [a for a in state.allocations_of(queue.key) if a.group == queue.group.name]
        if any(not each.live and stage.why_replaced(each) is None for each in earlier):
            text = "it does not run again where a forgotten or purged version ran the same tasks."
            yield Caveat(text, True)
    if queue.disconnected:
        what = plural(queue.disconnected, "disconnected allocation")
        yield Caveat(f"Nomad counts {what} as running, and so may place too few.", True)
    if queue.failed_for_good:
        yield Caveat(
            f"the count includes {plural(queue.failed_for_good, 'failed allocation')}, taken to"
            " have no reschedule attempts left."
        )
    if queue.job.type == "batch" and any(
        each.job_version == queue.job.version and each.desired == "stop" and not each.replaced
        for each in queue.history()
    ):
        yield Caveat("Nomad may count stopped allocations as complete, and not run them again.")


_OF_RUN: tuple[Callable[[Run], Iterator[Caveat]], ...] = (
    _hidden_allocations,
    _other_drains,
    _endless_drains,
    _reserved_cores,
    _reservation_conflicts,
    _contested_ports,
    _late_cordons,
    _jobs,
)
_OF_GROUP: tuple[Callable[[Queue], Iterator[Caveat]], ...] = (
    _volumes,
    _mixed_node_classes,
    _numa,
    _device_models,
    _resources,
    _rollout,
    _batch_on_several_drains,
    _ended_allocations,
)
