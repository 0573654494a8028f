"""Choosing a theme, and wearing it again at the next start."""

from console.preferences import remember_theme, remembered_theme
from console.settings import Settings
from console.shell.dialogs.choose import Choose, Option
from console.shell.services import Services
from embedded_agent.model.errors import NomadtuiError


def choose_theme(app: Services, settings: Settings) -> None:
    """The whole screen wears each theme as the cursor reaches it."""
    names, before = list(app.available_themes), app.theme

    def wear(index: int | None) -> None:
        app.theme = before if index is None else names[index]

    def closed(index: int | None) -> None:
        wear(index)
        if index is not None:
            app.background(lambda: remember_theme(names[index], settings.theme))

    options = [
        Option(name, "dark" if app.available_themes[name].dark else "light") for name in names
    ]
    chooser = Choose("Theme", options, start=names.index(before), pointed=wear)
    app.push_screen(chooser.add_class("-clear"), closed)


def wear_remembered_theme(app: Services, settings: Settings) -> None:
    try:
        name = remembered_theme(settings.theme)
    except NomadtuiError as error:
        app.theme_problems.append(f"{error}; choosing a theme replaces it")
        return
    if name in app.available_themes and not app.no_color:
        app.theme = name
