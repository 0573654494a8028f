"""Lines as the titles of a box's border."""

from textual.content import Content
from textual.widget import Widget

from widgets.lines import Line, Span, pieces


def set_titles(box: Widget, title: Line, subtitle: Line = "") -> None:
    """Text without a role takes the border's own colour. Nothing is redrawn for no change."""
    for name, line in (("border_title", title), ("border_subtitle", subtitle)):
        spans = [span for span in pieces(line) if isinstance(span, Span) and span.text]
        content = Content.assemble(*((span.text, _style(span)) for span in spans))
        if getattr(box, name) != (content.markup or None):
            setattr(box, name, content if spans else None)


def _style(span: Span) -> str:
    kind, _, role = span.role.rpartition(" ")
    if role == "foreground":
        return ""
    return f"${role} {'bold reverse' if kind == 'badge' else 'bold' if span.bold else 'not bold'}"
