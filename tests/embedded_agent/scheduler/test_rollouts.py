from dataclasses import replace

import pytest
from msgspec import structs

from embedded_agent.jobspec.admission import admit
from embedded_agent.model import cpuset
from embedded_agent.model import draft as changes
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Drain
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.scheduler.planner import plan, preview
from tests.differential.case import ONE_PER_NODE, SYSTEM, constraint, task, task_of
from tests.support.build import cluster, draft, job, node
from tests.support.lab import make_job

WEB = JobKey("default", "web")
CANARY = {"Update": {"Canary": 1}}


def fleet(size=3, **shape):
    return [node(f"n{number}", **shape) for number in range(size)]


def story(found):
    return [(action.wave, action.kind, action.allocation.name) for action in found.actions]


def standing(found):
    return {each.job.id: (each.wanted, each.running, each.outdated) for each in found.outcome}


def test_a_rollout_that_nomads_dry_run_passes_stalls():
    state = cluster(fleet(reserved=(0,)), job("db", 4, Cores=2))
    found = preview(state, draft(job("db", 4, Cores=4)))
    assert (found.verdict, found.headline) == ("does-not-fit", "The rollout stalls at 3 of 4")
    assert story(found) == [(n + 1, "replace", f"db.app[{n}]") for n in range(3)]
    assert found.actions[0].reason == "cores 2 → 4"
    assert (found.failures[0].wave, found.failures[0].name, found.lost) == (4, "db.app[3]", 0)


def test_a_stalled_rollout_goes_on_when_a_node_is_added():
    state = cluster(fleet(reserved=(0,)), job("db", 4, Cores=2), job("db", 4, Cores=4))
    found = preview(state, draft(changes.AddNode("n0")))
    assert story(found) == [(1, "replace", "db.app[3]")]
    assert found.after.deployments["default", "db"].status == "successful"


def test_blocked_new_allocations_slow_the_waves_and_do_not_stop_them():
    group = {"Update": {"MaxParallel": 3}}
    state = cluster(fleet(1), job("web", 3, group=group, MemoryMB=2500))
    found = preview(state, draft(job("web", 5, group=group, MemoryMB=2600)))
    assert (standing(found), found.waves) == ({"web": (5, 3, 0)}, 3)


def test_a_system_update_that_fits_nowhere_loses_every_allocation():
    state = cluster(fleet(), job("agent", job=SYSTEM))
    found = preview(state, draft(job("agent", job=SYSTEM, MemoryMB=9000)))
    assert (found.lost, found.headline) == (3, "3 running allocations of agent are lost")
    assert all(action.kind == "stop" and action.certain for action in found.actions)


def test_an_unchanged_job_changes_nothing():
    state = cluster(fleet(), job("web", 3))
    found = preview(state, draft(job("web", 3)))
    assert (found.actions, found.verdict, found.after.jobs[WEB].version) == ((), "fits", 0)


def test_scaling_down_stops_the_highest_and_updates_the_rest_in_place():
    found = preview(cluster(fleet(), job("web", 3)), draft(job("web", 2)))
    kinds = [(kind, name) for _, kind, name in story(found)]
    assert kinds == [("stop", "web.app[2]"), ("update", "web.app[0]"), ("update", "web.app[1]")]
    assert all(action.certain for action in found.actions)


@pytest.mark.parametrize(("version", "kind"), [((1, 9, 7), "replace"), ((1, 11, 3), "update")])
def test_a_new_spread_was_destructive_before_1_10(version, kind):
    state = cluster(fleet(), job("web"), rules=Rules(version=version))
    spread = {"Spreads": [{"Attribute": "${node.datacenter}"}]}
    assert preview(state, draft(job("web", group=spread))).actions[0].kind == kind


def test_canaries_wait_for_promotion_unless_it_is_previewed():
    state = cluster(fleet(), job("web", 2, group=CANARY))
    bigger = job("web", 2, group=CANARY, MemoryMB=400)
    waiting = preview(state, draft(bigger))
    assert standing(waiting) == {"web": (2, 3, 2)}
    assert waiting.outcome[0].awaiting_promotion and waiting.verdict == "fits"
    rest = [("stop", "web.app[0]"), ("replace", "web.app[1]")]
    assert [each[1:] for each in story(preview(state, draft(bigger, promote=True)))[1:]] == rest
    promoted = preview(waiting.after, draft(changes.PromoteJob(WEB)))
    assert [each[1:] for each in story(promoted)] == rest
    assert not any(each.canary for each in promoted.after.allocations())


