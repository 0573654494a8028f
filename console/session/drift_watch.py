"""Keeps `Workspace.drift` true, as the open repository's files and the cluster's jobs change."""

import os
from collections.abc import Iterator
from pathlib import Path

from console.clusters.jobs import with_preserved
from console.clusters.protocol import Cluster
from console.proposing.repository.changed import inputs_of
from console.proposing.repository.comparing import compare
from console.proposing.repository.gathering import Repository
from console.proposing.repository.reading import Reading, read_all
from console.session.drafting.sources import Stamp, stamp_of
from console.session.workspace import Workspace
from console.shell.services import Services
from embedded_agent.analysis.drift import Drift
from embedded_agent.model.errors import NomadtuiError

POLL_S = 1


class DriftWatch:
    def __init__(self, app: Services, workspace: Workspace) -> None:
        self._app, self._workspace = app, workspace
        self._busy, self._trouble = False, ""
        # These belong to the one thread that is looking.
        self._repository = workspace.repository
        self._read_for: Cluster | None = None
        self._reading = Reading({}, [])
        self._paths: list[str] = []
        self._stamp: Stamp = []
        self._versions: object = None

    def start(self) -> None:
        self._app.set_interval(POLL_S, self._look)
        self._look()

    def _look(self) -> None:
        workspace, cluster = self._workspace, self._workspace.cluster

        def found(drift: Drift | None) -> None:
            self._busy, self._trouble = False, ""
            if drift and cluster is workspace.cluster:
                workspace.repository, workspace.drift = self._repository, drift
                workspace.state_changed.publish(None)

        if workspace.loaded and not self._busy:
            self._busy = True
            self._app.background(lambda: self._new_drift(cluster), found, self._failed)

    def _failed(self, error: NomadtuiError) -> None:
        """Report a failed comparison once, though it is tried again at every look."""
        self._busy = False
        if str(error) != self._trouble:
            self._trouble = str(error)
            self._app.tell(f"Drift is out of date: {error}", "warning")

    def _new_drift(self, cluster: Cluster) -> Drift | None:
        """None if nothing has changed. This blocks."""
        if cluster is not self._read_for or stamp_of(self._paths) != self._stamp:
            self._read(cluster)
        versions = {key: (job.modify_index, job.status) for key, job in cluster.state.jobs.items()}
        if versions == self._versions:
            return None
        cluster.read_specs(self._reading.runs)
        runs = {key: with_preserved(run, cluster) for key, run in self._reading.runs.items()}
        drift = compare(self._repository, self._reading._replace(runs=runs), cluster)
        self._versions = versions
        return drift

    def _read(self, cluster: Cluster) -> None:
        before = dict(zip(self._paths, stamp_of(self._paths), strict=True))
        self._repository = self._repository.again()
        paths = sorted(set(_watched(self._repository)))
        # A file that is saved while it is being read is read once more.
        stamp = [before.get(path, now) for path, now in zip(paths, stamp_of(paths), strict=True)]
        self._reading = read_all(self._repository, cluster)
        self._read_for, self._paths, self._stamp, self._versions = cluster, paths, stamp, None


def _watched(repository: Repository) -> Iterator[str]:
    """The files to watch, and their folders, whose stamps change as files come and go."""
    files = [*repository.paths, *(each.path for each in repository.manifests)]
    files += (each.path for each in repository.problems)
    for source in repository.sources:
        files += (source.path, *source.variable_files, *(inputs_of(source) or ()))
    folders = [Path(os.path.abspath(each)) for each in repository.folders]
    for file in set(map(os.path.abspath, files)) - set(map(os.path.abspath, repository.piped)):
        yield file
        yield from (str(up) for up in Path(file).parents if any(map(up.is_relative_to, folders)))
