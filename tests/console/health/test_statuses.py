from dataclasses import replace

import pytest
from msgspec import structs

from console.clusters.protocol import NO_LEADER
from console.clusters.records import TaskEvent, TaskReport, TaskState
from console.health.deployments import recounted, total
from console.health.jobs import deployment_status, job_health
from console.health.problems import problems
from console.health.signs import Signs
from console.health.tasks import crashes, task_status
from console.reports.status import status_fields
from embedded_agent.model.allocation import BlockedEvaluation, Deployment, GroupProgress
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from tests.support import build
from tests.support.scene import NOW, WEB, ago, allocation, crashing, job, troubled_state


def restarted_on_purpose(times, reason="User requested restart"):
    cycle = ("Restart Signaled", "Terminated", "Restarting", "Started")
    events = [TaskEvent(kind, ago(1), reason) for _ in range(times) for kind in cycle]
    return tuple(events)


STARTED = (TaskEvent("Started", ago(0.5)),)


@pytest.mark.parametrize(
    ("task", "status"),
    [
        (TaskState("running", restarts=2, events=crashing(5, 1) + STARTED), "crash loop"),
        (TaskState("pending", restarts=9, events=crashing(70, 40)), "crash loop"),
        (TaskState("running", restarts=2, events=crashing(50, 40) + STARTED), "running"),
        (TaskState("running", restarts=2, events=crashing(600, 1) + STARTED), "running"),
        (TaskState("pending", restarts=1, events=crashing(1)), "restarting"),
        (TaskState("dead", restarts=2, events=crashing(3, 2)), "dead"),
        (TaskState("running", restarts=2, events=restarted_on_purpose(2)), "running"),
        (TaskState("running", events=restarted_on_purpose(2, "healthcheck: down")), "crash loop"),
    ],
)
def test_a_task(task, status):
    assert task_status(task, NOW) == status


@pytest.mark.parametrize("cut", range(4))
def test_restarts_on_purpose_are_no_crashes_wherever_nomad_cuts_the_events_off(cut):
    assert crashes(TaskState(events=restarted_on_purpose(5)[cut : cut + 10])) == []


def web(*allocations, progress=None, rollout="running", blocked=False):
    state = ClusterState().derive(
        nodes=[build.node("n")],
        jobs=[job("web", 2)],
        allocations=[allocation(n + 1, WEB, n % 2, "n", **a) for n, a in enumerate(allocations)],
    )
    deployments = {WEB: Deployment("d", WEB, 0, rollout, "", {"app": progress})} if progress else {}
    waiting = {WEB: BlockedEvaluation(WEB, 50, 1)} if blocked else {}
    return replace(state, deployments=deployments, blocked=waiting)


FAILED_OF_LATE = {"status": "failed", "replaced": True, "created_at": NOW - 400}


@pytest.mark.parametrize(
    ("state", "status"),
    [
        (web({}, {}), "running"),
        (web({}, {"status": "pending", "created_at": NOW - 5}), "running"),
        (web({}, {"status": "pending"}), "degraded"),
        (web({}, {"status": "failed"}), "degraded"),
        (web({"status": "failed"}, {"status": "failed"}), "failed"),
        (web({}, progress=GroupProgress(2, 1, 1), blocked=True), "blocked"),
        (web({}, {"healthy": None}, progress=GroupProgress(2, 2, 1)), "deploying"),
        (web({}, {"healthy": False}, progress=GroupProgress(2, 2, 1, 1)), "stalled"),
        (web({}, {"healthy": None}, progress=GroupProgress(2, 3, 1, 1)), "deploying"),
        (web({"canary": True}, progress=GroupProgress(2, 1, 1, canaries=1)), "awaiting promotion"),
        (web({}, {}, progress=GroupProgress(2, 2, 1), rollout="failed"), "failed deployment"),
        (web(FAILED_OF_LATE, {}, FAILED_OF_LATE, {}, {"created_at": NOW - 9}), "crash loop"),
    ],
)
def test_a_job_has_one_status_everywhere(state, status):
    assert job_health(state, state.jobs[WEB], {}, NOW).status == status
    assert status_fields(state, Signs(NOW))["jobs"][0]["status"] == status
    listed = [each.status for each in problems(state, Signs(NOW))]
    assert listed == ([] if status in ("running", "deploying") else [status])
    for deployment in state.deployments.values():
        assert deployment_status(state, deployment, {}, NOW) == status.removesuffix(" deployment")


def test_a_crashing_allocation_does_not_count_as_running():
    state = web({}, {})
    first = next(iter(state.allocations()))
    task = TaskState("running", restarts=7, events=crashing(2, 1) + STARTED)
    reports = {first.id: TaskReport(first.id, tasks={"main": task})}
    health = job_health(state, state.jobs[WEB], reports, NOW)
    assert (health.status, health.running, health.restarts) == ("crash loop", 1, 7)
    (problem,) = problems(state, Signs(NOW, reports))
    assert (problem.reason, problem.alloc_id) == ("Exit Code: 2; 7 restarts", first.id)


@pytest.mark.parametrize(("rollout", "healthy"), [("running", 1), ("successful", 2)])
def test_a_replaced_allocation_is_not_healthy_twice(rollout, healthy):
    lost = {"status": "lost", "desired": "stop", "replaced": True}
    state = web(lost, {}, {"healthy": None}, progress=GroupProgress(2, 3, 3), rollout=rollout)
    counts = total(recounted(state.deployments[WEB], state))
    assert (counts.healthy, counts.placed, counts.wanted) == (healthy, 2, 2)


def test_a_down_node_has_nothing_free():
    nodes = {each["name"]: each for each in status_fields(troubled_state(), Signs(NOW))["nodes"]}
    free = ("free_cores", "grantable_cores", "free_cpu_mhz", "free_memory_mb")
    assert not any(nodes["node-3"][each] for each in free)
    assert all(nodes["node-10"][each] for each in free)


def test_only_the_latest_run_of_a_periodic_job_counts():
    state = troubled_state()
    old = next(each for each in state.jobs.values() if each.parent_id)
    failed = [structs.replace(each, status="failed") for each in state.allocations_of(old.key)]
    dead = structs.replace(old, stored=old.stored | {"Status": "dead"})
    state = state.derive(jobs=[dead], allocations=failed)
    assert old.key in {each.job for each in problems(state, Signs(NOW))}
    later = JobKey("default", "nightly/periodic-1772506800")
    state = state.derive(jobs=[structs.replace(dead, id=later.id)])
    assert not {old.key, later} & {each.job for each in problems(state, Signs(NOW))}


def test_a_cluster_without_a_leader_comes_first():
    state = replace(troubled_state(), caveats=(NO_LEADER,))
    assert problems(state, Signs(NOW))[0].status == "leaderless"
