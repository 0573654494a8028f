"""Moving the allocations whose nodes no longer meet their constraints. Nomad leaves them there."""

from embedded_agent.analysis.rebalance.layout import Layout
from embedded_agent.analysis.rebalance.rehoming import Rehoming
from embedded_agent.analysis.rebalance.search import Gain, Search
from embedded_agent.model.allocation import Allocation


def is_misplaced(layout: Layout, allocation: Allocation) -> bool:
    """Whether the allocation is on a node that its job does not allow.

    One of an earlier version never counts, as its job's rollout will judge it.
    """
    job = layout.state.jobs.get(allocation.job)
    if not (job and job.version == allocation.job_version and job.group(allocation.group)):
        return False
    placer, node = layout.placer(allocation), layout.state.nodes[allocation.node_id]
    if node.id not in placer.candidates.ids and not placer.needs.suits(node):
        return True
    return allocation.live and not all(each.allows(node, besides=1) for each in placer.limits)


class Misplaced(Search):
    def find(self) -> list[Gain]:
        layout, gains = self.layout, []
        fullest_first = layout.terms.goal != "even"
        for mover in reversed(layout.movers.values()):  # of twins on a node, the first stays
            if not is_misplaced(layout, mover.held):
                continue
            nodes = sorted(
                layout.open, key=lambda n: layout.usage(n).fullness, reverse=fullest_first
            )
            rehoming = Rehoming(layout, nodes)
            rehoming.lift([mover])
            if rehoming.settle(insisting=True):
                gains.append(Gain.of(rehoming.targets, "constraint"))
            else:
                rehoming.undo()
        return gains
