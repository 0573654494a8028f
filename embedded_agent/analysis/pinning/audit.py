"""Every badly pinned task of a cluster, with its remedies."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from embedded_agent.analysis.pinning.proving import Prover
from embedded_agent.analysis.pinning.remedies import Remedies, Remedy
from embedded_agent.analysis.trials import Progress, unreported
from embedded_agent.model.draft import RunJob
from embedded_agent.model.hardware import hardware_of, ignored_record
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice
from embedded_agent.model.pinning import Kind, Problem, problems_on
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from embedded_agent.scheduler.simulation import ShouldStop


class Finding(NamedTuple):
    problem: Problem
    remedies: list[Remedy]


def problems(state: ClusterState, nodes: Iterable[Node]) -> list[Problem]:
    """The pinning problems on the nodes that are not down, by kind and then by node."""
    state.require_nodes()
    up = sorted((node for node in nodes if node.status != "down"), key=lambda node: node.name)
    found = [each for node in up for each in problems_on(node, state.allocations_on(node.id))]
    return sorted(found, key=lambda each: get_args(Kind).index(each.kind))


def findings(
    state: ClusterState,
    found: Sequence[Problem],
    staged: Iterable[RunJob] = (),
    progress: Progress = unreported,
    should_stop: ShouldStop | None = None,
) -> Iterator[Finding]:
    """Yield each problem as soon as its remedies are proved. They build on `staged` jobs."""
    on_their_nodes = (a for each in found for a in state.allocations_on(each.node.id) if a.cores)
    state.require_specs(each.job for each in on_their_nodes if each.live)
    remedies = Remedies(Prover(state, should_stop), {run.job.key: run for run in staged})
    for done, problem in enumerate(found):
        progress("proving remedies", done, len(found))
        yield Finding(problem, remedies.of(problem))


def blind_spots(state: ClusterState, nodes: Iterable[Node]) -> list[Notice]:
    """What an audit of these nodes cannot see, so that no finding is taken for an all-clear."""
    nodes = [node for node in nodes if node.status != "down"]
    notices = list(filter(None, map(ignored_record, nodes)))
    pinned = [n for n in nodes if any(a.cores and a.live for a in state.allocations_on(n.id))]
    unknown = [n for n in pinned if not hardware_of(n).topology.knows_siblings]
    if unknown:
        flat = sum(bool(hardware_of(node).topology.pseudo) for node in unknown)
        text = f"Shared cores cannot be seen on {plural(len(unknown), 'node')} with pinned tasks"
        if flat:
            text += f", nor NUMA splits on {flat:,}"
        cure = "`nomadtui fingerprint --publish` on a node makes its hardware known."
        notices.append(Notice("hardware-unknown", f"{text}. {cure}"))
    return notices