def awaiting_promotion():
    state = cluster(fleet(), job("web", 2, group=CANARY))
    waiting = preview(state, draft(job("web", 2, group=CANARY, MemoryMB=400))).after
    return state.jobs[WEB], waiting, waiting.deployments[WEB].id


def test_failing_a_deployment_stops_its_canaries_and_is_no_misfit():
    _, waiting, deployment = awaiting_promotion()
    failed = preview(waiting, draft(changes.FailDeployment(WEB, deployment)))
    assert [(each.kind, each.old.canary) for each in failed.actions] == [("stop", True)]
    assert (failed.verdict, standing(failed)) == ("fits", {"web": (2, 2, 2)})
    assert not failed.outcome[0].awaiting_promotion
    assert failed.after.deployments[WEB].status == "failed"
    with pytest.raises(NomadtuiError, match="is over"):
        preview(failed.after, draft(changes.FailDeployment(WEB, deployment)))


def test_a_failed_deployment_that_reverts_rolls_the_stable_version_out():
    stable, waiting, deployment = awaiting_promotion()
    reverted = preview(waiting, draft(changes.FailDeployment(WEB, deployment, stable)))
    assert sorted(each.kind for each in reverted.actions) == ["stop", "update", "update"]
    assert (standing(reverted), reverted.after.jobs[WEB].version) == ({"web": (2, 2, 0)}, 2)


def test_a_deployment_is_not_failed_along_with_another_change_to_its_job():
    _, waiting, deployment = awaiting_promotion()
    both = draft(changes.PromoteJob(WEB), changes.FailDeployment(WEB, deployment))
    with pytest.raises(NomadtuiError, match="no other change"):
        preview(waiting, both)


def test_a_drain_is_staged_ahead_of_a_job_that_could_land_on_its_node():
    run, drain = *draft(job("web")).changes, changes.DrainNode("n")
    assert changes.Draft().stage(run).stage(drain).changes == (drain, run)


def test_what_moves_while_canaries_wait_keeps_its_version():
    state = cluster(fleet(1), job("web", 2, group=CANARY), job("web", 2, group=CANARY, CPU=200))
    found = preview(state.derive(nodes=[node("spare")]), draft(changes.DrainNode("n0")))
    assert standing(found) == {"web": (2, 3, 2)}
    assert {each.node_id for each in found.after.allocations()} == {"spare"}


def test_a_paused_deployment_places_nothing():
    state = cluster(fleet(1), job("web", 4, MemoryMB=3000))
    paused = {WEB: structs.replace(state.deployments[WEB], status="paused")}
    roomy = replace(state.derive(nodes=[node("spare")]), deployments=paused)
    found = preview(roomy, draft(changes.EvaluateJob(WEB)))
    assert not found.actions and "deployment is paused" in found.failures[0].reason


def test_a_drain_moves_services_in_turn_then_batch_work_then_system_jobs():
    jobs = job("web", 2), job("agent", job=SYSTEM), job("crunch", job={"Type": "batch"})
    state = cluster(fleet(1), *jobs).derive(nodes=[node("spare")])
    found = preview(state, draft(changes.DrainNode("n0")))
    assert story(found)[:4] == [
        (1, "migrate", "web.app[0]"),
        (2, "migrate", "web.app[1]"),
        (3, "stop", "crunch.app[0]"),
        (4, "stop", "agent.app[0]"),
    ]
    assert (found.lost, found.failures[0].job.id) == (1, "crunch")
    assert not found.after.nodes["n0"].eligible and found.after.nodes["n0"].drain is None


def test_a_drain_with_no_room_and_no_deadline_stops_one_and_waits():
    found = preview(cluster(fleet(1), job("web", 3)), draft(changes.DrainNode("n0", Drain(0))))
    assert (standing(found), found.lost) == ({"web": (3, 2, 0)}, 1)
    assert "waits for 2 allocations" in found.warnings[0]
    assert found.after.nodes["n0"].drain


