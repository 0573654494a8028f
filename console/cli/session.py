"""A loaded cluster, for as long as a command runs."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import import_module

from console import interpreter
from console.cli import output
from console.cli.working import working
from console.clusters.choice import ClusterChoice
from console.clusters.protocol import Cluster, Progress

FALLBACK = (
    "nomadtui: no cluster was chosen (--address, NOMAD_ADDR or --context), so this is the "
    "embedded one, which deploys nothing"
)


@contextmanager
def loaded(
    choice: ClusterChoice, *, warn_of_fallback: bool = False, needed_next: Sequence[str] = ()
) -> Iterator[Cluster]:
    """`needed_next` names modules that are best imported while a server prepares its answers."""
    with closing(choice.open(thorough=True)) as cluster:
        chosen = choice.embedded or cluster.identity.kind != "embedded"
        if warn_of_fallback and not chosen:
            output.remark(FALLBACK)
        with working() as progress:
            cluster.load(_importing(needed_next, progress))
        interpreter.command_has_loaded(cluster)
        yield cluster


def _importing(modules: Sequence[str], progress: Progress) -> Progress:
    def report(what: str, done: int, total: int) -> None:
        progress(what, done, total)
        for name in modules if total else ():  # once there is a total, the requests are out
            import_module(name)

    return report
