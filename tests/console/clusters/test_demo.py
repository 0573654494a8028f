from collections import Counter

import pytest

from console.clusters.demo import DemoCluster
from console.clusters.demo.faults import TRAIN
from console.clusters.protocol import Unsupported
from console.committing.expectation import PlanChanged
from embedded_agent.model.draft import Draft, DrainNode, EvaluateJob, LoseNode, StopJob
from embedded_agent.model.job import JobKey
from embedded_agent.scheduler.planner import preview
from tests.support.cli import EXAMPLES, nomadtui
from tests.support.commits import commit


def test_it_is_the_same_on_every_run():
    first, second = (nomadtui("status", "--demo", "--format", "json").out for _ in range(2))
    assert first == second


@pytest.mark.parametrize("nodes", [1, 12, 250])
def test_each_node_has_ten_allocations_that_fit(nodes):
    state = DemoCluster(nodes).load()
    up = [node.id for node in state.nodes.values() if node.status == "ready"]
    assert len(up) == nodes
    for usage in map(state.usage, up):
        held = usage.allocations
        assert len(held) == 10
        assert min(usage.free_mhz, usage.free_memory_mb, usage.free_disk_mb) >= 0
        assert sum(a.cores for a in held) == usage.node.topology.usable ^ usage.free_cores
        taken = [p.number for a in held for p in a.ports] + [d for a in held for d in a.devices]
        assert len(taken) == len(set(taken))


@pytest.mark.parametrize("nodes", [1, 12, 130])
def test_it_starts_settled(nodes):
    state = DemoCluster(nodes).load()
    plan = preview(state, Draft(tuple(EvaluateJob(key) for key in state.jobs if key != TRAIN)))
    assert (plan.verdict, plan.actions) == ("fits", ())


def test_the_fleet_is_varied():
    nodes = DemoCluster().load().nodes.values()
    cores = [core for node in nodes for core in node.topology.cores]
    assert {core.state for core in cores} == {"usable", "reserved", "offline"}
    assert {core.grade for core in cores} == {"performance", "efficiency"}
    assert {len(node.topology.numa_cores) for node in nodes} == {1, 2, 4}
    assert any(node.devices for node in nodes)


def test_a_drain_shows_migrations():
    plan = nomadtui("plan", "--demo", "--drain", "node-1", "--format", "json").json
    assert plan["verdict"] == "fits"
    assert Counter(each["kind"] for each in plan["actions"]) == {"migrate": 9, "stop": 1}


def test_the_db_example_evicts_and_differs_only_in_its_size():
    plan = nomadtui("plan", "--demo", EXAMPLES / "db.nomad.hcl", "--format", "json").json
    assert {each["field"] for each in plan["diff"]} == {"Resources.Cores", "Resources.MemoryMB"}
    assert plan["verdict"] == "fits"
    assert {"replace", "evict", "place"} == {each["kind"] for each in plan["actions"]}


def test_a_commit_lasts_in_memory_and_checks_its_state():
    demo, calls = DemoCluster(), []
    draft = Draft((StopJob(JobKey("default", "db")),))
    plan = preview(demo.load(), draft)
    demo.watch(lambda: calls.append(demo.state))
    assert commit(demo, draft, plan).done == draft.changes
    assert calls == [demo.load()]
    assert not any(each.live for each in demo.state.allocations_of(JobKey("default", "db")))
    with pytest.raises(PlanChanged):
        commit(demo, draft, plan)


@pytest.mark.parametrize(
    ("read_only", "change", "words"),
    [(True, DrainNode, "read-only"), (False, LoseNode, "supposes")],
)
def test_the_cluster_itself_refuses_what_cannot_be_committed(read_only, change, words):
    demo = DemoCluster(read_only=read_only)
    state = demo.load()
    draft = Draft((change(state.find_node("node-2").id),))
    with pytest.raises(Unsupported, match=words):
        commit(demo, draft, preview(state, draft))
    assert demo.state is state
