"""`python -m docs.screenshots` makes the pictures in docs/images by driving the real console."""

import asyncio
import os
import re
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from console.clusters.demo import DemoCluster
from tests.support.console import EXAMPLES, advised, console_on, running, type_text, until

IMAGES = Path(__file__).with_name("images")
JOB = "db.nomad.hcl"
FONTS = '"DejaVu Sans Mono", Menlo, Consolas, monospace'


class Picture(NamedTuple):
    keys: str  # a line break is Enter
    awaited: str
    size: tuple[int, int] = (144, 44)
    theme: str = "dark"
    files: tuple[str, ...] = (JOB,)


PICTURES = {
    "plan": Picture("jj", "evict"),
    "loss": Picture("ometrics\njjj\n48 GiB\n", "LOST", (110, 30), files=()),
    "stall": Picture("jj\n16\n", "It fits with", (110, 26)),
    "commit": Picture("jj\n6\nc", "y  Commit", (120, 34)),
    "source": Picture("jj\n6\ne", "Source", (144, 44), "light"),
    "overview": Picture("5", "crash loop", (144, 30), files=()),
    "rightsize": Picture(":rightsize\n", "could", (144, 30), files=()),
}


async def take(name: str, picture: Picture) -> str:
    app = console_on(DemoCluster(), *picture.files, theme=picture.theme)
    async with running(app, picture.size) as pilot:
        await type_text(pilot, picture.keys)
        await until(pilot, picture.awaited)
        await advised(pilot)
        svg = app.export_screenshot(
            title=" ".join(("nomadtui --demo", *picture.files)), simplify=True
        )
        app.recovery.discard()
    # A picture in a page cannot fetch fonts, and its IDs must not change from run to run.
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", FONTS)
    return re.sub(r"terminal-\d+", name, svg)


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as home, chdir(home):
        os.environ["NOMADTUI_HOME"] = home
        shutil.copy(EXAMPLES / JOB, JOB)
        for name, picture in PICTURES.items():
            path = IMAGES / f"{name}.svg"
            path.write_text(asyncio.run(take(name, picture)), encoding="utf-8")
            print(path)


if __name__ == "__main__":
    main()
