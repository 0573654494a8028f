"""What ended allocations mean for a plan. Each value is what a real server does."""

from dataclasses import replace

import pytest
from msgspec import structs

from embedded_agent.jobspec.admission import admit
from embedded_agent.model import draft as changes
from embedded_agent.model.node import Drain
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.scheduler.planner import plan, preview
from tests.differential.case import SYSTEM, static_port
from tests.differential.families.history import NEVER_AGAIN
from tests.embedded_agent.scheduler.test_rollouts import CANARY, WEB, fleet, standing, story
from tests.support.build import cluster, draft, job, node
from tests.support.lab import make_job


def first(state, index=0):
    return next(each for each in state.allocations() if each.index == index and not each.canary)


def ended(state, index, status, **rest):
    return state.derive(allocations=[structs.replace(first(state, index), status=status, **rest)])


@pytest.mark.parametrize(("count", "memory", "running"), [(4, 300, 3), (2, 300, 1), (3, 400, 3)])
def test_one_that_failed_for_good_keeps_its_place_until_a_destructive_change(
    count, memory, running
):
    state = ended(cluster(fleet(), job("web", 3, group=NEVER_AGAIN)), 0, "failed")
    found = preview(state, draft(job("web", count, group=NEVER_AGAIN, MemoryMB=memory)))
    assert standing(found) == {"web": (count, running, 0)}
    assert any("1 failed allocation" in each for each in found.warnings) == (running < count)
    assert not preview(found.after, draft(changes.AddNode("n0"))).actions


@pytest.mark.parametrize(("failed", "certain"), [(0, True), (2, False)])
def test_scaling_down_stops_one_that_runs_rather_than_one_that_failed(failed, certain):
    state = ended(cluster(fleet(), job("web", 3)), failed, "failed")
    found = preview(state, draft(job("web", 2)))
    assert [each.certain for each in found.actions if each.kind != "place"] == [certain] * 2
    assert standing(found) == {"web": (2, 2, 0)}


def test_one_that_fails_while_canaries_wait_comes_back_as_its_own_version():
    state = cluster(fleet(), job("web", 3, group=CANARY), job("web", 3, group=CANARY, CPU=200))
    found = preview(ended(state, 0, "failed"), draft(changes.EvaluateJob(WEB)))
    assert story(found) == [(1, "place", "web.app[0]")]
    assert standing(found) == {"web": (3, 4, 3)}


def test_a_canary_does_not_make_up_for_a_lost_allocation():
    old, new = (job("web", 2, group=CANARY, MemoryMB=size) for size in (5000, 1000))
    state = cluster(fleet(2), old, new)
    canary = next(each for each in state.allocations() if each.canary)
    found = preview(state, draft(changes.LoseNode(min(set(state.nodes) - {canary.node_id}))))
    assert (found.verdict, found.lost) == ("does-not-fit", 1)


def test_a_canary_with_nowhere_to_go_is_lost():
    state = cluster(fleet(1), job("web", group=CANARY, MemoryMB=5000)).derive(nodes=[node("spare")])
    state = preview(state, draft(job("web", group=CANARY, MemoryMB=5001))).after
    found = preview(state, draft(changes.DrainNode("spare", Drain(-1))))
    assert (found.verdict, found.lost) == ("does-not-fit", 1)


def test_what_a_purged_job_completed_stops_nothing_of_its_successor():
    batch = job("web", 2, job={"Type": "batch"})
    state = cluster(fleet(), batch)
    left = structs.replace(first(state), id="earlier", status="complete")
    assert not preview(state.derive(allocations=[left]), draft(batch)).actions


@pytest.mark.parametrize(("count", "running"), [(5, 4), (3, 3), (2, 2)])
def test_a_disconnected_allocation_counts_beside_its_successor(count, running):
    state = cluster(fleet(), job("web", 3))
    away = structs.replace(first(state), id="away", status="unknown", replaced=True)
    found = preview(state.derive(allocations=[away]), draft(job("web", count)))
    assert standing(found) == {"web": (count, running, 0)}
    assert (found.verdict == "fits") == (running == count)


@pytest.mark.parametrize(
    ("change", "running"),
    [({}, 3), ({"job": {"Priority": 51}}, 2), ({"MemoryMB": 400}, 3)],
    ids=["none", "in place", "destructive"],
)
def test_an_update_in_place_drops_the_awaited_successor_of_a_disconnected_one(change, running):
    state = ended(cluster(fleet(), job("web", 3)), 0, "unknown")
    found = preview(state, draft(job("web", 3, **change)))
    assert standing(found) == {"web": (3, running, 0)}
    assert (found.verdict == "does-not-fit") == (running < 3)


def test_a_drain_takes_a_canary_and_the_old_allocations_in_any_order():
    old, new = (job("web", 2, group=CANARY, MemoryMB=size) for size in (1300, 1200))
    state = cluster([node("n")], old, new).derive(nodes=[node("spare", memory_mb=1400)])
    drain = draft(changes.DrainNode("n", Drain(60)))
    runs = [plan(state, drain, seed) for seed in range(20)]
    assert {standing(each)["web"] for each in runs} == {(2, 1, 0), (2, 1, 1)}
    assert all(each.checking for each in runs)


