"""Warnings: what is not modelled, and what an operator would not expect. Each is one function.

To add one, yield a `Notice` with a new code from a function of `_OF_RUN` or `_OF_GROUP`, and list
the code in docs/previews.md. The latter are given their job and group here.
"""

from collections.abc import Callable, Iterator

from msgspec import structs

from embedded_agent.model.admission import DEFAULT_MAX_PRIORITY
from embedded_agent.model.notice import Notice
from embedded_agent.model.text import plural
from embedded_agent.scheduler.placement import devices
from embedded_agent.scheduler.rollout.promotion import misses_auto_promote
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.rollout.reconcile import UNKNOWN_VERSION
from embedded_agent.scheduler.rollout.system import SystemQueue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict import surprises, volumes
from embedded_agent.scheduler.verdict.contested import contested_port, nodes_of_sharers
from embedded_agent.scheduler.verdict.known_fields import unknown_fields
from embedded_agent.scheduler.verdict.node_classes import infeasible_node_in_same_class
from embedded_agent.scheduler.verdict.rivals import competitors
from embedded_agent.scheduler.verdict.room import has_ample_room


def caveats(run: Run) -> list[Notice]:
    found = list(run.stage.state.notices)
    for check in _OF_RUN:
        found += check(run)
    for queue in run.queues:
        if queue.key in run.stage.jobs or queue.displaced:
            found += [_about(queue, each) for check in _OF_GROUP for each in check(queue)]
    return list(dict.fromkeys(found))


def _about(queue: Queue, notice: Notice) -> Notice:
    """Gives a notice its group. It can decide the fit only if the group has something to place."""
    return structs.replace(
        notice,
        text=f"{queue.job.id}.{queue.group.name}: {notice.text}",
        job=queue.key,
        group=queue.group.name,
        decides=notice.decides and (bool(queue.placers) or queue.unordered),
    )


def _hidden_allocations(run: Run) -> Iterator[Notice]:
    if run.stage.state.partial and (competitors(run) or run.stage.nodes):
        text = "Allocations that this token cannot see may change the outcome."
        yield Notice("hidden-allocations", text, decides=True)


def _other_drains(run: Run) -> Iterator[Notice]:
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


def _endless_drains(run: Run) -> Iterator[Notice]:
    if run.undrained:
        what = plural(len(run.undrained), "allocation")
        text = f"With no deadline, the drain waits for {what} that cannot move yet."
        yield Notice("endless-drain", text)


def _reserved_cores(run: Run) -> Iterator[Notice]:
    if run.stage.repaired and run.world.rules.quirks and run.world.actions:
        text = "Nomad moves nothing off newly reserved cores: stop those allocations."
        yield Notice("reserved-cores", text)


def _reservation_conflicts(run: Run) -> Iterator[Notice]:
    queues = competitors(run)
    for node_id in run.stage.reservation_conflicts:
        usage = run.world.usage[node_id]
        if any(node_id in q.placer.candidates.ids and q.placer.is_jammed(usage) for q in queues):
            why = "an allocation holds a core or port that it reserves"
            text = f"{usage.node.name} takes no new work while {why}."
            yield Notice("reservation-conflict", text)


def _contested_ports(run: Run) -> Iterator[Notice]:
    world = run.world
    if not (world.rules.quirks and world.actions and (nodes := nodes_of_sharers(world))):
        return
    # Only what was there before a node's last placement can have it turned down.
    last = {each.new.node_id: each.new for each in world.actions if each.new}
    for node_id in sorted(nodes & last.keys()):
        usage = world.usage[node_id]
        if port := contested_port(world, usage.allocations):
            earlier = [each for each in usage.allocations if each is not last[node_id]]
            yield Notice(
                "contested-port",
                f"Nomad turns {usage.node.name} down at random while only some of the holders of"
                f" port {port} have ignore_collision.",
                decides=contested_port(world, earlier) is not None,
            )


