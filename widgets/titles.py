"""Lines as the titles of a box's border."""

from textual.content import Content
from textual.geometry import Region
from textual.widget import Widget

from widgets.lines import Line, Span, pieces


def set_titles(box: Widget, title: Line, subtitle: Line = "") -> None:
    """Text without a role takes the border's own colour. Nothing is redrawn for no change."""
    width, height = box.outer_size
    for name, line, y in (("_border_title", title, 0), ("_border_subtitle", subtitle, height - 1)):
        spans = [span for span in pieces(line) if isinstance(span, Span) and span.text]
        new = Content.assemble(*((span.text, _style(span)) for span in spans))
        if not new.is_same(getattr(box, name) or Content()):
            # Textual's own setter would draw and send all that is in the box.
            setattr(box, name, new or None)
            box.refresh(Region(0, y, width, 1) - box.content_offset)


def _style(span: Span) -> str:
    kind, _, role = span.role.rpartition(" ")
    if role == "foreground":
        return ""
    if kind == "badge":
        return f"${role} bold reverse"
    return f"${role} bold" if span.bold else f"${role} not bold"
