"""A proposed rebalance, for people and as JSON."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from console.reports.changes import allocation_name, job_name
from console.reports.cluster import Json
from console.reports.document import Block, Cell, Heading, Paragraph, Table, Toned, capped
from console.reports.notices import notice_fields
from console.reports.plan_parts import ROWS, warning_blocks
from embedded_agent.analysis.node_sets import by_name
from embedded_agent.analysis.rebalance.movable import WORDS, work_of
from embedded_agent.analysis.rebalance.moves import Move, worth_trying
from embedded_agent.analysis.rebalance.ordering import Purpose
from embedded_agent.analysis.rebalance.proposal import Left, RebalanceProposal
from embedded_agent.analysis.rebalance.terms import Include, Terms
from embedded_agent.model.node import Node
from embedded_agent.model.notice import texts
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE

PURPOSES: dict[Purpose, str] = {
    "constraint": "its node no longer suits it",
    "spread": "restores its spread",
    "load": "levels the load",
    "empty": "empties its node",
    "room": "makes room",
    "way": "makes way for another",
    "detour": "steps aside, and moves again later",
}
_BAR, _PROFILE = 20, 60  # cells
_NODES_SHOWN = 24


class Load(NamedTuple):
    """A node's booked share of cpu or of memory, whichever is larger."""

    node: Node
    before: float
    after: float


def loads(proposal: RebalanceProposal) -> list[Load]:
    before, after = proposal.before, proposal.after
    sources = {each.from_node.id for each in proposal.moves}
    nodes = [node for node in before.nodes.values() if node.accepts_work or node.id in sources]
    return [
        Load(node, before.usage(node.id).fullness, after.usage(node.id).fullness)
        for node in sorted(nodes, key=by_name)
    ]


def sides(found: Sequence[Load]) -> dict[str, list[float]]:
    return {"before": [each.before for each in found], "after": [each.after for each in found]}


