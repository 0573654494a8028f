"""`nomadtui apply`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.cli.applying import Terms
    from console.clusters.choice import ClusterChoice
    from console.clusters.protocol import Cluster
    from console.proposing.request import DraftRequest
    from console.proposing.variables import Variables
    from embedded_agent.model.draft import Draft
    from embedded_agent.model.plan import Plan


@click.command()
@click.argument("files", metavar="[JOBFILE|DIR... | PLANFILE]", nargs=-1, type=click.Path())
@options.committable_draft
@options.terms
@options.cluster
def command(
    files: tuple[str, ...],
    request: DraftRequest,
    variables: Variables,
    terms: Terms,
    choice: ClusterChoice,
) -> int:
    """Preview a change, ask, commit it, and follow its rollout.

    \b
    Exit codes:
        0  it succeeded, or its canaries await promotion
        2  it was not committed, as it does not fit or Nomad disagrees; or it is blocked
      255  an error, a failed rollout, or the timeout
    """
    from console.cli.applying import Applying
    from console.cli.loading import loaded
    from console.cli.working import working
    from console.proposing.proposal import Proposal

    if "-" in files and not terms.yes:
        raise click.UsageError("a job on standard input leaves no way to ask; pass --yes")
    proposal = Proposal(files, request, variables)

    def preview(cluster: Cluster) -> tuple[Draft, Plan]:
        with working() as progress:
            return proposal.preview(cluster, progress)

    with loaded(choice, warn_of_fallback=True) as cluster:
        return Applying(cluster, terms).run(preview)
