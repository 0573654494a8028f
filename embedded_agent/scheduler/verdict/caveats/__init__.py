"""Warnings: what is not modelled, and what an operator would not expect.

To add one, yield a `Notice` with a new code from a function in one of the two tables below, and
list the code in docs/previews.md. The notices of `_OF_GROUP` are given their job and group here.
"""

from collections.abc import Callable, Iterator, Sequence

from msgspec import structs

from embedded_agent.model.notice import Notice
from embedded_agent.scheduler.rollout.queue import Queue
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.verdict.caveats import (
    jobs,
    node_classes,
    nodes,
    pinning,
    ports,
    resources,
    rollouts,
    settings,
    volumes,
)

GroupCheck = Callable[[Queue], Iterator[Notice]]

_OF_RUN: tuple[Callable[[Run], Iterator[Notice]], ...] = (
    nodes.hidden_allocations,
    nodes.other_drains,
    nodes.endless_drains,
    nodes.reserved_cores,
    nodes.reservation_conflicts,
    ports.contested_ports,
    volumes.single_writer_conflicts,
    nodes.late_cordons,
    jobs.admission,
    jobs.large_sources,
    jobs.special_jobs,
    jobs.fields_not_known,
    settings.scheduler_settings,
    lambda run: settings.variable_readers(run.stage),
)
_OF_GROUP: tuple[GroupCheck, ...] = (
    volumes.unknown_volumes,
    volumes.write_claims,
    volumes.sticky_volumes,
    resources.lent_mhz,
    resources.repeated_devices,
    resources.forgotten_task_ports,
    node_classes.mixed_node_classes,
    resources.numa,
    pinning.bad_pinning,
    pinning.ignored_hardware,
    resources.device_models,
    resources.ignored_memory_max,
    rollouts.update_block,
    rollouts.canaries,
    rollouts.narrowed_system_job,
    rollouts.batch_on_several_drains,
    rollouts.ended_allocations,
)
_ONLY_ADVICE = {pinning.bad_pinning}  # they never decide, and are dear to work out


def caveats(run: Run) -> list[Notice]:
    return _notices(run, _OF_GROUP)


def doubts(run: Run) -> list[Notice]:
    """The caveats that could decide the fit."""
    checks = [each for each in _OF_GROUP if each not in _ONLY_ADVICE]
    return [each for each in _notices(run, checks) if each.decides]


def _notices(run: Run, of_group: Sequence[GroupCheck]) -> list[Notice]:
    found = list(run.stage.state.notices)
    for check in _OF_RUN:
        found += check(run)
    for queue in run.queues:
        if queue.key in run.stage.jobs or queue.displaced:
            found += [_about(queue, each) for check in of_group for each in check(queue)]
        elif queue.job.on_every_node and run.rollouts[queue.key].rejected:
            found += [_about(queue, each) for each in rollouts.update_block(queue)]
        elif queue.placements:
            found += [_about(queue, each) for each in rollouts.canaries(queue)]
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