def _late_cordons(run: Run) -> Iterator[Notice]:
    for node in map(run.world.node, run.stage.cordoned_late if run.world.rules.quirks else ()):
        if any(queue.placer.needs.suits(node) for queue in competitors(run)):
            text = f"Work may land on {node.name} before it is ineligible: stage that change first."
            yield Notice("late-cordon", text, decides=True)


def _admission(run: Run) -> Iterator[Notice]:
    rules = run.world.rules
    for key, job in run.stage.jobs.items():
        if job.stopped:
            continue
        if job.too_new and rules.quirks:
            version, names = ".".join(map(str, rules.version)), ", ".join(job.too_new)
            text = (
                f"{job.id}: Nomad {version} is too old to know {names}, and runs the job without."
            )
            yield Notice("too-new", text, key)
        current = run.stage.state.jobs.get(key)
        highest = max(DEFAULT_MAX_PRIORITY, current.priority if current else 0)
        if rules.admission.limits is None and job.priority > highest:
            text = (
                f"{job.id}: the token cannot tell whether job_max_priority allows {job.priority}."
            )
            yield Notice("unknown-limit", text, key, decides=True)


def _jobs(run: Run) -> Iterator[Notice]:
    rules = run.world.rules
    for key, job in run.stage.jobs.items():
        if job.stopped:
            continue
        if run.rollouts[key].miscounted:
            yield Notice(
                "distinct-property-miscount",
                f"{job.id}: distinct_property counts what is updated in place twice, so some"
                " placements wait until Nomad next evaluates the job.",
                key,
                decides=True,
            )
        if job.is_template:
            text = f"{job.id} starts nothing by itself: this is what one launch would do."
            yield Notice("template", text, key)
        if job.stored.get("Multiregion"):
            text = f"{job.id} is multiregion, which is not modelled."
            yield Notice("multiregion", text, key, decides=True)
        limited = rules.edition == "enterprise" and job.namespace not in rules.without_quota
        if limited and any(each.key == key for each in competitors(run)):
            text = f"The namespace {job.namespace} may have a quota, which is not modelled."
            yield Notice("quota", text, key, decides=True)
        unchanged = job is run.stage.state.jobs.get(key)
        if unchanged and job.runs_to_completion and job.stored.get("NomadTokenID"):
            text = f"{job.id} runs again in full if another token last submitted it."
            yield Notice("rerun-by-token", text, key)


def _unknown_fields(run: Run) -> Iterator[Notice]:
    """Even with nothing to place, a change to such a field might have Nomad replace everything."""
    state = run.stage.state
    for key, rollout in run.rollouts.items():
        job, placing = rollout.job, any(queue.placers for queue in rollout.queues.values())
        is_changed = job is not state.jobs.get(key) and not job.stopped
        if (placing or is_changed) and (names := unknown_fields(state, job)):
            text = f"{job.id} sets {', '.join(names[:3])}, which this nomadtui does not know."
            yield Notice("unknown-field", text, key, decides=True)


def _mixed_node_classes(queue: Queue) -> Iterator[Notice]:
    if (
        queue.world.rules.quirks
        and queue.placers
        and (name := infeasible_node_in_same_class(queue.placer))
    ):
        yield Notice(
            "mixed-node-class",
            f"Nomad takes {name}, which does not suit it, for the same as nodes that do, and may"
            " judge them all by either. Give it a meta value or class of its own.",
            decides=True,
        )


def _numa(queue: Queue) -> Iterator[Notice]:
    asked = [task.resources.numa for task in queue.group.tasks]
    edition = queue.world.rules.edition
    if edition == "enterprise" and any(each.affinity != "none" for each in asked):
        required = any(each.affinity == "require" for each in asked)
        text = "how Nomad Enterprise picks cores is not public."
        yield Notice("enterprise-cores", text, decides=required)
    if any(each.devices for each in asked):
        text = "keeping devices on the NUMA node of the cores is not modelled."
        yield Notice("numa-devices", text, decides=True)
    if queue.placers and queue.placer.demand.cores > 1:
        actions = [each.action for each in queue.placements]
        if split := [each for each in actions if each and each.numa_nodes[1:]]:
            why = ", as Nomad takes the lowest free core IDs" * (edition == "community")
            text = f"the cores of {plural(len(split), 'allocation')} straddle NUMA nodes{why}."
            yield Notice("numa-split", text)


