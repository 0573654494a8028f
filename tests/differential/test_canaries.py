"""Canaries in deployments that take an odd course, each on a server of its own."""

from contextlib import closing

import pytest

from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import RescheduleAllocation
from embedded_agent.scheduler.planner import preview
from tests.differential.case import constraint
from tests.support.build import draft
from tests.support.lab import Lab, make_job, make_node, wait_for


def wait_until_idle(lab):
    wait_for(lambda: not lab.api("GET", "/v1/evaluations", status="pending"), "evaluations")


def pause_just_after_promotion(lab):
    update = {"Update": {"MaxParallel": 1, "Canary": 1}}
    for memory in (100, 200):
        lab.run(make_job("web", 3, group=update, MemoryMB=memory))
        lab.settle(1)
    deployment = lab.api("GET", "/v1/job/web/deployment")["ID"]
    for action, body in (("promote", {"All": True}), ("pause", {"Pause": True})):
        lab.api(
            "POST", f"/v1/deployment/{action}/{deployment}", {"DeploymentID": deployment} | body
        )
        wait_until_idle(lab)
    lab.settle(1)


@pytest.mark.parametrize(("index", "left"), [(0, 2), (2, 3)], ids=["the canary", "another"])
def test_a_paused_deployment_replaces_what_is_stopped_unless_it_was_a_canary(index, left):
    with Lab() as lab, closing(NomadCluster(Connection(lab.address))) as cluster:
        lab.add_node(make_node("only", cores=8))
        pause_just_after_promotion(lab)
        state = cluster.load()
        (stopped,) = (each for each in state.allocations() if each.live and each.index == index)
        plan = preview(state, draft(RescheduleAllocation(stopped.job, stopped.id)))
        lab.api("POST", f"/v1/allocation/{stopped.id}/stop")
        lab.settle(1)
        for each in (cluster.load(), plan.after):
            assert sum(allocation.live for allocation in each.allocations()) == left


def test_a_deployment_gets_no_canary_if_a_later_evaluation_updates_everything_in_place():
    update = {"Update": {"MaxParallel": 1, "Canary": 1}}
    limit = {"Constraints": [constraint("${node.unique.name}", "distinct_property", "2")]}
    smaller = make_job("web", 2, group=update | limit)
    with Lab() as lab, closing(NomadCluster(Connection(lab.address))) as cluster:
        lab.add_node(make_node("only", cores=8))
        lab.run(make_job("web", 3, group=update))
        lab.settle(1)
        state = cluster.load()
        plan = preview(state, draft(admit(smaller, rules=state.rules)))
        lab.run(smaller)
        lab.settle(2)
        real = cluster.load()
    (deployment,) = real.deployments.values()
    assert deployment.awaits_promotion
    assert "waits for a canary" in plan.failures[0].reason
    for each in (real, plan.after):
        running = [(a.job_version, a.canary) for a in each.allocations() if a.live]
        assert running == [(1, False), (1, False)]
