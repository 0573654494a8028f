"""Where `:` and the numbered tabs lead."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from console.app.views import VIEWS
from embedded_agent.model.state import ClusterState

PLAN = "plan"
TAB_NAMES = (PLAN, *(view.name for view in VIEWS[:8]))
TABS = ("Plan", *(view.title for view in VIEWS[:8]))


class Place(NamedTuple):
    name: str
    note: str
    action: str  # of the app
    key: str = ""
    aliases: tuple[str, ...] = ()


def places(state: ClusterState, contexts: Collection[str]) -> Iterator[Place]:
    views = [(PLAN, ("editor",)), *((view.name, view.aliases) for view in VIEWS)]
    for name, aliases in views:
        key = str(TAB_NAMES.index(name) + 1) if name in TAB_NAMES else ""
        yield Place(name, "view", f"go({name!r})", key, aliases)
    yield Place("ns *", "show every namespace", "namespace('*')", aliases=("ns all",))
    for namespace in sorted(
        {*state.rules.admission.namespaces, *(k.namespace for k in state.jobs)}
    ):
        yield Place(f"ns {namespace}", "show one namespace", f"namespace({namespace!r})")
    for region in state.rules.admission.other_regions:
        yield Place(f"region {region}", "switch to this region", f"region({region!r})")
    for context in contexts:
        yield Place(f"ctx {context}", "switch to this cluster", f"context({context!r})")
    if contexts:
        yield Place("ctx -", "back to the cluster that nomadtui began on", "first_cluster")
    yield Place("theme", "choose a theme", "choose_theme")
    yield Place("help", "the keys of this view", "help")
    yield Place("quit", "leave nomadtui", "quit", aliases=("q", "exit"))
