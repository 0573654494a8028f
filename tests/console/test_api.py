import re

import pytest

from console.api import NomadtuiError, PlanChanged, connect
from tests.support.cli import ROOT

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "api.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_a_documented_example_runs(example, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(example, {})
    assert capsys.readouterr().out


def test_a_preview_that_another_commit_has_overtaken_is_not_committed():
    with connect(demo=True) as nomad:
        mine, theirs = (nomad.edit(nomad.job("auth"), f"priority={n}") for n in (61, 71))
        preview = nomad.preview(mine)
        nomad.commit(nomad.preview(theirs))
        with pytest.raises(PlanChanged, match="Priority"):
            nomad.commit(preview)
        assert nomad.job("auth").job.priority == 71


def test_read_only_previews_and_commits_nothing():
    with connect(demo=True, read_only=True) as nomad:
        preview = nomad.preview(nomad.edit(nomad.job("auth"), "priority=60"))
        assert preview.plan.verdict == "fits"
        with pytest.raises(NomadtuiError, match="read-only"):
            nomad.commit(preview, force=True)
