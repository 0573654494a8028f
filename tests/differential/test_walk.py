from dataclasses import replace

import pytest

from embedded_agent.model import draft as changes
from embedded_agent.scheduler.planner import preview
from tests.differential.walk import judging, records
from tests.differential.walk.walker import walk
from tests.support.build import cluster, draft, job, node
from tests.support.lab import find_nomad


def test_previews_come_true_on_a_short_walk(tmp_path):
    result = walk(find_nomad(), seed=1, steps=10, folder=tmp_path)
    assert [text for kind, text in result.faults if kind != "counts"] == []
    assert result.tally["fits"] and result.tally["certain"]


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        (job("web", 2, MemoryMB=400), {"verdict", "certain", "counts"}),
        (changes.StopJob(job("web").key), {"certain", "counts"}),
    ],
)
def test_a_step_in_which_nomad_does_nothing_is_noticed_and_can_be_replayed(change, kinds, tmp_path):
    state = replace(cluster([node("n")], job("web")), blocked={})
    found = preview(state, draft(change))
    only_registered = state.derive(jobs=found.after.jobs.values())
    assert not list(judging.faults(draft(change), found, found.after))
    records.save(tmp_path, draft(change), state, only_registered)
    kept, before, real = records.load(tmp_path)
    assert {kind for kind, _ in judging.faults(kept, preview(before, kept), real)} == kinds
