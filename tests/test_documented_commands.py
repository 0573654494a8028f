"""Every `nomadtui` command that the README and the docs show in a fenced block is tried.

A page's commands run in order, in one folder. One that needs a real cluster, a terminal or a file
of the reader's own is parsed and not run.
"""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from console.cli.main import COMMANDS, program
from tests.support.cli import EXAMPLES, ROOT, nomadtui

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(?:sh|bash|shell|console|yaml)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^[ $]*(?:(?:- )?run: )?(\w+=\S+ +)*(?:\S+/)?nomadtui( .*)?$", re.MULTILINE)
REAL_CLUSTER = {"--address", "--context", "doctor", "jobs/"}


def commands(page):
    for block in FENCE.findall(page.read_text()):
        for match in COMMAND.finditer(block.replace("\\\n", " ")):
            words = shlex.split(
                re.split(r" (?:\|\|?|&&|2?>>?|<) ", match[2] or "")[0], comments=True
            )
            yield words, bool(match[1]) or "export NOMAD" in block


def can_run(words):
    written = {after for word, after in pairwise(words) if word in ("--out", "--svg")}
    written |= set(words[1:]) if words[:1] == ["snapshot"] else set()
    files = [word for word in words if re.fullmatch(r"[^=]+\.(hcl|json|snap|gz|plan)|/.*", word)]
    own_files = [each for each in files if each not in written and not Path(each).exists()]
    outside = any(each.startswith("/") for each in files)
    opens_console = not words or words[0] not in COMMANDS
    return not (own_files or outside or opens_console or REAL_CLUSTER & set(words) or "-" in words)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(commands(page))], ids=lambda p: p.name
)
def test_the_commands_of_a_page_work(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for words, has_environment in commands(page):
        assert all(Path(word).exists() for word in words if word.startswith("examples/")), words
        words = ["1" if word == "$VERSION" else word for word in words]
        if can_run(words) and not has_environment:
            result = nomadtui(*words, stdin="y\n")
            assert result.code in (0, 1, 2), (words, result.err)
        elif not {"--help", "--version"} & set(words):
            program.make_context("nomadtui", words)


@pytest.mark.parametrize("command", ["plan", "apply", "scale", "wait", "status", "snapshot"])
def test_the_reference_has_every_flag(command):
    reference = (ROOT / "docs" / "commands.md").read_text()
    flags = set(re.findall(r"--[a-z-]+", nomadtui(command, "--help").out))
    assert flags - set(re.findall(r"--[a-z-]+", reference)) == set()
