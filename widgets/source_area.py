"""A text editor for job files, highlighted in the theme's own colours."""

import tree_sitter
import tree_sitter_hcl
from rich.style import Style
from rich.text import Text
from textual.widgets import TextArea
from textual.widgets.text_area import TextAreaTheme

from embedded_agent.model.text import clean
from themes.look import palette_of

BYTE_ORDER_MARK = "\ufeff"
LARGEST_HIGHLIGHTED = 100_000  # characters; highlighting costs the whole file on each key

# JSON parses as an HCL expression well enough to colour its strings and numbers.
QUERY = """
(comment) @muted
[(numeric_lit) (bool_lit) (null_lit)] @warning
[(quoted_template_start) (quoted_template_end) (template_literal)] @success
[(heredoc_start) (heredoc_identifier)] @muted
[(template_interpolation_start) (template_interpolation_end)] @accent
(block (identifier) @primary)
(function_call (identifier) @secondary)
(variable_expr (identifier) @accent)
"""
ROLES = ("muted", "warning", "success", "accent", "primary", "secondary")


class SourceArea(TextArea):
    DEFAULT_CSS = """
    SourceArea, SourceArea:focus { background: $background; border: none; padding: 0; }
    """

    def __init__(self) -> None:
        super().__init__(soft_wrap=False, show_line_numbers=True, tab_behavior="focus")
        self.styles.scrollbar_size_horizontal = 0
        self.cursor_blink = False  # an idle screen sends nothing
        self.indent_width = 2
        self._mark = ""
        self.register_language("hcl", tree_sitter.Language(tree_sitter_hcl.language()), QUERY)

    def on_mount(self) -> None:
        self._wear_theme()
        self.app.theme_changed_signal.subscribe(self, lambda _: self._wear_theme())

    def _wear_theme(self) -> None:
        palette = palette_of(self)
        theme = TextAreaTheme(
            self.app.theme,
            base_style=palette.style(on="background"),
            gutter_style=palette.style("faint", "background"),
            cursor_style=Style(reverse=True),
            cursor_line_style=palette.style(on="surface").background_style,
            cursor_line_gutter_style=palette.style("muted", "surface"),
            bracket_matching_style=Style(bold=True, underline=True),
            selection_style=palette.cursor,
            syntax_styles={role: palette.style(role) for role in ROLES},
        )
        self.register_theme(theme)
        self.theme = theme.name

    @property
    def file_text(self) -> str:
        return self._mark + self.text

    def show(self, text: str) -> None:
        """The cursor goes to what changed. Text that would not come back the same is read-only."""
        if text == self.file_text:
            return
        before = self.document.lines[:]
        self._mark = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
        self.language = "hcl" if len(text) <= LARGEST_HIGHLIGHTED else None
        with self.prevent(TextArea.Changed):
            self.load_text(text.removeprefix(BYTE_ORDER_MARK))
        self.read_only = self.file_text != text  # mixed line ends
        pairs = enumerate(zip(before, self.document.lines, strict=False))
        self.move_cursor((next((row for row, (old, new) in pairs if old != new), 0), 0))
        self.call_after_refresh(self.scroll_cursor_visible, center=True)

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        line.plain = "\t".join(map(clean, line.plain.split("\t")))
        return line
