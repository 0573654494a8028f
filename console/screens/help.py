"""The keys of a view, read from its live bindings."""

from collections.abc import Iterable, Iterator, Mapping

from textual.app import App
from textual.binding import Binding
from textual.screen import Screen

from widgets.lines import Line, Span, muted, padded

KEYS_WIDTH = 16


def help_lines(screen: Screen[None], keymap: Mapping[str, str]) -> list[Line]:
    app = screen.app
    active = [each for each in screen.active_bindings.values() if each.binding.id]
    own = [each.binding for each in active if each.node is not app]
    sections = {"Here": own}
    for pane in screen.focus_chain:
        declared = [each for each in vars(type(pane)).get("BINDINGS", ()) if each.id]
        if pane is not screen.focused and (title := getattr(pane, "HELP_TITLE", "")):
            remapped = (each.with_key(keymap.get(each.id, each.key)) for each in declared)
            sections[f"In {title}, which Tab leads to"] = [*Binding.make_bindings(remapped)]
    sections["Everywhere"] = [each.binding for each in active if each.node is app]
    lines: list[Line] = []
    for title, bindings in sections.items():
        lines += ["", Span(title, "accent", True), *_lines(app, bindings)] if bindings else []
    return [*lines[1:], "", muted("The mouse works too. Keys can be changed in settings.toml.")]


def _lines(app: App[object], bindings: Iterable[Binding]) -> Iterator[Line]:
    by_action: dict[str, list[Binding]] = {}
    for binding in bindings:
        by_action.setdefault(binding.action, []).append(binding)
    for alike in by_action.values():
        keys = " ".join(app.get_key_display(each.with_key(each.key)) for each in alike)
        text = alike[0].tooltip or alike[0].description
        yield [padded(f"  {keys}", max(KEYS_WIDTH, len(keys) + 3), "primary", bold=True), text]
