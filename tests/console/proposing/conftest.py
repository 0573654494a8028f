from functools import partial

import pytest

from tests.support.cli import eight_cores, nomadtui


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command on an embedded cluster, in an empty working folder."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return partial(_run, "--embedded", "--sysroot", eight_cores(tmp_path))


def _run(*args, **options):
    host, (command, *rest) = args[:3], args[3:]
    return nomadtui(command, *host, *rest, **options)