def test_room_that_is_freed_goes_to_a_job_that_was_blocked():
    state = cluster(fleet(1), job("web", MemoryMB=6000), job("waiting", MemoryMB=6000))
    found = preview(state, draft(changes.StopJob(WEB, purge=True)))
    assert story(found) == [(1, "stop", "web.app[0]"), (2, "place", "waiting.app[0]")]
    assert WEB not in found.after.jobs


def test_a_failed_allocation_is_replaced_away_from_its_node():
    state = cluster(fleet(2), job("web"))
    failed = structs.replace(next(state.allocations()), status="failed")
    (action,) = preview(state.derive(allocations=[failed]), draft(job("web"))).actions
    assert action.node.id != failed.node_id
    assert ("node-reschedule-penalty", -1) in action.scores[1].parts


def test_a_sticky_disk_keeps_its_node_for_certain():
    sticky = {"EphemeralDisk": {"Sticky": True}}
    state = cluster(fleet(9), job("web", group=sticky))
    (action,) = preview(state, draft(job("web", group=sticky, CPU=200))).actions
    assert action.node is action.from_node and action.certain


def test_reserving_a_held_core_moves_its_allocation():
    state = cluster(fleet(1), job("db", 2, Cores=2), rules=EMBEDDED_RULES)
    (action,) = preview(state, draft(changes.ReserveCores("n0", cpuset.of([0])))).actions
    assert (action.kind, cpuset.show(action.cores)) == ("migrate", "1,4")


def test_a_periodic_job_previews_one_launch_and_registers_none():
    periodic = {
        "Type": "batch",
        "Periodic": {"Enabled": True, "SpecType": "cron", "Spec": "@daily"},
    }
    found = preview(cluster(fleet()), draft(job("web", 2, job=periodic)))
    assert len(found.actions) == 2 and "one launch" in found.warnings[0]
    assert WEB in found.after.jobs and not list(found.after.allocations())
    launched = preview(found.after, draft(changes.LaunchJob(WEB))).after
    assert {launched.jobs[each.job].parent_id for each in launched.allocations()} == {"web"}


def test_a_lifecycle_that_changes_in_place_changes_the_room_that_is_held():
    old, new = (
        {"Tasks": [task("a", MemoryMB=1000), task("b", hook, MemoryMB=900)]}
        for hook in ("prestart", "")
    )
    found = preview(cluster(fleet(1), job("web", 2, group=old)), draft(job("web", 9, group=new)))
    assert standing(found) == {"web": (9, 4, 0)}


def test_an_eviction_makes_room_under_a_nodes_limit_on_allocations():
    state = cluster(fleet(1, max_allocs=1), job("web", job={"Priority": 20}))
    found = preview(state, draft(job("agent", job=SYSTEM)))
    assert standing(found) == {"agent": (1, 1, 0), "web": (1, 0, 0)}


def test_a_system_job_with_another_name_starts_afresh():
    state = cluster(fleet(1), job("agent", job=SYSTEM))
    found = preview(state, draft(job("agent", job=SYSTEM | {"Name": "probe"})))
    assert story(found) == [(1, "stop", "agent.app[0]"), (1, "place", "probe.app[0]")]


def test_no_stop_is_certain_where_a_system_update_evicts_too_little():
    def agent(memory_mb):
        spec = make_job("agent", job=SYSTEM, MemoryMB=memory_mb)
        spec["TaskGroups"] += make_job("", group={"Name": "other"})["TaskGroups"]
        return admit(spec)

    state = cluster(fleet(1), agent(300), job("web", job={"Priority": 20}, MemoryMB=3000))
    found = preview(state, draft(agent(8000)))
    assert found.verdict == "does-not-fit" and "evicts too little" in found.warnings[0]
    assert not any(action.certain for action in found.actions)


def test_a_storage_plugin_is_drained_last():
    plugin = make_job("disks")
    task_of(plugin)["CSIPluginConfig"] = {"ID": "disks", "Type": "controller"}
    state = cluster(fleet(1), admit(plugin), job("web", 2)).derive(nodes=[node("spare")])
    assert story(preview(state, draft(changes.DrainNode("n0"))))[-1][2] == "disks.app[0]"


def test_either_a_change_or_a_drain_may_reach_a_job_first():
    state = cluster(fleet(2), job("web", 2, MemoryMB=5000))
    home = next(each.node_id for each in state.allocations() if each.index == 0)
    both = draft(job("web", 1, MemoryMB=5000), changes.DrainNode(home))
    plans = [plan(state, both, seed) for seed in range(8)]
    assert {each.allocation.index for found in plans for each in found.actions[:1]} == {0, 1}
    assert all(found.checking for found in plans) and preview(state, both).verdict == "fits"


