import gc
import weakref
from random import Random

import pytest

from embedded_agent.model import cpuset
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Score
from embedded_agent.model.rules import EMBEDDED_RULES, Pool, Rules
from embedded_agent.scheduler.placement.walk import Walk
from embedded_agent.scheduler.planner import plan, preview
from embedded_agent.scheduler.simulation import Run
from embedded_agent.scheduler.staging import stage
from tests.differential.case import ONE_PER_NODE, constraint, static_port, task
from tests.support.build import cluster, draft, job, node

EVERYONE_PREEMPTS = Rules(preempting=("service", "batch", "system", "sysbatch"))


def cores_given(found):
    return [cpuset.show(action.cores) for action in found.actions if action.kind == "place"]


def evicted(found):
    return sorted(action.old.job.id for action in found.actions if action.kind == "evict")


def test_nomad_takes_the_lowest_free_cores_and_is_warned_about():
    state = cluster([node("n", numa_nodes=2, reserved=(0, 2))])
    found = preview(state, draft(job("db", 2, Cores=3)))
    assert cores_given(found) == ["1,3-4", "5-7"]
    assert all(action.certain for action in found.actions)
    assert "1 allocation straddle NUMA nodes" in found.warnings[0]


@pytest.mark.parametrize(
    ("affinity", "cores", "expected"),
    [("none", 4, ["1-4"]), ("prefer", 4, ["4-7"]), ("prefer", 5, ["1,4-7"]), ("require", 5, [])],
)
def test_the_embedded_cluster_honours_numa(affinity, cores, expected):
    state = cluster([node("n", numa_nodes=2, reserved=(0,))], rules=EMBEDDED_RULES)
    found = preview(state, draft(job("db", Cores=cores, NUMA={"Affinity": affinity})))
    assert cores_given(found) == expected


def test_the_community_edition_refuses_numa():
    with pytest.raises(NomadtuiError, match="requires Nomad Enterprise"):
        plan(cluster([node("n")]), draft(job("db", Cores=1, NUMA={"Affinity": "prefer"})))


def test_an_unknown_pool_is_refused_with_the_near_miss():
    state = cluster([node("n")], rules=Rules(pools={"default": Pool(), "gpus": Pool()}))
    with pytest.raises(NomadtuiError, match='did you mean "gpus"'):
        plan(state, draft(job("web", job={"NodePool": "gpu"})))


@pytest.mark.parametrize(
    ("rules", "placed"), [(Rules(), 8), (Rules(version=(1, 7, 7)), 7), (EMBEDDED_RULES, 7)]
)
def test_only_newer_nomads_lend_out_a_reserved_cores_mhz(rules, placed):
    state = cluster([node("n", reserved=(0,))], rules=rules)
    assert len(preview(state, draft(job("web", 9, CPU=1000))).actions) == placed


def test_tasks_that_never_run_together_share_their_room():
    tasks = [task("main", MemoryMB=1000), task("setup", "prestart", MemoryMB=4000)]
    tasks.append(task("proxy", "prestart", sidecar=True, MemoryMB=96))
    found = preview(cluster([node("n")]), draft(job("web", 3, group={"Tasks": tasks})))
    assert [action.new.memory_mb for action in found.actions] == [4096, 4096]


@pytest.mark.parametrize(("algorithm", "winner"), [(None, "busy"), ("spread", "idle")])
def test_a_pool_may_override_the_algorithm(algorithm, winner):
    rules = Rules(pools={"default": Pool(algorithm)})
    state = cluster([node("busy")], job("old", CPU=4000), rules=rules).derive(nodes=[node("idle")])
    assert preview(state, draft(job("web"))).actions[0].node.name == winner


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"Cores": 9}, "needs 9 free cores; the most on any node is 8 (large)"),
        ({"MemoryMB": 9216}, "needs 9 GiB of memory; the most on any node is 7892 MiB"),
        ({"group": static_port(80)}, "needs port 80, which is taken on every node"),
        ({"Devices": [{"Name": "gpu"}]}, "no node has 1 gpu"),
        ({"job": {"Datacenters": ["dc9"]}}, "no node is in the datacenter dc9"),
        ({"job": {"Constraints": [constraint("${meta.a}", "=", "b")]}}, "no node meets ${meta.a}"),
        ({"count": 3, "group": ONE_PER_NODE}, "distinct_hosts rules out 2 nodes"),
    ],
)
def test_a_failure_says_why_in_numbers(request_, reason):
    state = cluster([node("small", 4), node("large")], job("proxy", 2, group=static_port(80)))
    found = preview(state, draft(job("web", **request_)))
    assert found.verdict == "does-not-fit"
    assert found.failures[0].reason.startswith(reason)