@pytest.mark.parametrize(
    ("shape", "rules", "lost"),
    [
        ({"job": SYSTEM}, Rules(), 1),
        ({"job": SYSTEM}, EMBEDDED_RULES, 0),
        ({"job": {"Type": "batch"}, "group": NEVER_AGAIN}, Rules(), 1),
        ({"job": {"Type": "batch"}, "group": NEVER_AGAIN}, Rules((1, 9, 7)), 0),
        ({"job": {"Type": "batch"}}, Rules(), 0),
    ],
)
def test_not_all_that_is_stopped_by_hand_comes_back(shape, rules, lost):
    state = cluster(fleet(1), job("web", **shape), rules=rules)
    assert preview(state, draft(changes.RescheduleAllocation(WEB, first(state).id))).lost == lost


@pytest.mark.parametrize("reserving", [{"reserved": (0,)}, {"reserved_ports": "80"}])
def test_a_node_takes_nothing_while_what_it_reserves_is_held(reserving):
    state = cluster(fleet(1), job("web", group=static_port(80), Cores=1))
    state = state.derive(nodes=fleet(1, **reserving))
    found = preview(state, draft(job("other")))
    assert "reserved core or port rules out 1 node" in found.failures[0].reason
    assert "n0 takes no new work" in found.warnings[0]
    assert preview(state, draft(changes.StopJob(WEB), job("other"))).verdict == "fits"
    assert preview(state.with_rules(EMBEDDED_RULES), draft(job("other"))).verdict == "fits"


def test_sysbatch_work_takes_room_that_is_freed_but_no_node_that_joins():
    sweep = job("sweep", job={"Type": "sysbatch"})
    state = cluster(fleet(1), job("web", MemoryMB=8000), sweep)
    assert not preview(state, draft(changes.AddNode("n0"))).actions
    assert standing(preview(state, draft(changes.StopJob(WEB))))["sweep"] == (1, 1, 0)


def test_sysbatch_work_may_not_run_again_after_a_purge():
    sweep = job("web", job={"Type": "sysbatch"})
    state = ended(cluster(fleet(1), sweep), 0, "complete").derive(without_jobs=[WEB])
    assert preview(state, draft(sweep)).verdict == "may-not-fit"


def test_every_canary_of_a_system_jobs_earlier_version_is_replaced():
    kind = SYSTEM | {"Update": {"MaxParallel": 2, "Canary": 50}}
    old, new = (job("web", job=kind, MemoryMB=size) for size in (50, 60))
    assert standing(preview(cluster(fleet(4), old, new), draft(old))) == {"web": (4, 4, 0)}


@pytest.mark.parametrize(("memory", "placed"), [(300, 0), (400, 1)])
def test_stopped_sysbatch_work_runs_again_only_if_its_tasks_differ(memory, placed):
    state = ended(cluster(fleet(1), job("web", job={"Type": "sysbatch"})), 0, "complete")
    stopped = replace(preview(state, draft(changes.StopJob(WEB))).after, older_jobs={})
    found = preview(stopped, draft(job("web", job={"Type": "sysbatch"}, MemoryMB=memory)))
    assert (found.verdict, len(found.actions)) == ("fits", placed)


@pytest.mark.parametrize(("version", "running"), [((1, 11, 3), 1), ((2, 0, 4), 2)])
def test_from_2_0_4_scaling_down_stops_a_failed_one_with_the_highest_index(version, running):
    state = cluster(fleet(), job("web", 3, group=NEVER_AGAIN), rules=Rules(version))
    found = preview(ended(state, 2, "failed"), draft(job("web", 2, group=NEVER_AGAIN)))
    assert standing(found) == {"web": (2, running, 0)}


@pytest.mark.parametrize(("reschedule", "placed"), [("", 0), ("delayed", 1), ("blocked", 1)])
def test_the_server_says_whether_a_limited_policy_has_attempts_left(reschedule, placed):
    state = cluster(fleet(), job("web", job={"Type": "batch"}))
    state = ended(state, 0, "failed", reschedule=reschedule)
    assert len(preview(state, draft(changes.EvaluateJob(WEB))).actions) == placed


@pytest.mark.parametrize(("healthy", "placed"), [(True, 0), (False, 1)])
def test_a_deployment_reschedules_only_what_fails_before_it_is_healthy(healthy, placed):
    state = cluster(fleet(1), job("web", 2, group=CANARY, MemoryMB=5000))
    found = preview(ended(state, 0, "failed", healthy=healthy), draft(changes.EvaluateJob(WEB)))
    assert [each.new.index for each in found.actions] == [0 if placed else 1]


def test_a_failed_deployment_reschedules_nothing_even_of_a_group_with_no_update_block():
    def web(memory_mb):
        spec = make_job("web", group=CANARY, MemoryMB=memory_mb)
        spec["TaskGroups"] += make_job("", group={"Name": "aux", "Update": {"MaxParallel": 0}})[
            "TaskGroups"
        ]
        return admit(spec)

    state = cluster(fleet(), web(300), web(400))
    state = preview(state, draft(changes.FailDeployment(WEB, state.deployments[WEB].id))).after
    (aux,) = (each for each in state.allocations() if each.group == "aux")
    state = state.derive(allocations=[structs.replace(aux, status="failed")])
    assert not preview(state, draft(changes.EvaluateJob(WEB))).actions


def test_a_canary_does_not_take_an_index_that_two_allocations_have():
    state = cluster([node("only", cores=8)], job("web", 3, group=CANARY))
    twin = structs.replace(first(state, 1), name=first(state, 0).name)
    update = draft(job("web", 3, group=CANARY, MemoryMB=400))
    canaries = (
        preview(each, update).actions[0] for each in (state, state.derive(allocations=[twin]))
    )
    assert [(each.new.index, each.certain) for each in canaries] == [(0, True), (1, False)]
