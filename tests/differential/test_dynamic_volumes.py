"""Dynamic host volumes need real clients, so these cases do not share the families' server."""

import pytest

from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import DrainNode
from embedded_agent.scheduler.planner import preview
from tests.differential.case import constraint
from tests.support.build import draft
from tests.support.lab import Lab, make_job, wait_for
from tests.support.volumes import SOLE_WRITER, host, mode, register_dynamic


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        lab.api("POST", "/v1/namespace/other", {"Name": "other"})
        first, second = (lab.add_client(name)["ID"] for name in ("first", "second"))
        for name in ("modes", "sole", "jam", "state", "roomy"):
            register_dynamic(lab, name, first)
        for name in ("state", "roomy"):
            register_dynamic(lab, name, second)

        def ready():
            return all(v["State"] == "ready" for v in lab.api("GET", "/v1/volumes", type="host"))

        wait_for(ready, "ready volumes")
        yield lab
        stop(lab, *(each["ID"] for each in lab.api("GET", "/v1/jobs")))  # or the tasks would stay


def job(name, group, count=1, memory=16, on="", **fields):
    pinned = {"Constraints": [constraint("${node.unique.name}", "=", on)]} if on else {}
    return make_job(name, count, job=fields, group=group | pinned, CPU=1, MemoryMB=memory)


def allocations(lab, name):
    return lab.api("GET", f"/v1/job/{name}/allocations")


def start(lab, spec):
    lab.run(spec)
    wait_for(
        lambda: [a for a in allocations(lab, spec["ID"]) if a["ClientStatus"] == "running"], "run"
    )


def stop(lab, *names):
    for name in names:
        lab.api("DELETE", f"/v1/job/{name}")
    for name in names:
        wait_for(
            lambda n=name: all(a["ClientStatus"] == "complete" for a in allocations(lab, n)), name
        )


def previewed(lab, change):
    cluster = NomadCluster(Connection(lab.address))
    state = cluster.load()
    cluster.close()
    staged = admit(change, rules=state.rules) if isinstance(change, dict) else change
    return preview(state, draft(staged))


def nomad_places(lab, spec):
    return not lab.plan(spec)["FailedTGAllocs"]


@pytest.mark.parametrize(
    ("request_", "fields", "fits"),
    [
        ({}, {}, True),
        ({}, {"Namespace": "other"}, False),
        ({"ReadOnly": True}, {}, False),
        (SOLE_WRITER | {"ReadOnly": True}, {}, True),
        (mode("single-node-multi-writer"), {}, False),
        (mode("single-node-writer", "block-device"), {}, False),
    ],
)
def test_a_volume_serves_its_namespace_in_its_modes(lab, request_, fields, fits):
    spec = job("probe", host("modes", **request_), **fields)
    assert nomad_places(lab, spec) == fits
    assert previewed(lab, spec).verdict == ("fits" if fits else "does-not-fit")


def test_a_single_writer_admits_no_other_but_can_be_replaced(lab):
    sole = host("sole", **SOLE_WRITER)
    start(lab, job("writer", sole))
    second, larger = job("second", sole), job("writer", sole, memory=32)
    assert (nomad_places(lab, second), nomad_places(lab, larger)) == (False, True)
    assert "another writer" in previewed(lab, second).failures[0].reason
    assert previewed(lab, larger).verdict == "fits"


def test_a_node_on_which_a_single_writer_shares_its_volume_takes_nothing(lab):
    start(lab, job("exclusive", host("jam", **SOLE_WRITER)))
    start(lab, job("intruder", host("jam")))
    bystander = job("bystander", {}, on="first")
    plan = previewed(lab, bystander)
    assert [each.code for each in plan.notices if each.decides] == ["single-writer"]
    path = f"/v1/evaluation/{lab.run(bystander)['EvalID']}"
    wait_for(lambda: lab.api("GET", path)["Status"] == "failed", "failed evaluation")
    stop(lab, "bystander", "intruder")


def test_a_sticky_claim_outlives_a_stop_and_holds_while_its_node_is_ineligible(lab):
    sticky = host("state", Sticky=True)
    start(lab, job("db", sticky))
    (first,) = allocations(lab, "db")
    drained = previewed(lab, DrainNode(first["NodeID"]))
    assert f"its sticky volume on {first['NodeName']}" in str(
        [each.reason for each in drained.failures]
    )
    stop(lab, "db")
    path = f"/v1/node/{first['NodeID']}/eligibility"
    lab.api("POST", path, {"Eligibility": "ineligible"})
    try:
        assert not nomad_places(lab, job("db", sticky))
        assert previewed(lab, job("db", sticky)).verdict == "does-not-fit"
    finally:
        lab.api("POST", path, {"Eligibility": "eligible"})


def test_a_sticky_allocation_that_lacks_room_at_home_strays_by_chance(lab):
    sticky = host("roomy", Sticky=True)
    start(lab, job("stray", sticky, on="second"))
    (node,) = [
        each for each in lab.api("GET", "/v1/nodes", resources=True) if each["Name"] == "second"
    ]
    start(
        lab, job("hog", {}, memory=node["NodeResources"]["Memory"]["MemoryMB"] - 200, on="second")
    )
    larger = job("stray", sticky, memory=400)
    assert {nomad_places(lab, larger) for _ in range(40)} == {True, False}
    assert previewed(lab, larger).verdict == "may-not-fit"
