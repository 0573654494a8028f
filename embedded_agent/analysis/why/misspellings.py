"""Names in a job that no node has, and that are close to names which nodes do have."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches

from msgspec import structs

from embedded_agent.analysis.why.obstacles import quoted
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.model.node import Node
from embedded_agent.model.resources import Constraint
from embedded_agent.model.rules import Rules
from embedded_agent.model.volumes import Volumes
from embedded_agent.scheduler.placement.constraints import ALIASES, NODE_FIELDS, target
from embedded_agent.scheduler.placement.feasibility import Feasibility, constraints_of

_FAMILIES = ("attr.", "meta.", "node.")
_CLOSE_ATTRIBUTE = 0.75  # attributes share long prefixes, so many are somewhat alike


def misspellings(job: Job, group: TaskGroup, nodes: Collection[Node]) -> list[str]:
    found = [
        f"No node is in the datacenter {quoted(name)}{_hint(name, {n.datacenter for n in nodes})}"
        for name in unknown_datacenters(job, nodes)
    ]
    rules = (*constraints_of(job, group), *job.affinities, *group.affinities)
    attributes = [each.left for each in rules] + [s.attribute for s in job.spreads + group.spreads]
    for each in dict.fromkeys(attributes):
        found += _attribute(each, nodes)
    for constraint in constraints_of(job, group):
        found += _value(constraint, nodes)
    for name in dict.fromkeys(task.driver for task in group.tasks):
        if not any(name in node.drivers or node.simulated for node in nodes):
            found += _named("driver", name, {each for node in nodes for each in node.drivers})
    for volume in group.volumes.values():
        if volume.type != "csi" and not volume.per_alloc:
            known = {each for node in nodes for each in node.host_volumes}
            found += _named("host volume", volume.source, known)
    return list(dict.fromkeys(found)) if nodes else []


def unknown_datacenters(job: Job, nodes: Collection[Node]) -> list[str]:
    def is_known(name: str) -> bool:
        only = Feasibility(
            structs.replace(job, datacenters=(name,)), TaskGroup(""), Rules(), Volumes()
        )
        return any(map(only.scope[0].passes, nodes))

    return [name for name in job.datacenters if not is_known(name)]


def nearest(word: str, known: Collection[str], cutoff: float = 0.6) -> list[str]:
    """Whatever their case."""
    folded = {name.casefold(): name for name in sorted(known)}
    return [folded[each] for each in get_close_matches(word.casefold(), folded, 3, cutoff)]


def _hint(word: str, known: Collection[str]) -> str:
    if close := nearest(word, known):
        return f"; did you mean {' or '.join(map(quoted, close))}?"
    names = [quoted(each) for each in sorted(known)[:5]]
    if len(known) > len(names):
        names.append("…")
    return f"; there is {', '.join(names)}."


def _named(noun: str, name: str, known: Collection[str]) -> Iterator[str]:
    if name not in known and nearest(name, known):
        yield f"No node has the {noun} {quoted(name)}{_hint(name, known)}"


def _attribute(text: str, nodes: Collection[Node]) -> Iterator[str]:
    if text.startswith(_FAMILIES):
        yield f'{quoted(text)} is only text here; did you mean "${{{text}}}"?'
    if not text.startswith("${") or any(each is not None for each in map(target(text), nodes)):
        return
    # Without its family, so that one in the wrong family is found too.
    known = {name[len("${node.") : -1]: name for name in NODE_FIELDS}
    known |= {key: f"${{attr.{key}}}" for key in set[str]().union(*(n.attributes for n in nodes))}
    known |= {key: f"${{meta.{key}}}" for key in set[str]().union(*(n.meta for n in nodes))}
    whole = text[2:].removesuffix("}")
    for key in (whole.partition(".")[2], whole):
        if close := nearest(key, known, _CLOSE_ATTRIBUTE):
            yield f"No node has {text}; did you mean {known[close[0]]}?"
            return


def _value(constraint: Constraint, nodes: Collection[Node]) -> Iterator[str]:
    left, right = constraint.left, constraint.right
    is_plain = left.startswith("${") and not right.startswith("${")
    if is_plain and ALIASES.get(constraint.operator, constraint.operator) == "=":
        known = {value for value in map(target(left), nodes) if value}
        if known and right not in known:
            yield f"On no node is {left} {quoted(right)}{_hint(right, known)}"