def test_a_job_may_land_on_a_node_that_is_closed_after_it():
    state, closing = cluster(fleet(2)), changes.SetEligibility("n0", False)
    assert preview(state, draft(closing, job("web"))).actions[0].certain
    assert not preview(state, draft(job("web"), closing)).actions[0].certain


def test_batch_work_on_several_draining_nodes_is_lost_with_a_warning():
    state = cluster(fleet(2), job("crunch", 2, job={"Type": "batch"}, MemoryMB=5000))
    found = preview(state, draft(changes.DrainNode("n0"), changes.DrainNode("n1")))
    assert found.lost == 2 and "may bring back" in found.warnings[0]


def test_an_update_in_place_is_thrown_away_with_the_placement_that_overfills_its_node():
    low = job("low", job={"Priority": 20}, MemoryMB=1024)
    jobs = job("web", MemoryMB=4096), job("peer", MemoryMB=2048), low
    state = cluster(fleet(1), *jobs, rules=Rules(preempting=("service",)))
    found = preview(state, draft(job("web", 2, MemoryMB=4096)))
    assert (found.actions, standing(found)) == ((), {"web": (2, 1, 1)})
    assert "evicts too little" in found.failures[0].reason


def test_an_update_in_place_is_not_certain_where_its_job_may_evict():
    low = job("low", 4, job={"Priority": 20}, MemoryMB=2500)
    state = cluster(fleet(2), job("web", MemoryMB=256), low, rules=Rules(preempting=("service",)))
    alone = make_job("web", job={"Priority": 60}, MemoryMB=256)
    aux = make_job("", 2, group={"Name": "aux"}, MemoryMB=4000)["TaskGroups"]
    with_aux = alone | {"TaskGroups": alone["TaskGroups"] + aux}
    for spec, is_certain in ((alone, True), (with_aux, False)):
        found = preview(state, draft(admit(spec)))
        assert [each.certain for each in found.actions if each.kind == "update"] == [is_certain]


def test_a_system_job_ignores_distinct_hosts():
    spec = make_job("agent", job=SYSTEM | ONE_PER_NODE)
    spec["TaskGroups"] += make_job("", group={"Name": "logs"})["TaskGroups"]
    found = preview(cluster(fleet(1)), draft(admit(spec)))
    assert (found.verdict, len(found.actions)) == ("fits", 2)


def narrowed_to(node_class, rules):
    nodes = [node(f"n{number}", node_class="ab"[number % 2]) for number in range(6)]
    state = cluster(nodes, job("agent", job=SYSTEM), rules=rules)
    only = {"Constraints": [constraint("${node.class}", "=", node_class)]}
    return preview(state, draft(job("agent", job=SYSTEM, group=only)))


@pytest.mark.parametrize(("version", "left"), [((1, 11, 3), 1), ((1, 9, 7), 0)])
def test_a_system_job_that_narrows_fits_though_it_may_linger(version, left):
    found = narrowed_to("a", Rules(version))
    assert (found.verdict, standing(found)) == ("fits", {"agent": (3, 3 + left, left)})
    assert [each.code for each in found.notices] == ["system-job-lingers"] * left


@pytest.mark.parametrize(("version", "lost"), [((1, 11, 3), 1), ((1, 9, 7), 6)])
def test_a_system_job_that_suits_no_node_any_more_loses_all_that_is_stopped(version, lost):
    found = narrowed_to("typo", Rules(version))
    assert (found.verdict, found.lost) == ("does-not-fit", lost)


def test_a_system_jobs_waiting_group_takes_the_room_that_its_other_groups_update_frees():
    def agent(memory_mb):
        spec = make_job("agent", job=SYSTEM, MemoryMB=memory_mb)
        spec["TaskGroups"] += make_job("", group={"Name": "logs"}, MemoryMB=5000)["TaskGroups"]
        return admit(spec)

    state = cluster(fleet(1), job("agent", job=SYSTEM, MemoryMB=5000), agent(5000))
    found = preview(state, draft(agent(5001)))
    assert {each.group: each.running for each in found.outcome} == {"app": 0, "logs": 1}
