"""Which other jobs a draft wakes, and who gets the room. Each value is what a real server does."""

from dataclasses import replace

import pytest
from msgspec import structs

from embedded_agent.jobspec.admission import admit
from embedded_agent.model import draft as changes
from embedded_agent.model.allocation import BlockedEvaluation
from embedded_agent.model.job import JobKey
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.planner import preview
from tests.differential.case import ONE_PER_NODE, SYSTEM, constraint
from tests.embedded_agent.scheduler.test_rollouts import standing
from tests.support.build import draft, job, node
from tests.support.lab import make_job

PREEMPTING = Rules(preempting=("service", "batch", "system"))


def lived_in(nodes, *jobs, rules=None):
    """A cluster that says which jobs are blocked, as a real one does."""
    state = ClusterState(rules or Rules(), blocked={}).derive(nodes=nodes)
    for each in jobs:
        state = preview(state, draft(each)).after
    return state


def stop(name):
    return draft(changes.StopJob(JobKey("default", name)))


def crashed(state, name, node_id):
    (running,) = (a for a in state.allocations_on(node_id) if a.job.id == name)
    return state.derive(allocations=[structs.replace(running, status="failed")])


def placed(found):
    return [(each.new.job.id, each.node.name) for each in found.actions if each.kind == "place"]


@pytest.mark.parametrize(("priority", "winner"), [(50, "b"), (51, "c")])
def test_the_highest_priority_wins_and_then_the_longest_wait(priority, winner):
    jobs = [job(name, MemoryMB=8000) for name in ("hog", "b", "a")]
    state = lived_in([node("n")], *jobs, job("c", job={"Priority": priority}, MemoryMB=8000))
    found = preview(state, stop("hog"))
    assert placed(found) == [(winner, "n")]
    assert {key.id for key in found.after.blocked} == {"a", "b", "c"} - {winner}


def test_a_job_that_wakes_in_vain_keeps_its_place_in_line():
    jobs = [job(name, MemoryMB=8000) for name in ("hog", "c", "b", "a")]
    state = preview(lived_in([node("n")], *jobs), stop("hog")).after
    assert placed(preview(state, stop("c"))) == [("b", "n")]


def test_a_blocked_job_may_evict_once_another_has_moved():
    pinned = {"Constraints": [constraint("${node.unique.name}", "=", "store")]}
    jobs = (
        job("web", MemoryMB=4096),
        job("low", job={"Priority": 20}, group=pinned, MemoryMB=4096),
        job("db", group=pinned, MemoryMB=8192),
    )
    state = lived_in([node("store")], *jobs, rules=PREEMPTING).derive(nodes=[node("spare")])
    found = preview(state, draft(job("web", MemoryMB=4097)))
    assert (found.verdict, standing(found)["low"]) == ("does-not-fit", (1, 0, 0))


def test_a_priority_that_was_lowered_costs_its_room_at_the_next_wake():
    nodes = [node("big"), node("small", memory_mb=500)]
    jobs = job("old", MemoryMB=8000), job("new", MemoryMB=8000), job("tiny", MemoryMB=400)
    lowered = job("old", job={"Priority": 20}, MemoryMB=8000)
    state = lived_in(nodes, *jobs, lowered, rules=PREEMPTING)
    assert JobKey("default", "new") in state.blocked
    assert standing(preview(state, stop("tiny")))["old"] == (1, 0, 0)


def with_a_crashed_system_allocation():
    state = lived_in([node("n1"), node("n2")], job("logs", job=SYSTEM), job("web"))
    return crashed(state, "logs", "n1")


def test_freed_room_wakes_no_job_that_is_not_blocked():
    state = with_a_crashed_system_allocation()
    state = state.derive(
        allocations=[
            structs.replace(a, node_id="n1") for a in state.allocations_of(("default", "web"))
        ],
        without_allocations=state.allocations_of(("default", "web")),
    )
    assert not placed(preview(state, stop("web")))
    assert placed(preview(replace(state, blocked=None), stop("web"))) == [("logs", "n1")]


@pytest.mark.parametrize("change", [changes.AddNode("n2"), changes.LoseNode("n2")])
def test_news_of_any_node_has_a_system_job_mend_all_its_nodes(change):
    assert ("logs", "n1") in placed(preview(with_a_crashed_system_allocation(), draft(change)))


@pytest.mark.parametrize(("version", "running"), [((1, 11, 3), 2), ((2, 0, 4), 1)])
def test_drained_batch_work_returns_with_a_later_evaluation_until_2_0_4(version, running):
    etl = job("etl", 2, job={"Type": "batch"}, MemoryMB=8000)
    state = lived_in([node("n1"), node("n2")], etl, rules=Rules(version))
    (leaving,) = state.allocations_on("n1")
    drained = structs.replace(leaving, desired="stop", status="complete", drained=True)
    state = preview(state, draft(changes.DrainNode("n1"))).after.derive(allocations=[drained])
    state = preview(state, draft(etl)).after
    after = preview(state, draft(changes.CancelDrain("n1"))).after
    assert sum(each.live for each in after.allocations()) == running


