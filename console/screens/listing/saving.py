"""Saving what a screen shows to a file that the operator names."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from console.shell.services import Services
from embedded_agent.files import write_atomically


def save(
    app: Services, title: str, name: str, content: Callable[[Path], bytes], hint: str = ""
) -> None:
    """Ask where. `name` may come from the cluster, so it is only ever a name, never a path."""

    def named(typed: str) -> None:
        path = Path(os.path.expanduser(typed.strip())).absolute()

        def write() -> None:
            app.background(
                lambda: write_atomically(path, content(path)), lambda _: app.tell(f"Saved {path}")
            )

        if os.path.isfile(path):
            app.confirm("Replace the file?", [f"{path} exists."], "Replace", write)
        else:
            write()

    app.ask(title, named, re.sub(r"[^\w.-]+", "-", name).strip(".-"), hint)
