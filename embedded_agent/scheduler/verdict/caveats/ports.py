"""Ports that one allocation shares by `ignore_collision`, and another holds as its own.

Nomad adds up a node's ports in any order. If it meets the sharer first it sees a collision, and
turns the node down for whatever it is placing.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import Job
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.scheduler.placement import ports
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.world import World


def contested_ports(run: Run) -> Iterator[Notice]:
    world = run.world
    if not (world.rules.quirks and world.actions and (nodes := _nodes_of_sharers(run))):
        return
    # Only what was there before a node's last placement can have it turned down.
    last = {each.new.node_id: each.new for each in world.actions if each.new}
    for node_id in sorted(nodes & last.keys()):
        usage = world.usage[node_id]
        if port := _contested_port(world, usage.node, usage.allocations):
            earlier = [each for each in usage.allocations if each is not last[node_id]]
            yield Notice(
                "contested-port",
                f"Nomad turns {usage.node.name} down at random while only some of the holders of"
                f" port {port} have ignore_collision.",
                decides=_contested_port(world, usage.node, earlier) is not None,
            )


def _nodes_of_sharers(run: Run) -> set[str]:
    """Where a port was held twice before the run, or where the run may have made it so."""
    world, state = run.world, run.stage.state
    evaluated = (rollout.job for rollout in run.rollouts.values())
    keys = {job.key for job in chain(evaluated, state.older_jobs.values()) if _shares(job)}
    groups = (live for key in keys for live in world.census(key).groups.values())
    nodes = {each.node_id for live in groups for each in live.values()}
    return nodes | state.search_nodes(_holders_of_one_port).keys()


def _holders_of_one_port(_: Node, allocations: Collection[Allocation]) -> list[Allocation]:
    holders = [each for each in allocations if each.ports and each.holds_resources]
    spots = [(held.ip, held.number) for each in holders for held in each.ports]
    if len(set(spots)) == len(spots):
        return []
    times = Counter(spots)
    return [each for each in holders if any(times[p.ip, p.number] > 1 for p in each.ports)]


def _contested_port(world: World, node: Node, neighbours: Collection[Allocation]) -> int | None:
    shared, own = set[ports.Spot](), set[ports.Spot]()
    for each in _holders_of_one_port(node, neighbours):
        numbers = ports.shared_by(each, world.job_of(each))
        for held in each.ports:
            (shared if held.number in numbers else own).add((held.ip, held.number))
    return min((number for _, number in shared & own), default=None)


def _shares(job: Job) -> bool:
    return any(port.ignore_collision for group in job.groups for port in ports.requested(group))
