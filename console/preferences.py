"""What the operator has chosen inside the console. The settings file is never written."""

from pathlib import Path

from msgspec import Struct

from console import formats
from console.paths import state_dir
from embedded_agent.files import write_atomically
from embedded_agent.model.errors import NomadtuiError

FORMAT = formats.Format("nomadtui-preferences", 1, "preferences file")


class Preferences(Struct, frozen=True):
    format: str = FORMAT.name
    format_version: int = FORMAT.version
    theme: str = ""
    theme_in_settings: str = ""  # when `theme` was chosen


def _path() -> Path:
    return state_dir() / "preferences.json"


def remembered_theme(theme_in_settings: str) -> str:
    """Empty if none was chosen, or if the settings file has named another theme since."""
    path = _path()
    with FORMAT.reading(str(path)):
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            found = FORMAT.decode(formats.read_bounded(file), Preferences, str(path))
    return found.theme if found.theme_in_settings == theme_in_settings else ""


def remember_theme(theme: str, theme_in_settings: str) -> None:
    path = _path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise NomadtuiError(f"cannot write {path}: {error.strerror}") from None
    chosen = Preferences(theme=theme, theme_in_settings=theme_in_settings)
    write_atomically(path, formats.encode(chosen))
