"""The words around the map: its title, its gauges, its legend and what is selected."""

from collections.abc import Sequence

from embedded_agent.model import cpuset
from embedded_agent.model.pinning import Problem
from embedded_agent.model.text import plural
from embedded_agent.model.topology import Core
from themes.glyphs import UNICODE
from themes.palette import heat_role, owner_role
from themes.roles import HEAT_STEPS
from widgets.core_map.occupancy import LETTERS, Occupancy, Owner, Status
from widgets.core_map.tiles import SIBLING, STATE_WORDS, STATUS_MARKS, Painter, speed
from widgets.gauges import Part, Stack
from widgets.lines import Piece, Span, fit, muted
from widgets.rows import joined

DOT = Span(" · ", "faint")
_STATUS_WORDS = {"passed": "changes hands"}
_REASONS = {
    "reserved": "reserved",
    "not-reservable": "not reservable",
    "outside-cpuset": "outside the cgroup's cpuset",
    "offline": "offline",
}


def title(occupancy: Occupancy, width: int) -> str:
    node, topology = occupancy.node, occupancy.topology
    sockets = len({core.socket for core in topology.cores if core.state != "offline"})
    usable, count = topology.usable.bit_count(), len(topology.cores)
    parts = [node.name]
    if node.scanned:
        parts.append("this host")
    if node.status != "ready":
        parts.append(node.status)
    elif not node.accepts_work:
        parts.append("draining" if node.drain else "ineligible")
    shape = plural(sockets, "socket") if sockets > 1 else ""
    if topology.pseudo:
        shape = "flat stand-in"
    cores = plural(count, "core") if usable == count else f"{usable} of {count} cores usable"
    terse = cores if usable == count else f"{usable}/{count} cores"
    forms = ((shape, cores), (shape, terse), ("flat" if topology.pseudo else "", terse))
    titles = [" · ".join(filter(None, (*parts, *form))) for form in forms]
    return next((each for each in titles if len(each) <= width), titles[-1])


def gauges(occupancy: Occupancy, width: int) -> list[Span]:
    """The MHz and memory that are booked, since most allocations hold no core of their own."""
    now, then = occupancy.now, occupancy.then
    mhz, memory = now.capacity_mhz, now.capacity_memory_mb
    booked_mhz, booked_mb = mhz - then.free_mhz, memory - then.free_memory_mb
    cpu_figure = f"{_short(booked_mhz / 1000)}/{_short(mhz / 1000)} GHz" if mhz else "no speed"
    memory_figure = f"{_short(booked_mb / 1024)}/{_short(memory / 1024)} GiB"
    if width < 60:
        cpu_figure = f"{booked_mhz / mhz:.0%}" if mhz else "?"
        memory_figure = f"{booked_mb / memory:.0%}" if memory else "?"
    line: list[Piece] = [
        muted("cpu "), _bar(mhz, now.free_mhz, then.free_mhz), f" {cpu_figure}  ",
        muted("mem "), _bar(memory, now.free_memory_mb, then.free_memory_mb), f" {memory_figure}",
    ]  # fmt: skip
    return fit(line, width)


def _short(amount: float) -> str:
    return f"{amount:.0f}" if amount >= 100 else f"{round(amount, 1):g}"


def _bar(capacity: int, free_now: int, free_then: int) -> Stack:
    kept = capacity - max(free_now, free_then)
    return Stack(
        [
            Part(kept, heat_role((capacity - free_then) / max(1, capacity))),
            Part(free_now - free_then, "gain", UNICODE.gained),
            Part(free_then - free_now, "loss", UNICODE.lost),
            Part(min(free_now, free_then), "faint", UNICODE.free),
        ]
    )


def legend(painter: Painter) -> list[list[Span]]:
    """What the marks of this layer mean. It has only those that are on the map."""
    occupancy, cores = painter.occupancy, painter.occupancy.topology.cores
    if painter.layer == "load":
        steps = (step / (HEAT_STEPS - 1) for step in range(HEAT_STEPS))
        scale = [Span(UNICODE.levels[int(share * 7)], heat_role(share)) for share in steps]
        return [[muted("load: idle "), *scale, muted(" busy")]]
    if painter.layer == "speed":
        kinds = {painter.face(core): core for core in cores if core.state != "offline"}
        return [
            [Span(face.words, face.role), muted(f" {core.mhz_source}" if core.mhz else " speed")]
            for face, core in kinds.items()
        ]
    if painter.layer == "cache":
        groups = sorted({core.l3 for core in cores if core.l3 is not None})
        marks = [Span(LETTERS[group % len(LETTERS)], owner_role(group)) for group in groups[:8]]
        return [[*marks, muted(f" {plural(len(groups), 'shared L3 cache')}")]]
    present = {occupancy.status(core.id) for core in cores}
    if painter.layer == "hardware":
        present.discard("free")
    return [
        [Span(glyph, role, bold=True), _meaning(status, occupancy)]
        for status, (glyph, role) in STATUS_MARKS.items()
        if status in present
    ]


def _meaning(status: Status, occupancy: Occupancy) -> Span:
    """A free core is of no use once other tasks have booked its MHz."""
    usage = occupancy.then
    if status == "free" and usage.on_offer is not usage:
        return Span(f" of no use: the node is {usage.node.status}", "warning")
    if status == "free" and usage.grantable_cores < usage.free_cores.bit_count():
        return Span(f" {usage.free_cores_in_words}", "warning")
    return muted(f" {_STATUS_WORDS.get(status, status)}")


