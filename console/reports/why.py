"""Why a job fits or not, for people and as JSON."""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat
from shlex import quote

from console.reports.changes import job_name
from console.reports.cluster import Json
from console.reports.document import (
    Block,
    Bullets,
    Cell,
    Heading,
    Paragraph,
    Table,
    Tone,
    Toned,
    capped,
)
from console.reports.notices import notice_fields
from console.reports.plan import ROWS, warning_blocks
from embedded_agent.analysis.suggestions.nearest_fit import Suggestion
from embedded_agent.analysis.why.explanation import Explanation, Miss, alike
from embedded_agent.model.draft import AddNode
from embedded_agent.model.plan import Action, Plan, Score, Verdict
from themes.glyphs import UNICODE

PLACEMENTS = 5
SPELT_OUT = 3  # how many times --add-node is repeated, at the most
FUNNEL_WIDTH = 24
TONES: dict[Verdict, Tone] = {"fits": "good", "may-not-fit": "doubtful", "does-not-fit": "bad"}
NO_SUGGESTION = "No single change was found that is sure to make it fit."


def names_of(misses: Sequence[Miss]) -> str:
    """The first is the one whose numbers are shown."""
    names = [each.node.name for each in misses]
    return ", ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1:,} alike"


def no_obstacle(misses: Sequence[Miss]) -> str:
    held = sum(each.holds for each in misses)
    return f"fits; {held:,} of the group will run there" if held else "fits"


def score_parts(score: Score) -> str:
    return ", ".join(f"{name} {value:+.3f}" for name, value in score.parts)


def why_blocks(
    plan: Plan, groups: Sequence[Explanation], suggestions: Sequence[Suggestion]
) -> Iterator[Block]:
    word = plan.verdict.replace("-", " ").upper()
    yield Paragraph(Toned(f"Plan: {word}. {plan.headline}", TONES[plan.verdict]))
    if suggestions:
        rows = [
            (Toned(each.words, "good"), " ".join(_flags(each, plan)), each.price)
            for each in suggestions
        ]
        yield from (Heading("It fits with"), Table(("change", "try it", "note"), rows))
    elif plan.failed_runs:
        yield Paragraph(NO_SUGGESTION)
    for group in sorted(groups, key=lambda each: not each.failure):
        yield from _group(group)
    yield from warning_blocks("Warnings", plan.warnings)


def _flags(suggestion: Suggestion, plan: Plan) -> list[str]:
    flags = []
    for remedy in suggestion.remedies:
        if remedy.settings:
            flags += [f"--set {quote(each)}" for each in remedy.settings]
        elif isinstance(remedy.change, AddNode) and remedy.change.count <= SPELT_OUT:
            like = plan.state.nodes[remedy.change.like_id].name
            flags += repeat(f"--add-node {quote(like)}", remedy.change.count)
        else:
            return []
    return flags


def _group(group: Explanation) -> Iterator[Block]:
    name, failure = f"{job_name(group.job)}.{group.group}", group.failure
    yield Heading(f"{name}: {failure.unplaced:,} unplaced" if failure else f"{name}: it fits")
    notes: list[Cell] = [Toned(failure.reason, "bad")] if failure else []
    if group.scarcity:
        notes.append(group.scarcity.text)
    notes += [Toned(each, "doubtful") for each in group.hints]
    if notes:
        yield Bullets(notes)
    everyone = group.funnel[0].left or 1
    steps = [
        (f"{left:,}", UNICODE.cell * math.ceil(FUNNEL_WIDTH * left / everyone), label)
        for label, left in group.funnel
    ]
    yield Table(("nodes", "left", "with"), steps)
    rows = [row for misses in alike(group.misses) for row in _rows(misses)]
    yield Table(("node", "obstacles"), capped(rows, ROWS, lambda more: ("", f"{more} in JSON")))
    if group.placements:
        shown = group.placements[:PLACEMENTS]
        yield Heading(f"Why here, of the nodes that were compared for {name}")
        scores = [row for action in shown for row in _scores(action)]
        yield Table(("allocation", "node", "score", "the mean of"), scores)
        if rest := len(group.placements) - len(shown):
            yield Paragraph(Toned(f"Not shown: {rest:,} more. JSON lists them all.", "dim"))


def _rows(misses: list[Miss]) -> Iterator[Sequence[Cell]]:
    if not misses[0].obstacles:
        yield names_of(misses), Toned(f"{UNICODE.good} {no_obstacle(misses)}", "good")
    for position, obstacle in enumerate(misses[0].obstacles):
        yield "" if position else names_of(misses), f"{UNICODE.bad} {obstacle}"


def _scores(action: Action) -> Iterator[Sequence[Cell]]:
    for rank, score in enumerate(action.scores):
        node = score.node.name if rank else Toned(f"{score.node.name} (chosen)", "good")
        yield (
            "" if rank else action.allocation.name,
            node,
            f"{score.total:+.3f}",
            score_parts(score),
        )


def why_fields(
    plan: Plan, groups: Sequence[Explanation], suggestions: Sequence[Suggestion]
) -> Json:
    def of(group: Explanation) -> Json:
        # Each makes the whole plan fit, so every group that is short has the same ones.
        own = suggestions if group.failure else ()
        return {
            "namespace": group.job.namespace,
            "job": group.job.id,
            "group": group.group,
            "unplaced": group.failure.unplaced if group.failure else 0,
            "reason": group.failure and group.failure.reason,
            "scarcity": group.scarcity and group.scarcity._asdict(),
            "hints": group.hints,
            "funnel": [{"step": label, "nodes": left} for label, left in group.funnel],
            "nodes": [
                {
                    "node": each.node.name,
                    "node_id": each.node.id,
                    "allocations": each.holds,
                    "obstacles": list(map(str, each.obstacles)),
                }
                for each in group.misses
            ],
            "placements": [_placement(each) for each in group.placements],
            "suggestions": [{"set": e.settings, **_suggestion(e)} for e in own if e.settings],
            "alternatives": [_alternative(each, plan) for each in own if not each.settings],
        }

    return {"verdict": plan.verdict, "groups": list(map(of, groups)), **notice_fields(plan.notices)}


def _placement(action: Action) -> Json:
    scores = [
        {"node": each.node.name, "score": each.total, "parts": dict(each.parts)}
        for each in action.scores
    ]
    return {"name": action.allocation.name, "node": scores[0]["node"], "scores": scores}


def _suggestion(suggestion: Suggestion) -> Json:
    kinds = [each.kind for each in suggestion.remedies]
    return {"summary": suggestion.words, "kinds": kinds, "evicts": suggestion.evicted}


def _alternative(suggestion: Suggestion, plan: Plan) -> Json:
    added = [each for each in suggestion.changes if isinstance(each, AddNode)]
    nodes = [{"like": plan.state.nodes[each.like_id].name, "count": each.count} for each in added]
    return _suggestion(suggestion) | {"add_nodes": nodes}
