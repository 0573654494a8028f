"""What `plan` and `apply` are asked about: job files and flags, or a saved plan."""

from collections.abc import Sequence

from console.clusters.protocol import Cluster
from console.clusters.specs import preview_on
from console.committing.saved_plan import SavedPlan, plan_file_among
from console.proposing.request import DraftRequest
from console.proposing.variables import Variables
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import InputError, NomadtuiError
from embedded_agent.model.plan import Plan


def saved_plan_among(
    files: Sequence[str], request: DraftRequest, variables: Variables
) -> str | None:
    path = plan_file_among(files)
    if path and (request != DraftRequest() or variables != Variables()):
        raise NomadtuiError(f"{path} is a saved plan, and no flag can change it; plan again")
    return path


class Proposal:
    def __init__(self, files: Sequence[str], request: DraftRequest, variables: Variables) -> None:
        """Reads the files, so that a missing one is reported before any cluster is loaded."""
        path = saved_plan_among(files, request, variables)
        self._request = request
        self._saved = SavedPlan(path) if path else None
        self._sources = () if path else variables.load_all(files)

    def preview(self, cluster: Cluster) -> tuple[Draft, Plan]:
        """On the cluster as it is now. A saved plan that has gone stale is refused."""
        saved = self._saved
        if saved is None:
            draft = self._request.draft_to_plan(cluster, self._sources)
            return draft, preview_on(cluster, draft)
        draft = saved.draft_on(cluster)
        plan = preview_on(cluster, draft)
        if staleness := saved.staleness(draft, plan):
            raise InputError(f"{staleness}. Nothing was committed; plan again", saved.path)
        return draft, plan
