import json
from functools import reduce

import pytest

from embedded_agent.analysis.editor_limits import editor_limits
from embedded_agent.analysis.suggestions.nearest_fit import smallest_first, suggestions
from embedded_agent.jobspec.admission import admit
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.sources import load_source
from embedded_agent.model.draft import Draft, DrainNode, RunJob
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.scheduler.planner import Stopped, preview
from tests.support.build import cluster, draft, job, node
from tests.support.cli import job_file
from tests.support.lab import make_job

RACK = {"Constraints": [{"LTarget": "${meta.rack}", "Operand": "=", "RTarget": "a"}]}


def suggested(state, *changes):
    """By their words. Each is checked, both as it is staged and as `--set` would apply it."""
    staged = draft(*changes)
    found = smallest_first(suggestions(preview(state, staged), staged))
    for each in found:
        assert preview(state, reduce(Draft.stage, each.changes, staged)).verdict == "fits"
        if each.settings:
            runs = apply_settings(staged.jobs, each.settings, state.rules)
            assert preview(state, reduce(Draft.stage, runs, staged)).verdict == "fits"
    return {each.words: each for each in found}


def test_the_largest_amount_and_count_and_the_fewest_nodes_come_smallest_first():
    found = suggested(cluster([node("a"), node("b")]), job("db", 5, MemoryMB=3000))
    assert list(found) == ["memory = 2730", "count = 4", "one more node like a"]
    assert found["memory = 2730"].settings == ["app/main.memory=2730"]


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"Cores": 9}, "cores = 8"),
        ({"CPU": 9000}, "cpu = 8000"),
        ({"group": {"EphemeralDisk": {"SizeMB": 150_000}}}, "disk = 100000"),
        ({"Cores": 12, "MemoryMB": 30_000}, "cores = 8 and memory = 8192"),
        ({"Devices": [{"Name": "gpu", "Count": 4}]}, "devices = gpu=2"),
        ({"Cores": 6, "NUMA": {"Affinity": "require"}}, "numa = prefer"),
        ({"group": RACK}, "the constraint ${meta.rack} = a dropped"),
        ({"job": {"Datacenters": ["dcl"]}}, 'datacenters = ["dc1"]'),
        (
            {"group": {"Networks": [{"ReservedPorts": [{"Label": "ssh", "Value": 22}]}]}},
            "a dynamic port for 22",
        ),
    ],
)
def test_each_way_is_found(asked, words):
    one = node("a", numa_nodes=2, gpus=2, reserved_ports="22", simulated=True)
    assert words in suggested(cluster([one], rules=EMBEDDED_RULES), job("db", **asked))


def test_a_higher_priority_says_who_is_evicted():
    low = job("low", MemoryMB=4000, job={"Priority": 45})
    state = cluster([node("a")], low, rules=Rules(preempting=("service",)))
    assert "priority = 55" not in suggested(state, job("db", MemoryMB=6000))  # low would be lost
    roomier = state.derive(nodes=[node("b", memory_mb=4096)])
    assert (
        suggested(roomier, job("db", MemoryMB=6000))["priority = 55"].price == "evicts low.app[0]"
    )


def test_a_rollout_with_no_room_for_canaries_fits_with_fewer():
    update = {"Update": {"MaxParallel": 1, "Canary": 2}}
    state = cluster([node("a", 7)], job("db", 2, Cores=2, group=update))
    assert (
        next(iter(suggested(state, job("db", 2, Cores=2, MemoryMB=64, group=update))))
        == "canary = 1"
    )


def test_several_groups_that_are_short_are_all_mended():
    spec = make_job("db", Cores=9)
    other = make_job("db", MemoryMB=9000, CPU=10, group={"Name": "side"})["TaskGroups"]
    state = cluster([node("a"), node("b", 1, memory_mb=8500)])
    found = suggested(state, admit(spec | {"TaskGroups": spec["TaskGroups"] + other}))
    assert {"app/main.cores=8", "side/main.memory=8500"} in [
        set(e.settings) for e in found.values()
    ]


def test_with_several_jobs_a_setting_names_its_job():
    found = suggested(cluster([node("a")]), job("web", Cores=2), job("db", Cores=9))
    assert found["db:cores = 6"].settings == ["db:app/main.cores=6"]


def test_a_drain_that_strands_work_fits_with_more_nodes():
    state = cluster([node("a"), node("b")], job("db", 4, Cores=4))
    assert list(suggested(state, DrainNode("a"), DrainNode("b"))) == ["2 more nodes like a"]


def test_nothing_is_suggested_that_only_may_fit():
    volume = {"Name": "v", "Type": "csi", "Source": "v"}
    volume |= {"AccessMode": "single-node-writer", "AttachmentMode": "file-system"}
    assert (
        suggested(cluster([node("a")]), job("db", Cores=9, group={"Volumes": {"v": volume}})) == {}
    )


def test_a_dropped_constraint_leaves_the_text_of_the_file_and_keeps_the_edits(tmp_path):
    rule = 'constraint {\n      attribute = "${meta.rack}"\n      value = "a"\n    }'
    source = load_source(str(job_file(tmp_path, group=rule)))
    [run] = apply_settings([RunJob(read_job(source), source=source)], ["g.count=2"])
    [found] = suggested(cluster([node("a")]), run).values()
    [changed] = found.changes
    assert "constraint" not in changed.source.text
    assert (changed.job.groups[0].count, changed.edits) == (2, run.edits)


def test_a_datacenter_is_mended_in_a_json_file_too(tmp_path):
    path = tmp_path / "db.json"
    path.write_text(json.dumps({"Job": make_job("db", job={"Datacenters": ["dcl"]})}))
    source = load_source(str(path))
    [found] = suggested(cluster([node("a")]), RunJob(read_job(source), source=source)).values()
    assert json.loads(found.changes[0].source.text)["Job"]["Datacenters"] == ["dc1"]


def test_a_search_can_be_given_up():
    staged = draft(job("db", Cores=9))
    with pytest.raises(Stopped):
        list(suggestions(preview(cluster([node("a")]), staged), staged, lambda: True))


def reached(state, wanted):
    staged = draft(wanted)
    found = editor_limits(preview(state, staged), staged, staged.jobs[0])
    return {each.field.name: each.most if each.planned else f"~{each.most}" for each in found}


def test_each_value_reaches_as_far_as_the_plan_fits():
    state = cluster([node("a"), node("b")], job("db", 3, Cores=2, MemoryMB=1000))
    found = reached(state, job("db", 3, Cores=2, MemoryMB=1000))
    assert found == {"count": 8, "cores": 4, "memory": 4096, "disk": 50_000}


def test_where_it_does_not_fit_only_the_values_that_could_mend_it_have_a_reach():
    assert reached(cluster([node("a")]), job("db", 3, Cores=4)) == {"count": 2, "cores": 2}


def test_limits_and_suggestions_cover_the_rollout_past_a_manual_promotion():
    """A canary of 6,000 MiB fits on the spare node, but the two of them never fit together."""
    canary = {"Update": {"MaxParallel": 1, "Canary": 1}}
    state = cluster([node("a", memory_mb=4000)], job("web", 2, MemoryMB=1000, group=canary))
    state = state.derive(nodes=[node("spare", memory_mb=6000)])
    assert reached(state, job("web", 2, MemoryMB=1001, group=canary))["memory"] == 4000
    assert "memory = 4000" in suggested(state, job("web", 2, MemoryMB=6000, group=canary))


def test_a_very_large_count_is_taken_from_the_headroom():
    assert reached(cluster([node("a")]), job("db", CPU=1, MemoryMB=10))["count"] == "~333"
