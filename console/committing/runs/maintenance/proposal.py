"""What a maintenance run would do, for the operator to confirm."""

import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

from msgspec import Struct

from console.committing.runs import health
from console.committing.runs.maintenance import choosing
from console.committing.runs.maintenance.choosing import Choice, Chooser
from console.committing.runs.maintenance.command import SHELL
from console.committing.runs.maintenance.patching import Patching
from console.committing.runs.maintenance.visits import Visit
from console.reports.document import capped
from embedded_agent.analysis.maintenance.batches import Maintenance, in_batches
from embedded_agent.analysis.trials import GroupKey, Progress, unreported
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Drain, Node
from embedded_agent.model.notice import Notice
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.simulation import ShouldStop


class Options(Struct, frozen=True):
    command: str = ""
    surge: bool = False
    at_most: int = 0
    # With None, batch work is waited for; but where nothing really runs it would never finish.
    deadline_s: float | None = None
    ignore_system: bool = False

    def __repr__(self) -> str:
        return "Options(...)"  # the command may hold a secret

    def drain(self, state: ClusterState) -> Drain:
        usual_s = 0 if state.rules.quirks else Drain().deadline_s
        return Drain(usual_s if self.deadline_s is None else self.deadline_s, self.ignore_system)


class Lone(NamedTuple):
    """A service's group of one instance, on a node of the run."""

    group: GroupKey
    node: Node
    obstacle: str  # to surging it; empty if there is none, or if that was not asked for


class MaintenanceProposal(Struct, frozen=True):
    work: Patching
    forecast: Maintenance
    outages: tuple[Lone, ...]
    surged: tuple[Lone, ...]
    notices: tuple[Notice, ...]
    is_gentle: bool = False  # services may preempt, and yet no batch evicts


def propose(
    state: ClusterState,
    nodes: Collection[Node],
    options: Options,
    progress: Progress = unreported,
    should_stop: ShouldStop | None = None,
) -> MaintenanceProposal:
    if options.command and not os.access(SHELL, os.X_OK):
        raise NomadtuiError(f"--exec needs {SHELL}; without --exec, the run waits for you")
    drain = options.drain(state)
    supposed = choosing.as_drains_find_it(state, nodes, drain)
    forecast = _forecast(supposed, nodes, options.at_most, progress, should_stop)
    covered = [node for batch in forecast.batches for node in batch.nodes]
    instances = choosing.lone_instances(state, [node.id for node in covered])
    outages, surged = list[Lone](), list[Lone]()
    for done, each in enumerate(instances):
        progress("trying lone instances", done, len(instances))
        obstacle = _surge_obstacle(state, each, drain, should_stop) if options.surge else ""
        lone = Lone((each.job, each.group), state.nodes[each.node_id], obstacle)
        (surged if options.surge and not obstacle else outages).append(lone)
    visits = [
        Visit(node.id, node.name, number)
        for number, batch in enumerate(forecast.batches, 1)
        for node in batch.nodes
    ]
    unsurged = tuple(each.group for each in outages if options.surge)
    work = Patching(visits, options.command, drain, options.at_most, options.surge, unsurged)
    notices = (*_notices(state, forecast, drain), *state.notices)
    evicts = any(batch.evictions for batch in forecast.batches)
    is_gentle = "service" in state.rules.preempting and not evicts
    return MaintenanceProposal(work, forecast, tuple(outages), tuple(surged), notices, is_gentle)


def _forecast(
    state: ClusterState,
    nodes: Collection[Node],
    at_most: int,
    progress: Progress,
    should_stop: ShouldStop | None,
) -> Maintenance:
    """Batches that evict nothing, and then one by one the nodes whose work has to evict."""
    gentle = choosing.without_evictions(state)
    found = in_batches(gentle, nodes, at_most, progress, should_stop)
    if gentle is state or not found.stuck:
        return found
    rest = in_batches(state, [each.node for each in found.stuck], 1, progress, should_stop)
    return Maintenance(found.batches + rest.batches, rest.stuck)


def _surge_obstacle(
    state: ClusterState, instance: Allocation, drain: Drain, should_stop: ShouldStop | None
) -> str:
    key = instance.job, instance.group
    group = health.service_group(state, key)
    if group and not all(volume.read_only for volume in group.volumes.values()):
        return "it writes to a volume, so a second instance could corrupt or split its data"
    alone = Choice((state.nodes[instance.node_id],))
    return Chooser(state, drain, (), should_stop).obstacle(alone, surged=[key])


def _notices(state: ClusterState, forecast: Maintenance, drain: Drain) -> Iterator[Notice]:
    covered = [node for batch in forecast.batches for node in batch.nodes]

    def some(nodes: list[Node]) -> str:
        return ", ".join(capped([node.name for node in nodes], health.NAMED, str))

    if closed := [node for node in covered if not node.eligible]:
        yield Notice("stays-ineligible", f"Ineligible now, and so afterwards too: {some(closed)}.")
    if drain.deadline_s == 0 and (work := choosing.batch_work_on(state, [n.id for n in covered])):
        text = f"The run waits for batch work to finish, up to --timeout: {health.names(work)}."
        yield Notice("waits-for-batch-work", text)
    if evicting := [node for batch in forecast.batches if batch.evictions for node in batch.nodes]:
        text = (
            f"Draining {some(evicting)} evicts other work. The run stops there if one move would"
            " evict more of a service than its migrate block allows."
        )
        yield Notice("drain-evicts", text)
    hindrances = list(filter(None, (choosing.hindrance_on(state, node) for node in covered)))
    for each in hindrances[: health.NAMED]:
        yield Notice("cannot-spare", f"{each.text}. Unless that changes, the run stops there.")
