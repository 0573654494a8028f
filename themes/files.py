"""Theme files. Those that ship and the user's own have one format."""

import tomllib
from collections.abc import Mapping
from pathlib import Path

import msgspec
from textual.color import Color, ColorParseError
from textual.theme import Theme

from themes.roles import FOLLOWING_ROLES, ROLES, TEXTUAL_ROLES

FORMAT_VERSION = 1
LARGEST_FILE = 64 * 1024
BUILT_IN = ("dark", "light", "high-contrast", "colour-blind", "terminal")


class ThemeFile(msgspec.Struct, forbid_unknown_fields=True):
    version: int = FORMAT_VERSION
    extends: str = "dark"
    dark: bool | None = None
    ansi: bool | None = None
    colours: dict[str, str] = {}


def load_themes(folder: Path | None = None) -> tuple[list[Theme], list[str]]:
    """Every theme that loads, and a message for each file in `folder` that does not."""
    files = {name: _read(Path(__file__).parent / "builtin" / f"{name}.toml") for name in BUILT_IN}
    themes = {name: _theme(name, file, file) for name, file in files.items()}
    problems = []
    paths = sorted(folder.glob("*.toml")) if folder else []
    for path in paths:
        try:
            file = _read(path)
            _check(file)
        except OSError as error:
            problems.append(f"{path}: {error.strerror}")
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            problems.append(f"{path}: {error}")
        else:
            themes[path.stem] = _theme(path.stem, file, files[file.extends])
    return list(themes.values()), problems


def _read(path: Path) -> ThemeFile:
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"a theme may not be larger than {LARGEST_FILE // 1024} KiB")
    data = tomllib.loads(path.read_text("utf-8-sig"))
    version = data.get("version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"it is of version {version}, so it needs a newer nomadtui")
    return msgspec.convert(data, ThemeFile)


def _check(file: ThemeFile) -> None:
    if file.extends not in BUILT_IN:
        raise ValueError(f"extends must be one of {', '.join(BUILT_IN)}")
    for role, colour in file.colours.items():
        if role not in ROLES:
            raise ValueError(f"colours.{role} is not a role; docs/themes.md lists them")
        try:
            Color.parse(colour)
        except (ColorParseError, ValueError):
            raise ValueError(f'colours.{role}: "{colour}" is not a colour') from None


def _theme(name: str, file: ThemeFile, base: ThemeFile) -> Theme:
    given = {role: Color.parse(each).hex for role, each in (base.colours | file.colours).items()}
    colours = {role: given[leader] for role, leader in FOLLOWING_ROLES.items()} | given
    ansi = bool(base.ansi if file.ansi is None else file.ansi)
    theme = Theme(
        name,
        colours["primary"],
        dark=bool(base.dark if file.dark is None else file.dark),
        ansi=ansi,
        variables=colours | _for_stock_widgets(colours, ansi),
    )
    for role in TEXTUAL_ROLES:
        setattr(theme, role, colours[role])
    return theme


def _for_stock_widgets(colours: Mapping[str, str], ansi: bool) -> dict[str, str]:
    """Textual's variables, so that its widgets match ours."""
    roles = {
        "border": "primary",
        "border-blurred": "faint",
        "block-cursor-background": "selection",
        "block-cursor-foreground": "foreground",
        "block-cursor-blurred-background": "selection",
        "scrollbar": "faint",
        "scrollbar-hover": "muted",
        "scrollbar-background": "background",
        "input-cursor-background": "background",
        "input-cursor-foreground": "foreground",
        "ansi-background": "background",
        "ansi-foreground": "foreground",
    }
    cursor = "bold reverse" if ansi else "bold"
    return {name: colours[role] for name, role in roles.items()} | {
        "input-cursor-text-style": "reverse",
        "block-cursor-text-style": cursor,
        "block-cursor-blurred-text-style": cursor,
    }
