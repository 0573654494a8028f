"""Taking the needless moves out of a packing, whose search shuffles more than it has to."""

from collections.abc import Collection, Iterator, Mapping

from embedded_agent.analysis.rebalance.layout import Layout, Mover


def tidied(layout: Layout, targets: Mapping[Mover, str], gone: Collection[str]) -> dict[Mover, str]:
    """Targets that leave the same nodes empty, with more allocations where they are now."""
    if not _arrange(layout, targets):
        return dict(targets)
    away = [each for each in targets if each.home not in gone]
    while sum(_goes_home(layout, each) for each in away if each.node_id != each.home):
        pass
    everyone = {**targets, **layout.arrangement()}
    return {each: each.node_id for each in everyone if each.node_id != each.home}


def _arrange(layout: Layout, targets: Mapping[Mover, str]) -> bool:
    layout.arrange({})
    return _send(layout, targets, gladly=False)


def _goes_home(layout: Layout, mover: Mover) -> bool:
    if layout.move(mover, mover.home, gladly=True):
        return True
    here, room, all_fit = mover.node_id, layout.room, layout.sizes.all_fit
    for going, coming in _exchanges(layout, mover):
        growth = sum([each.size for each in going]) - sum([each.size for each in coming])
        adds_up = (room[mover.home] - growth) & (room[here] + growth) & all_fit == all_fit
        targets = dict.fromkeys(going, mover.home) | dict.fromkeys(coming, here)
        if adds_up and _moves_saved(targets) > 0 and _send(layout, targets, gladly=True):
            return True
    return False


def _exchanges(layout: Layout, mover: Mover) -> Iterator[tuple[list[Mover], list[Mover]]]:
    """What might go to its home, and come from there: one for one, or all for all."""
    there = layout.on[mover.home]
    for other in [each for each in there if each.home != mover.home]:
        yield [mover], [other]
    yield list(layout.on[mover.node_id]), list(there)


def _moves_saved(targets: Mapping[Mover, str]) -> int:
    return sum([(to == each.home) - (each.node_id == each.home) for each, to in targets.items()])


def _send(layout: Layout, targets: Mapping[Mover, str], gladly: bool) -> bool:
    """Move every mover to its target, or else none. Returns whether they moved."""
    before, takes = {each: each.held for each in targets}, layout.fits
    if gladly:
        takes = layout.is_welcome
    for mover in targets:
        layout.lift(mover)
    for mover, node_id in targets.items():
        if not takes(mover, node_id):
            layout.restore(before)
            return False
        layout.put(mover, node_id)
    return True