def profile(shares: Sequence[float], most: int) -> list[float]:
    """The shares from the fullest to the emptiest, thinned out to at most `most`."""
    ranked = sorted(shares, reverse=True)
    if len(ranked) <= most:
        return ranked
    return [ranked[at * (len(ranked) - 1) // (most - 1)] for at in range(most)]


def span_words(shares: Sequence[float]) -> str:
    return f"{100 * min(shares, default=0):.0f}–{max(shares, default=0):.0%}"


def summary(proposal: RebalanceProposal) -> Toned:
    goal, moves = proposal.terms.goal, plural(len(proposal.moves), "move")
    purposes = {each.purpose for each in proposal.moves}
    if purposes == {"constraint"} and not (proposal.falls_short or proposal.emptied):
        return Toned(f"{moves} would take work off nodes that no longer suit it.", "strong")
    if goal == "room":
        return _room_summary(proposal)
    if proposal.limit and not proposal.moves:
        return Toned("No move is proposed.", "good")
    if not proposal.moves:
        missing = "No node can be emptied" if goal == "pack" else "No move would level the load"
        return Toned(f"{missing}, so there is nothing to do.", "good")
    if goal == "pack":
        text = f"{moves} would empty {plural(len(proposal.emptied), 'node')}"
        if filled := _idle_nodes_filled(proposal):
            text += f", and put {plural(filled, 'idle one')} to use"
        return Toned(f"{text}.", "strong")
    before, after = map(span_words, sides(loads(proposal)).values())
    if before != after and "load" in purposes:
        return Toned(f"{moves} would bring the nodes' loads from {before} to {after}.", "strong")
    return Toned(f"{moves} would share the work out more evenly.", "strong")


def _idle_nodes_filled(proposal: RebalanceProposal) -> int:
    before, after = ({a.node_id for a in work_of(s)} for s in (proposal.before, proposal.after))
    return len(after - before)


def _room_summary(proposal: RebalanceProposal) -> Toned:
    plan, moves = proposal.wanted_plan, plural(len(proposal.moves), "move")
    names = ", ".join(capped([job_name(run.job.key) for run in proposal.wanted.jobs], 3, str))
    if not names:
        return Toned("There is no job to make room for.", "plain")
    if plan and proposal.falls_short:
        if not proposal.moves:
            return Toned(f"No moves were found that make room for {names}. {plan.headline}.", "bad")
        verb = "may" if plan.verdict == "may-not-fit" else "would"
        return Toned(f"Even after {moves}, {names} {verb} not fit. {plan.headline}.", "bad")
    if proposal.moves:
        return Toned(f"{moves} would make room for {names}.", "strong")
    return Toned(f"There is room for {names} already, so there is nothing to do.", "good")


def _losses(terms: Terms) -> str:
    noun = terms.by.rpartition(".")[2]
    return f"any {noun}" if terms.survive == 1 else f"any {plural(terms.survive, noun)}"


def remarks(proposal: RebalanceProposal) -> Iterator[Toned]:
    """How far it can be relied on, and why it goes no further."""
    terms, plan = proposal.terms, proposal.wanted_plan
    if plan:
        for each in plan.failures[:3]:
            yield Toned(f"{job_name(each.job)}.{each.group}: {each.reason}", "bad")
    if proposal.moves and any(run.source for run in proposal.wanted.jobs):
        yield Toned("The moves only make the room. Apply the job soon after them.", "plain")
    if proposal.limit == "survive":
        yield Toned(
            f"It goes no further, so that the loss of {_losses(terms)} is survived.", "plain"
        )
    elif proposal.limit == "max-moves":
        yield Toned("It goes no further, since the moves allowed have run out.", "plain")
    if found := proposal.losses:
        which = f"all {found.possible:,}"
        if found.tried < found.possible:
            which = f"the hardest {found.tried:,} of {found.possible:,}"
        rest = " without the empty nodes" if terms.goal == "pack" else ""
        yield Toned(f"Losing {_losses(terms)} was simulated{rest}: {which} cases.", "dim")
    if proposal.moves and not terms.steer and not all(each.certain for each in proposal.moves):
        likely = len(worth_trying(proposal.moves))
        if likely == len(proposal.moves):
            yield Toned("Without steering Nomad picks each node, so these are only likely.", "dim")
        else:
            share = f"only {likely:,}" if likely else "none"
            text = (
                f"Without steering Nomad picks each node, and {share} of these would do any good."
            )
            yield Toned(text, "doubtful")


def odds(move: Move) -> Toned:
    if move.certain:
        return Toned("certain", "good")
    return Toned("likely", "plain") if move.likely else Toned("if steered", "doubtful")


def move_words(move: Move) -> str:
    return f"{allocation_name(move.allocation)}: {PURPOSES[move.purpose]}"


def left_words(left: Left) -> str:
    why = ", and ".join(WORDS[each] for each in left.reasons)
    return f"its node no longer suits it, but {why}" if left.misplaced else why


def left_flags(left: Left) -> str:
    """What would let it move."""
    if not set(left.reasons) <= set(get_args(Include)):
        return ""
    return " ".join(f"--include {each}" for each in left.reasons)


def rebalance_blocks(proposal: RebalanceProposal) -> Iterator[Block]:
    yield Paragraph(summary(proposal))
    yield from map(Paragraph, remarks(proposal))
    if proposal.moves and not proposal.terms.steer and not all(m.certain for m in proposal.moves):
        yield Paragraph("--steer closes the other nodes briefly, so that each lands as shown.")
    if proposal.moves:
        yield from _picture(proposal)
        rows = [_move_row(number, each) for number, each in enumerate(proposal.moves, 1)]
        yield Heading("Moves, in order")
        shown = capped(rows, ROWS, lambda more: ("", more, "", "", "", ""))
        yield Table(("", "allocation", "from", "to", "target", "why"), shown)
    if proposal.emptied:
        yield Heading("Emptied")
        yield Paragraph(", ".join(capped([node.name for node in proposal.emptied], ROWS, str)))
    if proposal.left:
        yield Heading("Left where they are")
        shown = capped(list(map(_left_row, proposal.left)), ROWS, lambda more: (more, "", ""))
        yield Table(("group", "allocations", "why"), shown)
    yield from warning_blocks("Warnings", texts(proposal.notices))


def _picture(proposal: RebalanceProposal) -> Iterator[Block]:
    found = loads(proposal)
    yield Heading("Load: the booked share of cpu or memory, whichever is larger")
    if len(found) > _NODES_SHOWN:
        rows = [
            (name, _skyline(shares), span_words(shares)) for name, shares in sides(found).items()
        ]
        yield Table(("", f"{len(found):,} nodes, the fullest first", ""), rows)
        changed = [each for each in found if each.before != each.after]
        found = sorted(changed, key=lambda each: -abs(each.after - each.before))
    shown = [(each.node.name, _bar(each.before), _bar(each.after, each.before)) for each in found]
    yield Table(("node", "before", "after"), capped(shown, _NODES_SHOWN, lambda n: (n, "", "")))


def _skyline(shares: Sequence[float]) -> str:
    levels = UNICODE.free + UNICODE.levels
    return "".join(levels[_cells(each, len(levels) - 1)] for each in profile(shares, _PROFILE))


def _bar(share: float, was: float | None = None) -> str:
    filled = _cells(share, _BAR)
    kept = filled if was is None else min(filled, _cells(was, _BAR))
    bar = UNICODE.bar_full * kept + UNICODE.bar_gained * (filled - kept)
    return f"{bar.ljust(_BAR, UNICODE.free)} {share:4.0%}"


def _cells(share: float, width: int) -> int:
    """How many cells of a bar to fill. Any share above zero fills at least one."""
    return max(1, round(min(1, share) * width)) if share > 0 else 0


def _move_row(number: int, move: Move) -> Sequence[Cell]:
    names = allocation_name(move.allocation), move.from_node.name, move.node.name
    return Toned(str(number), "dim"), *names, odds(move), PURPOSES[move.purpose]


def _left_row(left: Left) -> Sequence[Cell]:
    flags = left_flags(left)
    why = f"{left_words(left)} ({flags})" if flags else left_words(left)
    name = f"{job_name(left.job)}.{left.group}"
    return name, f"{left.allocations:,}", Toned(why, "doubtful" if left.misplaced else "plain")


def rebalance_fields(proposal: RebalanceProposal) -> Json:
    terms, plan = proposal.terms, proposal.wanted_plan
    return {
        "goal": terms.goal,
        "steer": terms.steer,
        "moves": list(map(_move_fields, proposal.moves)),
        "emptied": [node.name for node in proposal.emptied],
        "emptied_ids": [node.id for node in proposal.emptied],
        "verdict": plan.verdict if plan else None,
        "limit": proposal.limit or None,
        "survive": {
            "count": terms.survive,
            "by": terms.by,
            "losses": proposal.losses._asdict() if proposal.losses else None,
        },
        "loads": [
            {"node": node.name, "node_id": node.id, "before": round(was, 4), "after": round(now, 4)}
            for node, was, now in loads(proposal)
        ],
        "left": list(map(_left_fields, proposal.left)),
        **notice_fields(proposal.notices),
    }


def _move_fields(move: Move) -> Json:
    allocation = move.allocation
    return {
        "namespace": allocation.job.namespace,
        "job": allocation.job.id,
        "group": allocation.group,
        "name": allocation.name,
        "from_node": move.from_node.name,
        "from_node_id": move.from_node.id,
        "node": move.node.name,
        "node_id": move.node.id,
        "certain": move.certain,
        "likely": move.likely,
        "purpose": move.purpose,
    }


def _left_fields(left: Left) -> Json:
    return {
        "namespace": left.job.namespace,
        "job": left.job.id,
        "group": left.group,
        "allocations": left.allocations,
        "misplaced": left.misplaced,
        "reasons": left.reasons,
        "text": left_words(left),
    }
