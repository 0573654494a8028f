"""Where nomadtui keeps its own files. Asking for a path creates nothing."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs


def _folder(platform_folder: Callable[[str], Path], below_home: str = "") -> Path:
    home = os.environ.get("NOMADTUI_HOME")
    return Path(home, below_home) if home else platform_folder("nomadtui")


def config_dir() -> Path:
    """Settings and themes."""
    return _folder(platformdirs.user_config_path)


def state_dir() -> Path:
    """The ledger, unsaved drafts and the history of commits."""
    return _folder(platformdirs.user_state_path)


def cache_dir() -> Path:
    """What can be fetched again."""
    return _folder(platformdirs.user_cache_path, "cache")
