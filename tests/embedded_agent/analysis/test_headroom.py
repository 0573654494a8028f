import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedded_agent.analysis.headroom.free_capacity import capacity
from embedded_agent.analysis.headroom.groups import headroom, survey
from embedded_agent.analysis.why.explanation import explain
from embedded_agent.model.draft import AddNode
from embedded_agent.model.node import HostVolume
from embedded_agent.scheduler.planner import plan
from tests.support.build import cluster, draft, job, node

STATIC = {"Networks": [{"ReservedPorts": [{"Label": "a", "Value": 443}]}]}
DYNAMIC = {"Networks": [{"DynamicPorts": [{"Label": "a"}, {"Label": "b"}]}]}
ALONE = {"Constraints": [{"Operand": "distinct_hosts", "RTarget": "true"}]}
BY_RACK = {
    "Constraints": [{"LTarget": "${meta.rack}", "Operand": "distinct_property", "RTarget": "2"}]
}
OWN_VOLUME = {"Volumes": {"v": {"Name": "v", "Type": "host", "Source": "v", "PerAlloc": True}}}

shapes = st.fixed_dictionaries(
    {
        "mhz": st.lists(st.sampled_from([1000, 3000]), min_size=6, max_size=6),
        "reserved": st.sampled_from([(), (0, 3)]),
        "gpus": st.integers(0, 3),
        "memory_mb": st.integers(500, 6000),
        "max_allocs": st.sampled_from([0, 0, 3]),
        "dynamic_ports": st.sampled_from([(20000, 32000), (20000, 20006)]),
        "reserved_ports": st.sampled_from(["", "20001", "443"]),
        "meta": st.sampled_from([{}, {"rack": "a"}, {"rack": "b"}]),
    }
)
requests = st.tuples(
    st.sampled_from([{"CPU": 700}, {"CPU": 2500}, {"Cores": 1}, {"Cores": 2}]),
    st.sampled_from([{"MemoryMB": 200}, {"MemoryMB": 900}]),
    st.sampled_from([{}, {}, {"Devices": [{"Name": "gpu", "Count": 1}]}]),
    st.sampled_from([{"group": each} for each in ({}, STATIC, DYNAMIC, ALONE, BY_RACK)]),
).map(lambda parts: {key: value for each in parts for key, value in each.items()})


@given(st.lists(shapes, min_size=1, max_size=4), requests, requests, st.integers(0, 2))
def test_the_scheduler_places_that_many_more_and_no_more(fleet, theirs, ours, count):
    nodes = [node(f"n{number}", 6, **shape) for number, shape in enumerate(fleet)]
    state = cluster(nodes, job("other", 2, **theirs), job("app", count, **ours))
    [found] = headroom(state, job("app", 77, **ours))
    grown = plan(state, draft(job("app", found.running + found.more + 1, **ours)))
    assert [(each.job.id, each.unplaced) for each in grown.failures] == [("app", 1)]


@pytest.mark.parametrize(
    ("asked", "more", "limit"),
    [
        ({"Cores": 2}, 8, "cores"),
        ({"CPU": 3000}, 4, "cpu"),
        ({"MemoryMB": 4096}, 4, "memory"),
        ({"group": STATIC}, 2, "ports"),
        ({"group": ALONE}, 2, "distinct_hosts"),
        ({"group": OWN_VOLUME}, 2, "volumes"),
        ({"job": {"Type": "system"}}, 2, "nodes"),
        ({"job": {"Datacenters": ["nowhere"]}}, 0, "nodes"),
    ],
)
def test_what_runs_out_first_is_named(asked, more, limit):
    volumes = {name: HostVolume() for name in ("v[0]", "v[1]", "v[3]")}
    state = cluster([node("a", host_volumes=volumes), node("b")])
    [found] = headroom(state, job("app", **asked))
    assert (found.more, found.limit, found.doubts) == (more, limit, ())


def test_what_is_not_modelled_makes_the_count_a_doubt():
    volume = {"Name": "v", "Type": "csi", "Source": "v"}
    volume |= {"AccessMode": "single-node-writer", "AttachmentMode": "file-system"}
    [found] = headroom(cluster([node("a")]), job("app", group={"Volumes": {"v": volume}}))
    assert "CSI" in found.doubts[0].text


def test_the_rest_of_the_draft_is_done_first():
    staged = draft(AddNode("a", 2), job("app", 50, Cores=4))
    assert survey(cluster([node("a")]), staged, staged.jobs).groups[0].more == 6


def test_free_capacity_is_set_against_the_largest_allocation():
    nodes = [node("a"), node("b"), node("c", datacenter="dc2"), node("d", eligible=False)]
    state = cluster(nodes, job("app", 2, CPU=5500, MemoryMB=1024, job={"Datacenters": ["dc1"]}))
    first, second = capacity(state)
    assert (first.datacenter, first.nodes, second.datacenter) == ("dc1", 2, "dc2")
    assert first.supplies["memory"][:3] == (16384, 14336, 7168)
    assert first.supplies["cores"][:3] == (16, 16, 2)  # shared work has the MHz of the others


def test_a_node_whose_reserved_core_is_held_has_no_room():
    state = cluster([node("n")], job("db", Cores=1)).derive(nodes=[node("n", reserved=(0,))])
    [found] = headroom(state, job("web"))
    assert (found.more, found.limit, capacity(state)) == (0, "reservation", [])
    [why] = explain(plan(state, draft(job("web"))), draft(job("web")))
    assert "takes no new work" in str(why.misses[0].obstacles[0])
