"""The changes that the command line asks for, and the draft that they make on a cluster."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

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
from embedded_agent.model.job import JobKey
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
    changed_since: str | None = None
    preserve_counts: bool = False
    preserve_resources: bool = False
    start_stopped: bool = False
    stop_deleted: bool = False

    def draft(self, cluster: Cluster, sources: Sequence[JobSource] = ()) -> Draft:
        """With every source run. `repository.drafting` leaves out those that need not be."""
        from_files = [read_run(source, cluster) for source in sources]
        return self.draft_of(cluster, self.runs(cluster, from_files))

    def runs(self, cluster: Cluster, from_files: Sequence[RunJob]) -> list[RunJob]:
        """Those of files and of --job, with the edits of --set."""
        runs = [*from_files, *(run_of(name, cluster) for name in dict.fromkeys(self.job_ids))]
        if not self.settings:
            return runs
        if not runs:
            raise NomadtuiError("--set needs a job to edit: name a job file, or pass --job")
        return apply_settings(runs, self.settings, cluster.state.rules)

    def draft_of(self, cluster: Cluster, runs: Sequence[RunJob]) -> Draft:
        """Changes that make room come first, and jobs last, in the order that they were named."""
        stops = map(StopJob, self.keys_to_stop(cluster))
        changes = (*stops, *self._node_changes(cluster.state), *runs)
        _refuse_contradictions(changes, cluster.state)
        return Draft(changes, self.promote)

    def keys_to_stop(self, cluster: Cluster) -> list[JobKey]:
        state, namespace = cluster.state, cluster.identity.namespace
        return [state.find_job(each, namespace).key for each in dict.fromkeys(self.stops)]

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
