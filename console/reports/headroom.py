"""How much room is left, for people and as JSON."""

from collections.abc import Iterator, Sequence

from console.reports.changes import job_name
from console.reports.cluster import Json
from console.reports.document import Block, Cell, Heading, Paragraph, Table, Toned, capped
from console.reports.notices import notice_fields
from console.reports.plan import warning_blocks
from embedded_agent.analysis.headroom.free_capacity import Capacity
from embedded_agent.analysis.headroom.groups import NODES, Headroom, Survey
from embedded_agent.model.text import plural
from embedded_agent.scheduler.placement.dimensions import RESOURCES

ROOMS = 15


def how_many(group: Headroom) -> str:
    more = f"{group.more:,} more"
    return f"at most {more}" if group.doubts and group.more else more


def what_runs_out(group: Headroom) -> str:
    if not group.rooms:
        return f"{group.note[:1].upper()}{group.note[1:]}."
    if group.limit == NODES:
        return "It runs one on each node that suits it."
    counts = ", ".join(f"{limit} on {count:,}" for limit, count in group.limits)
    return f"What runs out first: {counts} of {plural(len(group.rooms), 'suitable node')}."


def headroom_blocks(survey: Survey) -> Iterator[Block]:
    for group in survey.groups:
        name = f"{job_name(group.job)}.{group.group}"
        yield Heading(f"{name}: room for {how_many(group)}, beside {group.running:,} running")
        yield Paragraph(what_runs_out(group))
        rows = [(each.node.name, f"{each.more:,}", each.limit) for each in group.rooms if each.more]
        if rows:
            shown = capped(rows, ROOMS, lambda more: (f"{more} nodes", "", ""))
            yield Table(("node", "more", "then out of"), shown)
    yield Heading("Capacity of the nodes that take work")
    columns = ("pool", "datacenter", "nodes", "resource", "free", "of", "largest allocation")
    if survey.capacity:
        yield Table(columns, [row for each in survey.capacity for row in _supplies(each)])
    else:
        yield Paragraph("No node is ready and eligible.")
    yield from warning_blocks("Warnings", survey.warnings)


def _supplies(place: Capacity) -> Iterator[Sequence[Cell]]:
    front = place.pool, place.datacenter, f"{place.nodes:,}"
    for name, (total, free, largest, node) in place.supplies.items():
        most = f"{RESOURCES[name].amount(largest)} on {node}" if largest else Toned("none", "bad")
        yield *front, name, RESOURCES[name].amount(free), RESOURCES[name].amount(total), most
        front = "", "", ""


def headroom_fields(survey: Survey) -> Json:
    groups = [
        {
            "namespace": group.job.namespace,
            "job": group.job.id,
            "group": group.group,
            "running": group.running,
            "more": group.more,
            "limit": group.limit,
            "certain": not group.doubts,
            "nodes": [
                {"node": node.name, "node_id": node.id, "more": more, "limit": limit}
                for node, more, limit in group.rooms
            ],
        }
        for group in survey.groups
    ]
    capacity = [
        {"pool": place.pool, "datacenter": place.datacenter, "nodes": place.nodes}
        | {
            RESOURCES[name].field or name: each._asdict() | {"node": each.node or None}
            for name, each in place.supplies.items()
        }
        for place in survey.capacity
    ]
    return {"groups": groups, "capacity": capacity, **notice_fields(survey.notices)}
