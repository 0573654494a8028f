"""The parts of a plan as lines."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from embedded_agent.model import cpuset
from embedded_agent.model.plan import Action, Failure, GroupOutcome, Plan
from embedded_agent.model.text import size
from themes.glyphs import UNICODE
from widgets.filtering import passes
from widgets.gauges import Meter, Part, Stack
from widgets.lines import Line, Piece, Span, fit, muted, padded
from widgets.rows import Stretched, apart, width_of

MEASURED_ACTIONS = 200
ROOMY = 90  # cells
FIXED_CELLS = 17  # of an action's line: its glyph, the gaps, and "certain"
SHORTEST_REASON = 14
RUNNERS_UP = 5


def nodes_of(action: Action) -> str:
    ends = {node.id: node.name for node in (action.from_node, action.node) if node}
    return f" {UNICODE.arrow} ".join(ends.values())


def cores_of(action: Action, *, brief: bool = False) -> str:
    """Before and after, or if `brief`, only those that it ends up with."""
    held = (action.allocation,) if brief else (action.old, action.new)
    ends = [each.cores for each in held if each]
    if not any(ends):
        return ""
    return f" {UNICODE.arrow} ".join(cpuset.named_change(ends[0], ends[-1]))


def matches(action: Action, wanted: str) -> bool:
    fields = action.kind, action.allocation.name, nodes_of(action), action.reason
    return passes(" ".join(fields), wanted)


class _Columns(NamedTuple):
    """Widths, in cells."""

    name: int
    nodes: int
    cores: int
    reason: int
    brief: bool  # the cores that an allocation had before are left out


class ActionTable:
    """Lines the actions up in columns."""

    def __init__(self, actions: Sequence[Action]) -> None:
        sample = actions[:MEASURED_ACTIONS]
        self._actions = actions
        self._wave_digits = len(str(actions[-1].wave)) if actions else 1
        self._kind = max((len(each.kind) for each in sample), default=0)

        def widest(cell: Callable[[Action], str]) -> int:
            return max(map(cell_len, set(map(cell, sample))), default=0)

        self._name = widest(lambda each: each.allocation.name)
        self._nodes = widest(nodes_of)
        self._cores = widest(cores_of)
        self._brief_cores = widest(lambda each: cores_of(each, brief=True))
        self._reason = widest(lambda each: each.reason)

    def row(self, index: int) -> Line:
        """For a list that does not know its width yet."""
        return Stretched(lambda width: self.line(index, width))

    def line(self, index: int, width: int) -> Line:
        action = self._actions[index]
        wave = f"{_wave_label(width)}{action.wave:<{self._wave_digits}} "
        opens_wave = index == 0 or self._actions[index - 1].wave != action.wave
        name, nodes, cores, reason, brief = self._columns(width)
        held = cores_of(action, brief=brief)
        left: Line = [
            muted(wave if opens_wave else " " * len(wave)),
            Span(f"{getattr(UNICODE, action.kind)} {action.kind:<{self._kind}}  ", action.kind),
            padded(action.allocation.name, name, bold=True),
            "  ",
            padded(nodes_of(action), nodes),
            "  ",
            padded(held, cores, "secondary"),
            "  " if cores and reason else "",
            padded(action.reason, reason, "muted"),
        ]
        sure = Span(" certain", "success") if action.certain else muted("  likely")
        return apart(left, sure, width)

    def cuts_reasons(self, width: int) -> bool:
        return self._columns(width).reason < self._reason

    def _columns(self, width: int) -> _Columns:
        name, nodes = (min(need, max(8, width // 4)) for need in (self._name, self._nodes))
        wave = len(_wave_label(width)) + self._wave_digits
        room = width - wave - self._kind - name - nodes - FIXED_CELLS
        brief = self._cores + 2 + self._reason > room
        cores = min(self._brief_cores, max(12, width // 4)) if brief else self._cores
        cores = max(0, min(cores, room))
        reason = room - cores - 2 if cores else room
        if reason < min(self._reason, SHORTEST_REASON):
            reason = 0
        return _Columns(name, nodes, cores, reason, brief)


def _wave_label(width: int) -> str:
    return "wave " if width >= ROOMY else ""


def failure_line(failure: Failure) -> Line:
    lost = f" ({failure.lost:,} running now)" if failure.lost else ""
    group = f"{failure.job.id}.{failure.group}"
    when = " once promoted" if failure.once_promoted else ""
    return [
        Span(f"{UNICODE.bad} ", "error", True),
        Span(f"{failure.unplaced:,} of {group} unplaced{when}{lost}: ", "error", True),
        failure.reason,
    ]


def warning_line(warning: str) -> Line:
    return [Span(f"{UNICODE.warning} ", "warning"), Span(warning, "warning")]


def outcome_lines(outcome: Sequence[GroupOutcome]) -> Iterator[Line]:
    names = [f"{each.job.id}.{each.group}" for each in outcome]
    widest = min(28, max(map(width_of, names), default=0))
    cells = min(16, max((max(each.wanted, each.running) for each in outcome), default=0))
    for name, each in zip(names, outcome, strict=True):
        missing = max(0, each.wanted - each.running)
        parts = (
            Part(each.running - each.outdated, "success"),
            Part(each.outdated, "warning", UNICODE.off),
            Part(missing, "error", UNICODE.disabled),
        )
        line: list[Piece] = [padded(name, widest + 2), *fit(Stack(parts, countable=True), cells)]
        line.append(f"  {each.running:,} of {each.wanted:,} running")
        if each.before != each.running:
            line.append(muted(f" (now {each.before:,})"))
        if each.outdated:
            line.append(Span(f", {each.outdated:,} outdated", "warning"))
        if each.awaiting_promotion:
            line.append(Span(", awaiting promotion", "accent"))
        yield line


def problem_lines(plan: Plan) -> list[Line]:
    failures = sorted(plan.failures, key=lambda each: -each.lost)
    in_the_alarm = [each.text for each in plan.outages] if len(plan.outages) == 1 else []
    warnings = [each for each in plan.warnings if each not in in_the_alarm]
    return [*map(failure_line, failures), *map(warning_line, warnings)]


def action_details(action: Action) -> Iterator[Line]:
    """Everything about one action, with the parts of its node's score and the runners-up's."""
    held = action.allocation
    facts = {
        "wave": str(action.wave),
        "node": nodes_of(action),
        "pinned to": cores_of(action),
        "NUMA nodes": ", ".join(map(str, action.numa_nodes)),
        "holds": f"{held.cpu_mhz:,} MHz, {size(held.memory_mb)}, {size(held.disk_mb)} of disk",
        "ports": ", ".join(f"{port.label} {port.ip}:{port.number}" for port in held.ports),
        "devices": ", ".join(held.devices),
        "why": action.reason,
        "how sure": "certain" if action.certain else "likely: another run may choose otherwise",
    }
    for label, text in facts.items():
        if text:
            yield [muted(f"{label:<12}"), text]
    chosen = action.node.id if action.node else ""
    ranked = sorted(action.scores, key=lambda score: (score.node.id != chosen, -score.total))
    for score in ranked[: 1 + RUNNERS_UP]:
        won = score.node.id == chosen
        yield ""
        yield [
            padded(score.node.name, 28, "primary" if won else "foreground", bold=True),
            Span(f"{score.total:+.3f}", bold=True),
            muted("  chosen; the mean of" if won else "  the mean of"),
        ]
        for name, value in score.parts:
            amount = Span(f"{value:+.3f}  ", "loss" if value < 0 else "foreground")
            yield [padded(f"  {name}", 28, "muted"), amount, *fit(Meter(abs(value)), 20)]
