"""The nodes to add, for people and as JSON."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from console.reports.changes import job_name
from console.reports.cluster import Json
from console.reports.document import Block, Bullets, Cell, Heading, Paragraph, Table, Toned, capped
from console.reports.notices import notice_fields
from console.reports.plan import ROWS, warning_blocks
from embedded_agent.analysis.capacity.scales import Scaled
from embedded_agent.analysis.capacity.sizing import Addition, BeyondHelp, Setback, Sizing
from embedded_agent.analysis.node_sets import NODE
from embedded_agent.model.node import Node
from embedded_agent.model.text import plural, size

SCALED = 4  # groups that are named


def summary(found: Sizing) -> Toned:
    add = f"Add {plural(found.count, 'node')}"
    if found.price:
        add += f" at a price of {money(found.price)}"
    if found.verdict == "does-not-fit":
        groups = {group_name(each.setback) for each in found.beyond_help if each.decides}
        whom = min(groups) if len(groups) == 1 else plural(len(groups), "group")
        rest = f" For the rest: {add.lower()}." if found.count else ""
        return Toned(f"No number of nodes would help {whom}.{rest}", "bad")
    words = f"{add}." if found.count else "Nothing to add."
    if found.verdict == "may-not-fit":
        return Toned(f"{words} That may not be enough: see the warnings.", "doubtful")
    return Toned(words, "strong" if found.count else "good")


def money(price: Decimal) -> str:
    return f"{price:,f}"


def lost_unit(by: str) -> str:
    return by.removesuffix("}").rpartition(".")[2]


def demands(found: Sizing) -> str:
    """What the cluster was asked to have room for."""
    margins, parts = found.margins, []
    if found.scaled:
        parts.append(", ".join(capped([_scaled(each) for each in found.scaled], SCALED, str)))
    if margins.survive:
        unit = lost_unit(margins.by)
        what = f"one {unit}" if margins.survive == 1 else plural(margins.survive, unit)
        parts.append(f"the loss of any {what}")
    if found.rollouts_tried:
        in_turn = ", in turn" if found.rollouts_tried > 1 else ""
        parts.append(f"the next canaries of {plural(found.rollouts_tried, 'job')}{in_turn}")
    return f"Counted: {'; '.join(parts)}." if parts else "No loss is counted."


def _scaled(each: Scaled) -> str:
    return f"{job_name(each.job)}.{each.group} from {each.before:,} to {each.after:,}"


def evidence(found: Sizing) -> str:
    words = f"Tried in {plural(found.futures, 'simulated future')}"
    if found.losses_tried < found.losses_possible:
        words += f", and against {found.losses_tried:,} of the possible losses, the hardest first"
    elif found.losses_possible:
        words += ", and against every loss"
    if found.is_cheapest:
        return f"{words}."
    better = "a cheaper one" if found.price else "one of fewer nodes"
    return f"{words}. There were too many mixes to try them all, so there may be {better}."


def hardware(node: Node) -> str:
    parts = [plural(len(node.topology.cores), "core"), size(node.memory_mb)]
    parts += [plural(len(each.instances), each.type.replace("gpu", "GPU")) for each in node.devices]
    return ", ".join(parts)


def group_name(setback: Setback) -> str:
    return f"{job_name(setback.failure.job)}.{setback.failure.group}"


def setback_words(setback: Setback) -> str:
    subjects = " and ".join(setback.subjects)
    when = {
        "changes": "",
        "loss": f" after the loss of {subjects}",
        "rollout": f" in the next rollout of {subjects}",
    }[setback.kind]
    failure = setback.failure
    return f"{group_name(setback)} has {failure.unplaced:,} unplaced{when}: {failure.reason}"


def odds(addition: Addition) -> str:
    """How often one node fewer fails."""
    if not addition.futures:
        return "fails"
    if not addition.failing_futures:
        return "fails only rarely"
    return f"fails in {addition.failing_futures} of {plural(addition.futures, 'future')}"


def beyond_help_words(each: BeyondHelp) -> str:
    return f"{setback_words(each.setback)}. More would not help, as {each.why}."


def set_up_like(addition: Addition) -> str:
    """The model node, unless the shape's name says it."""
    like = addition.like
    name = "" if addition.shape == f"like {like.name}" else like.name
    node_class = addition.node.node_class and f"class {addition.node.node_class}"
    return ", ".join(filter(None, (name, node_class)))


