"""States remember what has been worked out on them. No preview may depend on that."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from embedded_agent.model import draft as changes
from embedded_agent.model.allocation import HeldPort
from embedded_agent.model.node import CsiNodeInfo, HostVolume
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.model.volumes import CsiVolume, Volumes
from embedded_agent.scheduler.planner import preview
from tests.differential.case import ONE_PER_NODE, SYSTEM, constraint, static_port
from tests.support.build import cluster, draft, job, node
from tests.support.volumes import SHARED, csi

NAMED = {"Constraints": [constraint("${node.unique.name}", "!=", "elsewhere")]}
IN_RACK = {"Constraints": [constraint("${meta.rack}", "=", "1")]}
SHARED_PORT = {
    "Networks": [{"ReservedPorts": [{"Label": "a", "Value": 22, "IgnoreCollision": True}]}]
}
BROKEN = {"drivers": {"raw_exec": False}}


def mounts(read_only):
    return {"Volumes": {"v": {"Name": "v", "Source": "v", "Type": "host", "ReadOnly": read_only}}}


# Few shapes, and close to one another, so that a memo is often asked what it was asked before.
NODES = [
    {},
    BROKEN,
    {"csi_info": {"disk": CsiNodeInfo(9, {"zone": "a"})}},
    {"reserved_ports": "22"},
    {"meta": {"rack": "1"}, "host_volumes": {"v": HostVolume(read_only=True)}},
    {"eligible": False, "gpus": 1},
]
JOBS = [
    {},
    {"job": NAMED},
    {"group": NAMED},
    {"job": IN_RACK},
    {"group": ONE_PER_NODE},
    {"group": static_port(22)},
    {"group": SHARED_PORT},
    {"group": mounts(True)},
    {"group": mounts(False)},
    {"group": {"Update": {"Canary": 1}}, "MemoryMB": 3000},
    {"group": csi("data", SHARED)},
    {"Cores": 2},
    {"Devices": [{"Name": "gpu"}]},
]
NEWCOMERS = [job("web", **each) for each in JOBS]
AGENT = job("agent", job=SYSTEM | {"Priority": 90}, MemoryMB=8000)
ALLOCATIONS = [
    {"cores": 0b1},
    {"ports": (HeldPort("10.0.0.1", 22),)},
    {"memory_mb": 8000},
    {"desired": "stop"},
    {"status": "failed"},
]
RULES = [Rules(), Rules(version=(1, 7, 7)), EMBEDDED_RULES]
VOLUMES = [Volumes({"default": {"data": CsiVolume("disk", ({"zone": each},))}}) for each in "ab"]
CHANGES = ["allocation", "allocation", "allocation", "removal", "node", "job", "rules", "volumes"]
NAMES = ["a", "b"]

nodes = st.builds(
    lambda name, shape: node(name, reserved=(0,), **shape), *map(st.sampled_from, (NAMES, NODES))
)
jobs = st.sampled_from([*NEWCOMERS, *(job("resident", 2, **each) for each in JOBS), AGENT])
node_changes = st.sampled_from([changes.DrainNode("a"), changes.CancelDrain("a")])
drafts = st.lists(jobs | jobs | node_changes, min_size=1, max_size=2).map(lambda all_: draft(*all_))


def derived(draw, state):
    """As a mirror of a live cluster would change it."""
    kind = draw(st.sampled_from(CHANGES))
    if kind == "volumes":
        return state.with_volumes(draw(st.sampled_from(VOLUMES)))
    if kind == "node":
        return state.derive(nodes=[draw(nodes)])
    if kind == "rules":
        return state.with_rules(draw(st.sampled_from(RULES)))
    allocations = list(state.allocations())
    if kind == "job" or not allocations:
        return state.derive(jobs=[structs.replace(draw(jobs), version=draw(st.integers(0, 1)))])
    allocation = draw(st.sampled_from(allocations))
    if kind == "removal":
        return state.derive(without_allocations=[allocation])
    fields = draw(st.sampled_from(ALLOCATIONS))
    return state.derive(allocations=[structs.replace(allocation, **fields)])


def told(plan):
    return plan.verdict, plan.headline, plan.actions, plan.failures, plan.notices, plan.outcome


def cold(state):
    return state.with_rules(state.rules)  # which forgets everything


@settings(max_examples=80)
@given(st.data())
def test_any_sequence_of_previews_equals_the_same_previews_made_cold(data):
    shapes = [data.draw(st.sampled_from(NODES)) for _ in NAMES]
    fleet = [node(name, reserved=(0,), **shape) for name, shape in zip(NAMES, shapes, strict=True)]
    states = [cluster(fleet, job("resident", 2))]
    for _ in range(4):
        state = data.draw(st.sampled_from(states))
        for staged in [*map(draft, data.draw(st.permutations(NEWCOMERS))), data.draw(drafts)]:
            warm = preview(state, staged)
            assert told(warm) == told(preview(cold(state), staged))
        states = [derived(data.draw, state), warm.after, *states]


def test_an_allocation_that_arrives_on_a_reserved_core_closes_its_node():
    state = cluster([node("n", reserved=(0,))], job("old"))
    assert preview(state, draft(job("web"))).verdict == "fits"
    arrived = structs.replace(next(state.allocations()), cores=0b1)
    assert preview(state.derive(allocations=[arrived]), draft(job("web"))).verdict == "does-not-fit"


def test_only_a_groups_own_unique_constraint_has_each_node_judged_by_itself():
    state = cluster([node("n"), node("twin", **BROKEN)])
    lookalike = {"Constraints": [constraint("${node.class}", "!=", "unique.class")]}
    levels = [{"group": NAMED}, {"job": NAMED}, {"group": lookalike}]
    verdicts = [preview(state, draft(job("web", **each))).verdict for each in levels]
    assert verdicts == ["fits", "may-not-fit", "may-not-fit"]


def test_a_node_that_the_draft_opens_can_spoil_its_class():
    state = cluster([node("n"), node("twin", eligible=False, **BROKEN)])
    assert preview(state, draft(job("web"))).verdict == "fits"
    opened = preview(state, draft(changes.SetEligibility("twin", True), job("web")))
    assert [each.code for each in opened.notices if each.decides] == ["mixed-node-class"]
