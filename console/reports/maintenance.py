"""The batches of a maintenance, for people and as JSON."""

from collections.abc import Iterator, Sequence

from console.reports.cluster import Json
from console.reports.document import Block, Heading, Paragraph, Table, Toned, capped
from console.reports.notices import notice_fields
from console.reports.plan import ROWS, warning_blocks
from embedded_agent.analysis.maintenance.batches import Maintenance
from embedded_agent.analysis.maintenance.drain_search import Batch
from embedded_agent.analysis.maintenance.spare_nodes import PACKING, Spare
from embedded_agent.analysis.what_if import Supposed
from embedded_agent.model.text import plural

IN_TURN = "Later batches are a forecast. Put each batch back to work, then ask again."
_NAMES_ON_A_LINE = 6


def summary(found: Maintenance) -> Toned:
    covered, count = sum(len(each.nodes) for each in found.batches), len(found.batches)
    if not (covered or found.stuck):
        return Toned("There is no node to drain.", "plain")
    batches = f"in {count:,} {'batch' if count == 1 else 'batches'}"
    if not found.stuck:
        return Toned(f"{plural(covered, 'node')} can be drained {batches}.", "good")
    if not covered:
        return Toned("No node can be drained without leaving work unplaced.", "bad")
    able = f"{covered:,} of {covered + len(found.stuck):,} nodes can be drained {batches}"
    return Toned(f"{able}; {len(found.stuck):,} cannot.", "doubtful")


def cost(batch: Batch) -> str:
    evicted = f", {batch.evictions:,} evicted" if batch.evictions else ""
    return f"{batch.moves:,} migrated{evicted}" if batch.moves else "nothing moves"


def _names(batch: Batch) -> str:
    return ", ".join(capped([node.name for node in batch.nodes], ROWS, str))


def newest_line(batches: Sequence[Batch]) -> str:
    """The batch that has just been found, while the search goes on."""
    batch = batches[-1]
    names = ", ".join(capped([node.name for node in batch.nodes], _NAMES_ON_A_LINE, str))
    return f"Batch {len(batches):,}: {plural(len(batch.nodes), 'node')}, {cost(batch)} ({names})"


def batch_blocks(found: Maintenance) -> Iterator[Block]:
    if found.batches:
        rows = [
            (str(number), f"{len(each.nodes):,}", cost(each), _names(each))
            for number, each in enumerate(found.batches, 1)
        ]
        yield Heading("Batches")
        shown = capped(rows, ROWS, lambda more: ("", "", "", more))
        yield Table(("batch", "size", "allocations", "nodes"), shown)


def stuck_blocks(found: Maintenance) -> Iterator[Block]:
    if found.stuck:
        stuck = [(Toned(node.name, "bad"), reason) for node, reason in found.stuck]
        yield Heading("Cannot be drained")
        yield Table(("node", "why"), capped(stuck, ROWS, lambda more: (more, "")))


def spare_remarks(spare: Spare) -> Iterator[Toned]:
    if not spare.by_draining:
        included = " ".join(f"--include {each}" for each in PACKING.include)
        command = f"nomadtui rebalance --goal pack --steer --survive 0 {included}"
        yield Toned(f"Draining them all may leave work unplaced. `{command}` packs it.", "doubtful")
    loss = spare.next_loss
    if loss and loss.unplaced:
        unplaced = f"{plural(loss.unplaced, 'allocation')} unplaced"
        yield Toned(f"Losing {loss.node.name} as well would then leave {unplaced}.", "doubtful")
    elif loss:
        tried = f"{loss.tried:,} of {loss.possible:,} losses were simulated, once each"
        yield Toned(f"Losing one more would likely leave nothing unplaced: {tried}.", "plain")


def maintenance_blocks(supposed: Supposed, found: Maintenance) -> Iterator[Block]:
    yield Paragraph(summary(found))
    yield from batch_blocks(found)
    if found.batches[1:]:
        yield Paragraph(Toned(IN_TURN, "dim"))
    yield from stuck_blocks(found)
    if spare := found.spare.nodes:
        yield Heading(f"The cluster could do without {plural(len(spare), 'node')}")
        yield Paragraph(f"{_names(found.spare.batch)} ({cost(found.spare.batch)})")
        yield from map(Paragraph, spare_remarks(found.spare))
    yield from warning_blocks("Warnings", supposed.warnings)


def _batch(batch: Batch) -> Json:
    return {
        "nodes": [node.name for node in batch.nodes],
        "node_ids": [node.id for node in batch.nodes],
        "migrations": batch.moves,
        "evictions": batch.evictions,
    }


def batch_fields(found: Maintenance) -> Json:
    return {
        "batches": list(map(_batch, found.batches)),
        "stuck": [{"node": n.name, "node_id": n.id, "reason": why} for n, why in found.stuck],
    }


def maintenance_fields(supposed: Supposed, found: Maintenance) -> Json:
    """Scripts drain the nodes of `spare` together, so it holds only a set for which that fits."""
    spare = _batch(found.spare.drainable) | {"packed": _packed(found.spare)}
    return {**batch_fields(found), "spare": spare, **notice_fields(supposed.notices)}


def _packed(spare: Spare) -> Json:
    next_loss = None
    if loss := spare.next_loss:
        next_loss = {"node": loss.node.name, "node_id": loss.node.id, "unplaced": loss.unplaced}
    return _batch(spare.batch) | {"by_draining": spare.by_draining, "next_loss": next_loss}
