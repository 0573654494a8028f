"""The JOB|JOBFILE|DIR that a question is about."""

import os
from collections.abc import Sequence

from msgspec import structs

from console.clusters.protocol import Cluster
from console.proposing.repository.drafting import as_requested, draft_of
from console.proposing.repository.gathering import Repository, gather
from console.proposing.request import DraftRequest
from console.proposing.variables import Variables
from embedded_agent.hcl.source import STANDARD_INPUT
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError


class Subjects:
    def __init__(self, names: Sequence[str], request: DraftRequest, variables: Variables) -> None:
        """Reads the files, so that a missing one is reported before any cluster is loaded.

        A job's folder often has its name, so with a folder that waits for the cluster to say.
        """
        self._names, self._request, self._variables = names, request, variables
        self._repository: Repository | None = None
        if not any(map(os.path.isdir, names)):
            self._repository = self._gather(list(filter(is_file, names)))

    def repository(self, cluster: Cluster) -> Repository:
        """The repository made of the names that are files or folders."""
        if self._repository is None:
            paths = [each for each in self._names if is_file(each) or _is_folder(each, cluster)]
            self._repository = self._gather(paths)
        return self._repository

    def draft(self, cluster: Cluster) -> Draft:
        """The draft of all the named jobs, including a folder's unchanged ones."""
        repository = self.repository(cluster)
        job_ids = tuple(each for each in self._names if each not in repository.paths)
        request = structs.replace(self._request, job_ids=job_ids + self._request.job_ids)
        return draft_of(repository, request, cluster, with_unchanged=True).draft

    def _gather(self, paths: Sequence[str]) -> Repository:
        return as_requested(gather(paths, self._variables), self._request)


def is_file(name: str) -> bool:
    """A job's ID may hold a slash."""
    exists = os.path.exists(name) and not os.path.isdir(name)
    return exists or name == STANDARD_INPUT or name.endswith((".hcl", ".nomad", ".json"))


def _is_folder(name: str, cluster: Cluster) -> bool:
    """A job of that name wins. `./web` and `web/` mean the folder."""
    try:
        cluster.state.find_job(name, cluster.identity.namespace)
    except NomadtuiError:
        return os.path.isdir(name)
    return False


def paths_among(node_names: Sequence[str], cluster: Cluster) -> list[str]:
    """The names that are paths, for a command that takes nodes too. A node of that name wins."""
    nodes = {node.name for node in cluster.state.nodes.values()}
    return [each for each in node_names if os.path.exists(each) and each not in nodes]
