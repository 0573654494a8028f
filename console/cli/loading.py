"""A loaded cluster, for as long as a command runs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from console.cli import output
from console.cli.working import working
from console.clusters.choice import ClusterChoice
from console.clusters.protocol import Cluster
from console.clusters.specs import analysis_state
from console.committing import history
from console.committing.runs import unfinished
from embedded_agent.model.state import ClusterState

FALLBACK = (
    "no cluster was chosen (--address, NOMAD_ADDR or --context), so this is the embedded one, "
    "which deploys nothing"
)


@contextmanager
def loaded(
    choice: ClusterChoice, *, warn_of_fallback: bool = False, mention_runs: bool = True
) -> Iterator[Cluster]:
    with closing(choice.open(thorough=True)) as cluster:
        chosen = choice.embedded or cluster.identity.kind != "embedded"
        if warn_of_fallback and not chosen:
            output.warn(FALLBACK)
        load(cluster)
        if mention_runs:
            output.mention(unfinished.mentions(cluster))
        yield cluster


def for_analysis(cluster: Cluster) -> ClusterState:
    """A state that the pure planner can take any draft to."""
    with working() as progress:
        return analysis_state(cluster, progress)


def load(cluster: Cluster) -> None:
    with working() as progress:
        cluster.load_lists(progress)
    for finding in history.settle(cluster):
        output.warn(finding)
