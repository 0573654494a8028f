"""The changes that the command line asks for, and the draft that they make on a cluster."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from console.clusters.conflicts import repairs
from console.clusters.jobs import read_run, run_of
from console.clusters.protocol import Cluster
from console.reports.changes import describe
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.model.draft import (
    AddNode,
    CancelDrain,
    Change,
    Draft,
    DrainNode,
    JobSource,
    LoseNode,
    RunJob,
    StopJob,
    subject,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Drain
from embedded_agent.model.state import ClusterState


class DraftRequest(Struct, frozen=True):
    job_ids: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    stops: tuple[str, ...] = ()
    drains: tuple[str, ...] = ()
    deadline: float = Drain().deadline_s
    ignore_system: bool = False
    undrains: tuple[str, ...] = ()
    losses: tuple[str, ...] = ()
    additions: tuple[str, ...] = ()
    promote: bool = False

    def draft(self, cluster: Cluster, sources: Sequence[JobSource] = ()) -> Draft:
        """Changes that make room come first, and jobs last, in the order that they were named."""
        state, namespace = cluster.state, cluster.identity.namespace
        stops = [StopJob(state.find_job(each, namespace).key) for each in dict.fromkeys(self.stops)]
        changes = (*stops, *self._node_changes(state), *self._runs(cluster, sources))
        _refuse_contradictions(changes, state)
        return Draft(changes, self.promote)

    def draft_to_plan(self, cluster: Cluster, sources: Sequence[JobSource]) -> Draft:
        """With the repair of any conflict, and never empty."""
        draft = self.draft(cluster, sources)
        for repair in repairs(cluster.state):
            draft = draft.stage(repair)
        if not (draft.changes or draft.promote):
            raise NomadtuiError(
                "there is no change: name a job file, or pass --job, --stop or --drain"
            )
        return draft

    def _node_changes(self, state: ClusterState) -> Iterator[Change]:
        def counted(names: Sequence[str]) -> Counter[str]:
            return Counter(state.find_node(name).id for name in names)

        drain = Drain(self.deadline, self.ignore_system)
        if drain != Drain() and not self.drains:
            raise NomadtuiError("--deadline and --ignore-system need a node to --drain")
        yield from (AddNode(like, count) for like, count in counted(self.additions).items())
        yield from (CancelDrain(node_id) for node_id in counted(self.undrains))
        yield from (LoseNode(node_id) for node_id in counted(self.losses))
        yield from (DrainNode(node_id, drain) for node_id in counted(self.drains))

    def _runs(self, cluster: Cluster, sources: Sequence[JobSource]) -> list[RunJob]:
        runs = [read_run(source, cluster) for source in sources]
        runs += [run_of(name, cluster) for name in dict.fromkeys(self.job_ids)]
        if not self.settings:
            return runs
        if not runs:
            raise NomadtuiError("--set needs a job to edit: name a job file, or pass --job")

        return apply_settings(runs, self.settings, cluster.state.rules)


def _refuse_contradictions(changes: Sequence[Change], state: ClusterState) -> None:
    seen: dict[object, Change] = {}
    for change in changes:
        earlier = seen.setdefault(subject(change), change)
        if earlier is not change:
            both = " and ".join(_named(each, state) for each in (earlier, change))
            raise NomadtuiError(f"{both} concern the same {subject(change)[0]}; keep one of them")


def _named(change: Change, state: ClusterState) -> str:
    source = change.source if isinstance(change, RunJob) else None
    return f'"{describe(change, state)}"' + (f" ({source.path})" if source else "")
