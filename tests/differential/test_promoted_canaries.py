"""A promoted canary is still a canary to its deployment, until that ends."""

from contextlib import closing

import pytest

from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from embedded_agent.model.draft import RescheduleAllocation
from embedded_agent.scheduler.planner import preview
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
