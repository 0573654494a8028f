"""A node whose core or port has gone to a successor, while its last holder is still stopping.

No client reports here until it is told to, so the moment lasts.
"""

import pytest

from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from embedded_agent.jobspec.admission import admit
from embedded_agent.scheduler.planner import preview
from tests.differential.case import constraint, static_port
from tests.support.build import draft
from tests.support.lab import Lab, make_job, make_node, wait_for

HOLDERS = {
    "a core": ({"Cores": 1}, "second"),
    "a port": ({"group": static_port(80)}, "second"),
    "a port that may be shared": ({"group": static_port(80, IgnoreCollision=True)}, "first"),
    "nothing of its own": ({"CPU": 100}, "first"),
}


def foreseen_node(lab, *specs):
    cluster = NomadCluster(Connection(lab.address))
    state = cluster.load()
    cluster.close()
    plan = preview(state, draft(*(admit(each, rules=state.rules) for each in specs)))
    (action,) = (each for each in plan.actions if each.new.job.id == specs[-1]["ID"])
    return action.node.name


def run(lab, spec):
    """Returns the node of its newest allocation."""
    evaluation = f"/v1/evaluation/{lab.run(spec)['EvalID']}"
    return wait_for(lambda: lab.api("GET", f"{evaluation}/allocations"), "plan")[0]["NodeName"]


@pytest.mark.parametrize("held", HOLDERS)
def test_other_work_goes_elsewhere_until_that_holder_has_stopped(held):
    holder, expected = HOLDERS[held]
    on_first = constraint("${node.unique.name}", "=", "first")
    web, update = (
        make_job("web", job={"Constraints": [on_first]}, MemoryMB=memory, **holder)
        for memory in (100, 200)
    )
    other = make_job("other", job={"Affinities": [on_first | {"Weight": 100}]}, CPU=100)
    with Lab() as lab:
        for name in ("first", "second"):
            lab.add_node(make_node(name, cores=8))
        run(lab, web)
        lab.settle()
        in_one_draft = foreseen_node(lab, update, other)
        run(lab, update)
        afterwards = foreseen_node(lab, other)
        assert (run(lab, other), in_one_draft, afterwards) == (expected, expected, expected)