def owner_keys(occupancy: Occupancy) -> list[list[Span]]:
    """Each allocation's letter and name. Those that the plan changes come first."""
    return [
        [Span(owner.letter, owner.role, bold=True), Span(f" {owner.name}")]
        for owner in sorted(occupancy.owners, key=lambda each: each.before == each.after)
    ]


def flowed(entries: Sequence[list[Span]], width: int, most_lines: int) -> list[list[Span]]:
    """Entries side by side on as few lines as will do, ending with how many were left out."""
    lines: list[list[Span]] = []
    room = 0
    for number, entry in enumerate(entries):
        needed = sum(len(span.text) for span in entry)
        rest = muted(f"  +{len(entries) - number} more")
        reserve = len(rest.text) if len(lines) == most_lines and entries[number + 1 :] else 0
        if lines and needed + 2 + reserve <= room:
            lines[-1] += [Span("  "), *entry]
            room -= needed + 2
        elif len(lines) < most_lines:
            lines.append(list(entry))
            room = width - needed
        else:
            return [*lines[:-1], [*lines[-1], rest]] if lines else []
    return lines


def conflicts(occupancy: Occupancy) -> list[Piece]:
    """Names an allocation that holds unusable cores. One that has vanished has no tile to mark."""
    for owner in occupancy.owners:
        if owner.after and (barred := occupancy.barred(owner)):
            text = f"{owner.name} holds {cpuset.named(barred)}, no longer usable"
            return [Span(f"{UNICODE.warning} {text}", "error")]
    return []


def core_line(
    occupancy: Occupancy, core: Core, load: float | None, *, with_siblings: bool = True
) -> list[Piece]:
    facts: list[list[Piece]] = [[Span(f"core {core.id}", bold=True), " ", *_use(occupancy, core)]]
    if with_siblings:
        facts.append(list(siblings(core)))
    if load is not None:
        facts.append([Span(f"{load:.0%} busy", heat_role(load))])
    return joined([*facts, *map(muted, core_facts(occupancy, core))], DOT)


def _use(occupancy: Occupancy, core: Core) -> list[Piece]:
    before, after = occupancy.before.get(core.id), occupancy.after.get(core.id)
    vacant = Span(
        _REASONS.get(core.state, "free"), "muted" if core.state == "usable" else "warning"
    )
    was, becomes = (Span(each.name, each.role) if each else vacant for each in (before, after))
    if after and core.state != "usable":
        return [becomes, Span(f" but {STATE_WORDS[core.state]}", "error")]
    return [was] if before is after else [was, muted(f" {UNICODE.arrow} "), becomes]


def siblings(core: Core) -> list[Span]:
    """In the look that they have on the map."""
    others = [str(each) for each in core.siblings if each != core.id]
    if not others:
        return [muted("no sibling" if core.siblings else "siblings unknown")]
    return [muted("siblings " if others[1:] else "sibling "), Span(",".join(others), SIBLING)]


def core_facts(occupancy: Occupancy, core: Core) -> list[str]:
    facts = ["NUMA unknown"]
    if occupancy.topology.is_placed(core):
        facts = [f"NUMA {core.numa_node}", f"socket {core.socket}"]
    if core.state != "offline":
        facts.append(f"{speed(core.mhz)} ({core.mhz_source})" if core.mhz else "speed unknown")
    if core.grade == "efficiency":
        facts.append("efficiency core")
    if core.isolated:
        facts.append("isolated")
    if core.l3 is not None:
        facts.append(f"L3 cache {core.l3}")
    return facts


def owner_line(occupancy: Occupancy, owner: Owner) -> list[Piece]:
    name = Span(f"{owner.letter} {owner.name}", owner.role, bold=True)
    return joined([[name, " ", cpuset_change(owner)], *owner_flags(occupancy, owner)], "  ")


def cpuset_change(owner: Owner) -> str:
    ends = cpuset.named_change(owner.before or owner.after, owner.cores)
    return f" {UNICODE.arrow} ".join(ends)


def owner_flags(occupancy: Occupancy, owner: Owner) -> list[Span]:
    flags = []
    if barred := occupancy.barred(owner):
        flags.append(Span(f"{UNICODE.warning} cannot keep {cpuset.named(barred)}", "error"))
    words = dict.fromkeys(_flag(each, owner, occupancy) for each in occupancy.problems_of(owner))
    return [*flags, *(Span(f"{UNICODE.warning} {each}", "warning") for each in words)]


def _flag(problem: Problem, owner: Owner, occupancy: Occupancy) -> str:
    match problem.kind:
        case "numa-split":
            numa_nodes = occupancy.topology.numa_nodes_of(problem.cores)
            return f"split over NUMA {', '.join(map(str, numa_nodes))}"
        case "shared-core":
            others = [each.name for each in problem.allocations if each.id not in owner.alloc_ids]
            return f"shares a physical core with {others[0] if others else 'its canary'}"
        case "far-gpu":
            return "away from its GPU"
        case "efficiency-cores":
            return "on efficiency cores"
