"""Where nomadtui keeps its own files. Asking for a path creates nothing."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

# For a user who has no home, as in many containers. It reads as empty, and cannot be written.
NO_HOME = "/nonexistent"


def _folder(platform_folder: Callable[[str], Path], below_home: str = "") -> Path:
    if home := os.environ.get("NOMADTUI_HOME"):
        return Path(home, below_home)
    try:
        return platform_folder("nomadtui")
    except RuntimeError:
        return Path(NO_HOME, "nomadtui", below_home)


def config_dir() -> Path:
    """Settings and themes."""
    return _folder(platformdirs.user_config_path)


def state_dir() -> Path:
    """The ledger, unsaved drafts and the history of commits."""
    return _folder(platformdirs.user_state_path)


def cache_dir() -> Path:
    """What can be fetched again."""
    return _folder(platformdirs.user_cache_path, "cache")