def test_two_that_wait_for_room_freed_on_two_nodes_may_split_it():
    hog, high = job("hog", 2, MemoryMB=8000), job("high", 2, job={"Priority": 80}, MemoryMB=8000)
    state = lived_in([node("n1"), node("n2")], hog, high, job("low", MemoryMB=8000))
    found = preview(state, stop("hog"))
    assert [name for name, _ in placed(found)] == ["high", "high"]
    assert found.verdict == "fits" and "counts-vary" in [each.code for each in found.notices]


@pytest.mark.parametrize(
    ("rules", "victims"), [(Rules(), {"near"}), (EMBEDDED_RULES, {"near", "far"})]
)
def test_nomad_does_not_spare_a_group_that_it_has_already_evicted_from(rules, victims):
    low = {"job": {"Priority": 20}, "group": ONE_PER_NODE}
    jobs = job("near", 2, MemoryMB=3000, **low), job("far", 2, MemoryMB=5000, **low)
    state = lived_in([node("n1"), node("n2")], *jobs, rules=rules)
    found = preview(state, draft(job("agent", job=SYSTEM, MemoryMB=3000)))
    assert {each.old.job.id for each in found.actions if each.kind == "evict"} == victims


def test_a_system_job_that_would_never_finish_on_a_new_node_raises_a_doubt():
    spec = make_job("agent", job=SYSTEM, MemoryMB=3000)
    spec["TaskGroups"] += make_job("", group={"Name": "logs"}, MemoryMB=3000)["TaskGroups"]
    low = job("low", 4, job={"Priority": 20}, MemoryMB=1200)
    state = preview(lived_in([node("n")], low), draft(changes.SetEligibility("n", False))).after
    state = preview(state, draft(admit(spec))).after
    found = preview(state, draft(changes.SetEligibility("n", True)))
    assert found.verdict == "may-not-fit" and "evicts too little" in found.warnings[0]


@pytest.mark.parametrize(("node_class", "lost"), [("a", 1), ("b", 0)])
def test_drained_batch_work_returns_only_if_its_end_wakes_another_groups_wait(node_class, lost):
    spec = make_job("etl", job={"Type": "batch"})
    only_b = {"Name": "huge", "Constraints": [constraint("${node.class}", "=", "b")]}
    spec["TaskGroups"] += make_job("", group=only_b, MemoryMB=9000)["TaskGroups"]
    state = lived_in([node("old", node_class=node_class)], admit(spec))
    state = state.derive(nodes=[node("spare", node_class=node_class)])
    assert preview(state, draft(changes.DrainNode("old"))).lost == lost


def test_a_system_allocation_that_is_stopped_by_hand_may_wake_its_jobs_other_group():
    spec = make_job("agent", job=SYSTEM)
    only_b = {"Name": "huge", "Constraints": [constraint("${node.class}", "=", "b")]}
    spec["TaskGroups"] += make_job("", group=only_b, MemoryMB=9000)["TaskGroups"]
    state = lived_in([node("a", node_class="a"), node("b", node_class="b")], admit(spec))
    verdicts = {
        each.node_id: preview(state, draft(changes.RescheduleAllocation(each.job, each.id))).verdict
        for each in state.allocations()
    }
    assert verdicts == {"a": "may-not-fit", "b": "fits"}


def test_a_system_jobs_blocked_evaluation_outlives_its_cause_until_it_wakes():
    state = lived_in([node("n")], job("agent", job=SYSTEM))
    (running,) = state.allocations()
    stop_it = draft(changes.RescheduleAllocation(running.job, running.id))
    left_over = replace(state, blocked={running.job: BlockedEvaluation(running.job, 50, 1)})
    assert (preview(state, stop_it).lost, preview(left_over, stop_it).lost) == (1, 0)


def test_a_waiting_system_job_is_only_likely_to_wake():
    jobs = job("hog", MemoryMB=8000), job("agent", job=SYSTEM, MemoryMB=8000)
    found = preview(lived_in([node("n")], *jobs), stop("hog"))
    assert placed(found) == [("agent", "n")]
    assert [each.certain for each in found.actions] == [True, False]


@pytest.mark.parametrize(("other_waves", "running"), [(0, 2), (1, 3)])
def test_another_groups_deployment_mends_the_miscount_of_a_distinct_property(other_waves, running):
    def web(count):
        limit = {"Constraints": [constraint("${node.unique.name}", "distinct_property", "3")]}
        spec = make_job("web", count, group=limit | {"Update": {"MaxParallel": 0}})
        other = make_job("web", group={"Name": "aux", "Update": {"MaxParallel": other_waves}})
        return admit(spec | {"TaskGroups": spec["TaskGroups"] + other["TaskGroups"]})

    found = preview(lived_in([node("n")], web(1)), draft(web(3)))
    assert sum(each.live and each.group == "app" for each in found.after.allocations()) == running