@pytest.mark.parametrize(("mhz", "expected"), [(3000, ["a", "c"]), (5000, ["a", "b"])])
def test_victims_are_nomads_and_not_the_fewest(mhz, expected):
    tenants = [("a", 10, 1000), ("b", 20, 4000), ("c", 20, 2000)]
    jobs = [job(name, job={"Priority": level}, CPU=size) for name, level, size in tenants]
    state = cluster([node("n")], *jobs, rules=EVERYONE_PREEMPTS)
    found = preview(state, draft(job("high", job={"Priority": 80}, CPU=mhz)))
    assert evicted(found) == expected
    assert (found.verdict, found.lost) == ("does-not-fit", 1)  # "a" fits in what is left


@pytest.mark.parametrize(
    ("rules", "expected"), [(EVERYONE_PREEMPTS, []), (EMBEDDED_RULES, ["low"])]
)
def test_only_the_embedded_cluster_evicts_for_cores(rules, expected):
    state = cluster([node("n")], job("low", job={"Priority": 20}, Cores=6), rules=rules)
    assert evicted(preview(state, draft(job("high", Cores=4)))) == expected


def test_cores_that_must_lie_together_are_won_on_the_numa_node_that_loses_least():
    low = [job(name, job={"Priority": 20}, Cores=2) for name in "abc"]  # 6 and 7 stay free
    state = cluster([node("n", numa_nodes=2)], *low, rules=EMBEDDED_RULES)
    high = draft(job("high", Cores=4, NUMA={"Affinity": "require"}))
    assert [evicted(plan(state, high, seed)) for seed in range(20)] == [["c"]] * 20


OWN_PORT, SHARED_PORT = static_port(80), static_port(80, IgnoreCollision=True)


@pytest.mark.parametrize(
    ("held", "count", "asked", "verdict", "warned"),
    [
        ([SHARED_PORT], 2, SHARED_PORT, "fits", False),
        ([OWN_PORT], 1, SHARED_PORT, "fits", True),
        ([OWN_PORT], 2, SHARED_PORT, "may-not-fit", True),
        ([OWN_PORT, SHARED_PORT], 1, {}, "may-not-fit", True),
    ],
)
def test_a_port_that_only_some_holders_share_leaves_its_node_to_chance(
    held, count, asked, verdict, warned
):
    state = cluster([node("n")], *(job(f"old{n}", group=each) for n, each in enumerate(held)))
    found = preview(state, draft(job("web", count, group=asked)))
    assert (found.verdict, any("port 80" in each for each in found.warnings)) == (verdict, warned)


def test_a_run_is_freed_with_no_collection():
    low = job("low", 4, job={"Priority": 20}, CPU=2000)
    state = cluster([node("n")], low, rules=EVERYONE_PREEMPTS)
    gc.disable()
    try:
        run = Run(stage(state, draft(job("high", CPU=4000))), 0)
        assert any(action.kind == "evict" for action in run.world.actions)
        world = weakref.ref(run.world)
        del run
        assert world() is None
    finally:
        gc.enable()


def test_evicting_too_little_places_nothing():
    low = job("low", 4, job={"Priority": 20}, CPU=1000)
    state = cluster([node("n")], low, rules=EVERYONE_PREEMPTS)
    found = preview(state, draft(job("high", 2, CPU=4000)))
    assert (found.actions, found.failures[0].unplaced) == ((), 2)
    assert "evicts too little" in found.failures[0].reason


def test_a_node_that_is_freed_during_a_walk_may_lie_behind_it():
    def meets_it_again(seed):
        freed = []
        walk = Walk("abcde", Random(seed), freed)
        walk.sample(2, lambda each: None if each == "a" else Score(1, each))
        freed.append("a")
        return "a" in [each.node for each in walk.sample(3, lambda each: Score(1, each))[0]]

    assert set(map(meets_it_again, range(40))) == {True, False}
