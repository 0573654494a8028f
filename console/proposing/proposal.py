"""What `plan` and `apply` are asked about: job files, folders and flags, or a saved plan."""

from collections.abc import Sequence

from console.clusters.conflicts import repairs
from console.clusters.protocol import Cluster, Progress
from console.clusters.specs import preview_on
from console.committing.counts import with_cut_counts
from console.committing.saved_plan import SavedPlan, plan_file_among
from console.proposing.repository.drafting import as_requested, draft_of
from console.proposing.repository.gathering import Repository, gather
from console.proposing.request import DraftRequest
from console.proposing.variables import Variables
from embedded_agent.model.draft import Draft, RunJob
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
        self.repository = Repository() if path else as_requested(gather(files, variables), request)
        self.runs: Sequence[RunJob] = ()  # of the last preview, with those that it left out

    def preview(self, cluster: Cluster, progress: Progress | None = None) -> tuple[Draft, Plan]:
        """The draft and its plan on the cluster as it is now. A stale saved plan is refused."""
        saved = self._saved
        if saved is None:
            draft = self._draft(cluster, progress)
            return with_cut_counts(draft, preview_on(cluster, draft), cluster)
        draft = saved.draft_on(cluster)
        plan = preview_on(cluster, draft)
        if staleness := saved.staleness(draft, plan):
            raise InputError(f"{staleness}. Nothing was committed; plan again", saved.path)
        return with_cut_counts(draft, plan, cluster)

    def _draft(self, cluster: Cluster, progress: Progress | None) -> Draft:
        """The requested draft, with the repair of any conflict.

        Only a repository's may be empty.
        """
        draft, self.runs, _ = draft_of(self.repository, self._request, cluster, progress=progress)
        for repair in repairs(cluster.state):
            draft = draft.stage(repair)
        if not (draft.changes or draft.promote or self.repository.paths or self.runs):
            raise NomadtuiError(
                "there is no change: name a job file, or pass --job, --stop or --drain"
            )
        return draft
