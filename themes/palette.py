"""A theme's roles as Rich styles, for widgets that draw their own lines."""

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

from themes.roles import HEAT_STEPS, OWNERS, ROLES


class Palette:
    """A new theme brings a new palette, so a cache of drawn lines can be keyed on it."""

    def __init__(self, theme: Theme) -> None:
        self.ansi = theme.ansi
        self._colours = {role: Color.parse(theme.variables[role]) for role in ROLES}
        self._styles: dict[tuple[str, str, bool], Style] = {}
        # Lay these over a row. Sixteen colours, or none, have no quiet background to offer.
        selection = self._colours["selection"].rich_color
        surface = self._colours["panel"].rich_color
        self.cursor = Style(reverse=True) if self.ansi else Style(bgcolor=selection)
        self.blurred_cursor = Style(underline=True) if self.ansi else Style(bgcolor=surface)

    def style(self, role: str = "foreground", on: str = "", *, bold: bool = False) -> Style:
        """`role` may also be "badge ROLE" or "tint ROLE", and a badge may be of any colour."""
        key = role, on, bold
        if key not in self._styles:
            self._styles[key] = self._style(role, on) + Style(bold=bold or None)
        return self._styles[key]

    def _style(self, role: str, on: str) -> Style:
        match role.partition(" "):
            case "badge", _, name if name in self._colours:
                return self.badge(name)
            case "badge", _, name:
                colour = Color.parse(name)
                ink = colour.get_contrast_text(1).rich_color
                return Style(color=ink, bgcolor=colour.rich_color, bold=True)
            case "tint", _, name:
                return self.tint(name)
        return Style(
            color=self._colours[role].rich_color,
            bgcolor=self._colours[on].rich_color if on else None,
            dim=(self.ansi and role == "muted") or None,
        )

    def badge(self, role: str) -> Style:
        """Bold on a block of the role's colour, which is still a block without colour."""
        if self.ansi:
            return self.style(role, bold=True) + Style(reverse=True, dim=False)
        return self.style("ink", role, bold=True)

    def tint(self, role: str, strength: float = 0.2) -> Style:
        """The role's colour on a wash of itself."""
        if self.ansi:
            return self.style(role)
        wash = self._colours["background"].blend(self._colours[role], strength)
        return self.style(role) + Style(bgcolor=wash.rich_color)


def owner_role(number: int) -> str:
    return f"owner-{number % OWNERS}"


def heat_role(share: float) -> str:
    """For a share from 0 to 1."""
    return f"heat-{max(0, min(HEAT_STEPS - 1, int(share * HEAT_STEPS)))}"
