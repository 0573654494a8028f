"""What an operator is shown before confirming, and the one policy on what may be committed."""

from msgspec import Struct

from console.clusters.protocol import Cluster, Review
from console.committing.counts import with_cut_counts
from embedded_agent.jobspec.derived import to_commit
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan


class Reviewed(Struct, frozen=True):
    """A draft with its final plan, and the cluster's own opinion of it."""

    draft: Draft
    plan: Plan
    review: Review = Review()
    refusal: str = ""  # why it cannot be committed at all

    @property
    def risk(self) -> str:
        """Why committing it takes more than a plain yes, or nothing."""
        if self.plan.verdict == "may-not-fit":
            return "it may not fit"
        if not self.plan.may_go_ahead:
            return "it does not fit"
        if self.review.disagreements:
            return "Nomad's own plan disagrees with the preview"
        return ""


def review(cluster: Cluster, draft: Draft, plan: Plan) -> Reviewed:
    """This blocks."""
    if refusal := cluster.refusal(draft):
        return Reviewed(draft, plan, refusal=refusal)
    if draft.promote:
        refusal = "a plan made with --promote only supposes; plan again without it"
        return Reviewed(draft, plan, refusal=refusal)
    try:
        draft = to_commit(draft, plan.state.rules)
        draft, plan = with_cut_counts(draft, plan, cluster)
        return Reviewed(draft, plan, cluster.review(draft, plan))
    except NomadtuiError as error:
        return Reviewed(draft, plan, refusal=str(error))
