"""Nodes' cores, one core, and the tasks that are badly pinned."""

from collections import Counter
from collections.abc import Iterator, Sequence

from console.reports.changes import allocation_name
from console.reports.cluster import Json
from console.reports.document import Block, Bullets, Cell, Heading, Table, Toned
from embedded_agent.analysis.pinning.audit import Finding
from embedded_agent.analysis.pinning.readings import CoreReading
from embedded_agent.analysis.pinning.remedies import Remedy
from embedded_agent.model import cpuset
from embedded_agent.model.hardware import hardware_of
from embedded_agent.model.node import Node
from embedded_agent.model.pinning import Problem, problems_on
from embedded_agent.model.text import plural
from embedded_agent.model.usage import Usage
from themes.glyphs import UNICODE

UNKNOWN = Toned("unknown", "dim")
NO_REMEDY = "No move, core count or reservable_cores setting was found to mend it."
_SOURCES = {"cluster": "", "published": "published", "this-host": "this host"}


def node_fields(usage: Usage, readings: Sequence[CoreReading]) -> Json:
    return {
        "node": usage.node.name,
        "node_id": usage.node.id,
        "hardware": hardware_of(usage.node).source,
        "free_cores": usage.on_offer.free_cores.bit_count(),
        "grantable_cores": usage.on_offer.grantable_cores,
        "cores": list(map(_core_fields, readings)),
    }


def _core_fields(core: CoreReading) -> Json:
    owner = core.owner
    return {
        "id": core.id,
        "numa_node": core.numa_node,
        "siblings": core.siblings,
        "owner": owner.name if owner else None,
        "namespace": owner.job.namespace if owner else None,
        "allocation_id": owner.id if owner else None,
        "state": core.state,
        "socket": core.socket,
        "mhz": core.mhz,
        "grade": core.grade,
        "l3": core.l3,
        "isolated": core.isolated,
    }


def fleet_table(usages: Sequence[Usage]) -> Table:
    columns = "node", "cores", "NUMA nodes", "pinned", "free", "MHz for", "hardware", "problems"
    return Table(columns, list(map(_node_row, usages)))


def _node_row(usage: Usage) -> Sequence[Cell]:
    node, offered = usage.node, usage.on_offer
    free, grantable = offered.free_cores.bit_count(), offered.grantable_cores
    topology, source, _ = hardware_of(node)
    kinds = dict.fromkeys(each.kind for each in problems_on(node, usage.allocations))
    return (
        node.name,
        str(topology.online.bit_count()),
        UNKNOWN if topology.pseudo else str(len(topology.numa_cores)),
        str((node.topology.usable & ~usage.free_cores).bit_count()),
        str(free),
        Toned(str(grantable), "doubtful" if grantable < free else "plain"),
        _SOURCES[source],
        Toned(", ".join(kinds), "doubtful"),
    )


def core_blocks(node: Node, core: CoreReading, all_cores: Sequence[CoreReading]) -> Iterator[Block]:
    owner = core.owner
    facts: list[tuple[str, Cell]] = [
        (
            "owner",
            f"{allocation_name(owner)} ({owner.id[:8]}), with {cpuset.named(owner.cores)}"
            if owner
            else "nobody",
        ),
        ("siblings", _siblings(core, all_cores)),
        ("NUMA node", _known(core.numa_node)),
        ("socket", _known(core.socket)),
        ("L3 cache", _known(core.l3)),
        ("speed", f"{core.mhz:,} MHz" if core.mhz else UNKNOWN),
        ("grade", _known(core.grade)),
        ("state", _state(core)),
    ]
    yield Table((f"core {core.id}", f"of {node.name}"), facts)


def _known(value: object) -> Cell:
    return UNKNOWN if value is None else str(value)


def _siblings(core: CoreReading, all_cores: Sequence[CoreReading]) -> Cell:
    if core.siblings is None:
        return UNKNOWN
    others = [each for each in all_cores if each.id in core.siblings and each.id != core.id]
    named = [
        f"core {each.id} ({allocation_name(each.owner) if each.owner else _state(each)})"
        for each in others
    ]
    return ", ".join(named) or "none: its physical core has one thread"


def _state(core: CoreReading) -> str:
    state: str = core.state
    if state == "usable":
        state = "held" if core.owner else "free"
    return f"{state}, isolated" if core.isolated else state


def problem_words(problem: Problem) -> str:
    return f"{' and '.join(map(allocation_name, problem.allocations))} {problem.what}"


def cost_words(remedy: Remedy) -> str:
    return f"restarts {plural(remedy.restarts, 'allocation')}"


def remedy_words(remedy: Remedy) -> str:
    """The command comes last, so that it can be copied."""
    doubt = f"; not certain, as {remedy.doubt}" if remedy.doubt else ""
    return f"{remedy.words} ({cost_words(remedy)}{doubt}): {remedy.how}"


def audit_summary(problems: Sequence[Problem], nodes: int) -> Toned:
    if not problems:
        return Toned(f"No badly pinned task was found on {plural(nodes, 'node')}.", "good")
    kinds = Counter(each.kind for each in problems)
    where = plural(len({each.node.id for each in problems}), "node")
    tally = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    return Toned(f"{plural(len(problems), 'problem')} on {where}: {tally}.", "doubtful")


def finding_blocks(findings: Sequence[Finding]) -> Iterator[Block]:
    for problem, remedies in findings:
        yield Heading(f"{problem.kind} on {problem.node.name}: {problem_words(problem)}")
        items = [Toned(remedy_words(each), "plain" if each.certain else "dim") for each in remedies]
        yield Bullets(items, UNICODE.arrow) if items else Bullets([Toned(NO_REMEDY, "dim")])


def further_problems(problems: Sequence[Problem]) -> Iterator[Block]:
    if problems:
        more = plural(len(problems), "more problem")
        yield Heading(f"{more}: `cores NODE --problems` or --format json gives their remedies")
        rows = [(each.kind, each.node.name, problem_words(each)) for each in problems]
        yield Table(("kind", "node", "problem"), rows)


def finding_fields(finding: Finding) -> Json:
    problem, remedies = finding
    return {
        "kind": problem.kind,
        "node": problem.node.name,
        "node_id": problem.node.id,
        "allocations": [each.name for each in problem.allocations],
        "allocation_ids": [each.id for each in problem.allocations],
        "cores": cpuset.ids(problem.cores),
        "text": problem_words(problem),
        "remedies": list(map(remedy_words, remedies)),
        "remedy_details": [
            {
                "kind": each.kind,
                "text": each.words,
                "how": each.how,
                "restarts": each.restarts,
                "certain": each.certain,
            }
            for each in remedies
        ],
    }
