"""Warnings about allocations that a run would pin badly."""

from collections import Counter
from collections.abc import Iterator

from embedded_agent.model.hardware import hardware_of, ignored_record
from embedded_agent.model.notice import Notice
from embedded_agent.model.pinning import Kind, problems_on
from embedded_agent.model.text import plural
from embedded_agent.scheduler.rollout.queue import Queue


def bad_pinning(queue: Queue) -> Iterator[Notice]:
    if not (queue.placers and queue.placer.demand.cores):
        return
    counts = _badly_pinned(queue)
    how_many = {kind: plural(count, "allocation") for kind, count in counts.items()}
    why = ", as Nomad takes the lowest free core IDs"
    if queue.world.rules.edition != "community":
        why = ""
    if split := how_many.get("numa-split"):
        yield Notice("numa-split", f"the cores of {split} straddle NUMA nodes{why}.")
    if sharing := how_many.get("shared-core"):
        yield Notice("shared-core", f"{sharing} would share a physical core with another{why}.")
    if far := how_many.get("far-gpu"):
        yield Notice("far-gpu", f"{far} may have cores on one NUMA node and a GPU on another.")
    if slow := how_many.get("efficiency-cores"):
        yield Notice("efficiency-cores", f"{slow} would get efficiency cores{why}.")


def _badly_pinned(queue: Queue) -> Counter[Kind]:
    placed = {each.allocation.id for each in queue.placements}
    found: set[tuple[Kind, str]] = set()
    for node_id in {each.allocation.node_id for each in queue.placements}:
        usage = queue.world.usage[node_id]
        for problem in problems_on(usage.node, usage.allocations):
            found.update((problem.kind, a.id) for a in problem.allocations if a.id in placed)
    return Counter(kind for kind, _ in found)


def ignored_hardware(queue: Queue) -> Iterator[Notice]:
    """A notice if a node's hardware record is ignored. It names one node, as all share the cure."""
    if not (queue.placers and queue.placer.demand.cores):
        return
    nodes = (each.choice.node for each in queue.placements)
    stale = next((node for node in nodes if hardware_of(node).ignored), None)
    if stale and (notice := ignored_record(stale)):
        yield notice
