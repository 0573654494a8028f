"""The options of a rebalance, in the console."""

from collections.abc import Callable
from functools import partial

from msgspec import structs

from console.screens.protocol import Console
from embedded_agent.analysis.node_sets import NODE, groupings
from embedded_agent.analysis.rebalance.terms import Include, Terms
from themes.glyphs import UNICODE

GOALS = {"even": "to level the load", "pack": "to empty nodes", "room": "to make room"}
KINDS: dict[Include, str] = {
    "lone": "lone instances",
    "stateful": "work with local state",
    "batch": "batch work",
    "deploying": "jobs that are being deployed",
}
SURVIVED = (0, 1, 2, 3)
MOST_MOVES = (None, 1, 5, 10, 25, 100, 500)


def terms_words(terms: Terms) -> str:
    parts = [GOALS[terms.goal], "steered" if terms.steer else "not steered"]
    if terms.include:
        parts.append(f"with {', '.join(terms.include)}")
    if terms.exclude:
        parts.append(f"without {' '.join(terms.exclude)}")
    return f" {UNICODE.dot} ".join(parts)


def choose_terms(app: Console, terms: Terms, then: Callable[[Terms], None]) -> None:
    def change(**fields: object) -> None:
        then(structs.replace(terms, **fields))

    def survive() -> None:
        names = [str(each or "none") for each in SURVIVED]
        app.choose("Losses to survive", names, lambda at: change(survive=SURVIVED[at]))

    def by() -> None:
        names = [NODE, *groupings(app.workspace.state.nodes.values())]
        app.choose("What is lost at a time", names, lambda at: change(by=names[at]))

    def most_moves() -> None:
        names = [str(each or "no limit") for each in MOST_MOVES]
        app.choose("The most moves", names, lambda at: change(max_moves=MOST_MOVES[at]))

    def exclude() -> None:
        hint = "Patterns of jobs, groups, allocations or nodes, as in: db-* node-3"
        was = " ".join(terms.exclude)
        app.ask("Leave alone", lambda text: change(exclude=tuple(text.split())), was, hint)

    def toggle(kind: Include) -> None:
        change(include=tuple(each for each in KINDS if (each in terms.include) != (each == kind)))

    options: dict[str, Callable[[], None]] = {
        f"Losses to survive: {terms.survive or 'none'}": survive,
        f"What is lost at a time: {terms.by}": by,
        f"The most moves: {terms.max_moves or 'no limit'}": most_moves,
        f"Exclude: {' '.join(terms.exclude) or 'nothing'}": exclude,
    }
    for kind, name in KINDS.items():
        options[f"Move {name}: {'yes' if kind in terms.include else 'no'}"] = partial(toggle, kind)
    app.choose("Options", list(options), lambda at: list(options.values())[at]())