def capacity_blocks(found: Sizing) -> Iterator[Block]:
    yield Paragraph(summary(found))
    yield Paragraph(demands(found))
    if found.additions:
        by = found.margins.by
        columns = ("add", "shape", "each", "pool", "datacenter", lost_unit(by), "set up as")
        yield Heading("Nodes to add")
        yield Table((*columns, "price", "binds"), [_row(each, by) for each in found.additions])
        yield Heading("Why not one fewer")
        yield Bullets(capped([_one_fewer(each) for each in found.additions], ROWS, str))
    for heading, decides in (("No number of nodes would help", True), ("Not counted", False)):
        if listed := [each for each in found.beyond_help if each.decides == decides]:
            yield Heading(heading)
            yield Bullets(capped([beyond_help_words(each) for each in listed], ROWS, str))
    yield Paragraph(Toned(evidence(found), "dim"))
    yield from warning_blocks("Warnings", found.warnings)


def own_set(addition: Addition, by: str) -> str:
    """The rack or the like that the new nodes join, unless that is their pool or datacenter."""
    return "" if lost_unit(by) in (NODE, "pool", "datacenter") else addition.within


def _row(each: Addition, by: str) -> Sequence[Cell]:
    return (
        Toned(f"{each.count:,}", "strong"),
        each.shape,
        hardware(each.node),
        each.pool,
        each.datacenter,
        own_set(each, by),
        set_up_like(each),
        money(each.price) if each.price else "",
        each.binds,
    )


def _one_fewer(each: Addition) -> str:
    where = ", ".join(dict.fromkeys(filter(None, (each.datacenter, each.within))))
    which = f"{each.count - 1:,} {each.shape} in {where}"
    return f"With {which}, it {odds(each)}. {setback_words(each.with_one_fewer)}."


def capacity_fields(found: Sizing) -> Json:
    add = [
        {
            "shape": each.shape,
            "pool": each.pool,
            "datacenter": each.datacenter,
            "count": each.count,
            "like": each.like.name,
            "within": each.within or None,
            "price": _number(each.price),
            "binds": each.binds,
            "with_one_fewer": _setback(each.with_one_fewer)
            | {"failing_futures": each.failing_futures, "futures": each.futures},
        }
        for each in found.additions
    ]
    scaled = [
        {"namespace": job.namespace, "job": job.id, "group": group, "from": before, "to": after}
        for job, group, before, after in found.scaled
    ]
    return {
        "verdict": found.verdict,
        "price": _number(found.price),
        "add": add,
        "cheapest": found.is_cheapest,
        "beyond_help": [
            _setback(each.setback) | {"why": each.why, "decides": each.decides}
            for each in found.beyond_help
        ],
        "scaled": scaled,
        "survive": found.margins.survive,
        "by": found.margins.by,
        "tried": {
            "futures": found.futures,
            "losses": found.losses_tried,
            "every_loss": found.losses_tried == found.losses_possible,
            "rollouts": found.rollouts_tried,
        },
        **notice_fields(found.notices),
    }


def _number(price: Decimal | None) -> float | None:
    return None if price is None else float(price)


def _setback(setback: Setback) -> Json:
    failure = setback.failure
    return {
        "namespace": failure.job.namespace,
        "job": failure.job.id,
        "group": failure.group,
        "unplaced": failure.unplaced,
        "reason": failure.reason,
        "during": setback.kind,
        "lost": setback.subjects if setback.kind == "loss" else [],
    }
