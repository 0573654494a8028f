"""The keys of a view, read from its live bindings."""

from collections.abc import Iterable, Iterator, Mapping

from textual.app import App
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

from widgets.lines import Line, Span, muted, padded

KEYS_WIDTH = 16
MOST_KEYS = 5  # of one action; more are shown as a range
MOVING = ("move", "page", "far", "first", "last")  # how the actions that move a cursor start


def help_lines(screen: Screen[None], keymap: Mapping[str, str]) -> list[Line]:
    app = screen.app
    active = [each for each in screen.active_bindings.values() if each.binding.id]
    own = [each.binding for each in active if each.node is not app]
    sections = {"Here": [each for each in own if not each.action.startswith(MOVING)]}
    for pane in screen.focus_chain:
        if pane is not screen.focused and (title := getattr(pane, "HELP_TITLE", "")):
            sections[f"In {title}"] = list(_own_bindings(pane, keymap))
    sections["Moving"] = [each for each in own if each.action.startswith(MOVING)]
    if len(screen.focus_chain) > 1:
        sections["Moving"].insert(0, Binding("tab", "focus_next", "to the next pane"))
    tabs = Binding("1", "tab", "go to a numbered tab")
    shared = (each.binding for each in active if each.node is app)
    sections["Everywhere"] = [
        tabs.with_key(each.key) if each.action.startswith("tab(") else each for each in shared
    ]
    lines: list[Line] = []
    for title, bindings in sections.items():
        if bindings:
            lines += ["", Span(title, "accent", True), *_lines(app, bindings)]
    return [*lines[1:], "", muted("The mouse works too. Keys can be changed in settings.toml.")]


def _own_bindings(pane: Widget, keymap: Mapping[str, str]) -> Iterator[Binding]:
    for each in Binding.make_bindings(pane.BINDINGS):
        if each.id and not each.action.startswith(MOVING):
            yield from Binding.make_bindings([each.with_key(keymap.get(each.id, each.key))])


def _lines(app: App[object], bindings: Iterable[Binding]) -> Iterator[Line]:
    by_action: dict[str, list[Binding]] = {}
    for binding in bindings:
        by_action.setdefault(binding.action, []).append(binding)
    for alike in by_action.values():
        shown = list(dict.fromkeys(app.get_key_display(each.with_key(each.key)) for each in alike))
        keys = f"{shown[0]} to {shown[-1]}" if len(shown) > MOST_KEYS else " ".join(shown)
        text = alike[0].tooltip or alike[0].description
        yield [padded(f"  {keys}", max(KEYS_WIDTH, len(keys) + 3), "primary", bold=True), text]