def _device_models(queue: Queue) -> Iterator[Notice]:
    requests = [each for task in queue.group.tasks for each in task.resources.devices]
    for node_id in queue.placer.candidates.ordered if requests[1:] else ():
        own = queue.world.node(node_id).devices
        if any(sum(devices.matches(device, each) for device in own) > 1 for each in requests):
            text = "Nomad picks among device models at random, task by task."
            yield Notice("device-models", text, decides=True)
            return


def _resources(queue: Queue) -> Iterator[Notice]:
    asked = [task.resources for task in queue.group.tasks]
    oversubscribed = queue.world.rules.oversubscription_in(queue.job.pool)
    if any(each.memory_max_mb for each in asked) and not oversubscribed:
        text = "memory_max is ignored, as memory oversubscription is off."
        yield Notice("memory-max-ignored", text)


def _rollout(queue: Queue) -> Iterator[Notice]:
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


def _canaries(queue: Queue) -> Iterator[Notice]:
    if queue.canaries_wanted and not queue.halted and misses_auto_promote(queue):
        text = "auto_promote never fires once a healthy canary has been replaced: promote by hand."
        yield Notice("auto-promote-never-fires", text)
    if queue.rules_out_old_nodes:
        yield Notice(
            "node-class-ruled-out",
            "while canaries wait, Nomad keeps the old version off the node classes that the new"
            " one rejects.",
        )


def _narrowed_system_job(queue: Queue) -> Iterator[Notice]:
    if isinstance(queue, SystemQueue) and queue.narrowed:
        yield Notice(
            "system-job-lingers",
            "Nomad may leave it running on nodes that no longer suit it. Each evaluation stops"
            " only max_parallel of those.",
        )


def _batch_on_several_drains(queue: Queue) -> Iterator[Notice]:
    if queue.job.type == "batch" and queue.given_up:
        ended = [each for each in queue.world.removed.values() if each.job == queue.key]
        if len({each.node_id for each in ended if queue.world.node(each.node_id).drain}) > 1:
            text = "a later node's deadline may bring back what an earlier one stopped."
            yield Notice("batch-drain", text)


def _ended_allocations(queue: Queue) -> Iterator[Notice]:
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
            f"the count includes {plural(queue.failed_for_good, 'failed allocation')}, taken to"
            " have no reschedule attempts left.",
        )
    if queue.job.type == "batch" and any(
        each.job_version == queue.job.version and each.desired == "stop" and not each.replaced
        for each in queue.history()
    ):
        text = "Nomad may count stopped allocations as complete, and not run them again."
        yield Notice("stopped-batch", text)


_OF_RUN: tuple[Callable[[Run], Iterator[Notice]], ...] = (
    _hidden_allocations,
    _other_drains,
    _endless_drains,
    _reserved_cores,
    _reservation_conflicts,
    _contested_ports,
    volumes.single_writer_conflicts,
    _late_cordons,
    _admission,
    _jobs,
    _unknown_fields,
)
_OF_GROUP: tuple[Callable[[Queue], Iterator[Notice]], ...] = (
    volumes.unknown_volumes,
    volumes.write_claims,
    volumes.sticky_volumes,
    surprises.lent_mhz,
    surprises.repeated_devices,
    surprises.forgotten_task_ports,
    _mixed_node_classes,
    _numa,
    _device_models,
    _resources,
    _rollout,
    _canaries,
    _narrowed_system_job,
    _batch_on_several_drains,
    _ended_allocations,
)
