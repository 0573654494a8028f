"""The JOB|JOBFILE that a question is about."""

import os

from msgspec import structs

from console.clusters.protocol import Cluster
from console.proposing.request import DraftRequest
from console.proposing.variables import Variables
from embedded_agent.hcl.source import STANDARD_INPUT
from embedded_agent.model.draft import Draft


class Subjects:
    def __init__(self, names: tuple[str, ...], request: DraftRequest, variables: Variables) -> None:
        """Reads the files, so that a missing one is reported before any cluster is loaded."""
        files = list(filter(_is_file, names))
        job_ids = tuple(each for each in names if each not in files)
        self._sources = variables.load_all(files)
        self._request = structs.replace(request, job_ids=job_ids + request.job_ids)

    def draft(self, cluster: Cluster) -> Draft:
        return self._request.draft(cluster, self._sources)


def _is_file(name: str) -> bool:
    """A job's ID may hold a slash, and its folder often has its name."""
    exists = os.path.exists(name) and not os.path.isdir(name)
    return exists or name == STANDARD_INPUT or name.endswith((".hcl", ".nomad", ".json"))
