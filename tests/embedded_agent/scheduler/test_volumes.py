"""Volumes in plans and in the analyses. `tests/differential` checks the rules against Nomad."""

import pytest
from msgspec import structs

from embedded_agent.analysis.headroom.groups import headroom
from embedded_agent.analysis.resilience import losses
from embedded_agent.model.draft import AddNode, DrainNode, StopJob
from embedded_agent.model.node import CsiNodeInfo, HostVolume
from embedded_agent.model.rules import Rules
from embedded_agent.model.volumes import CsiVolume, DynamicVolume, Volumes
from embedded_agent.scheduler.planner import preview
from tests.support.build import cluster, draft, job, node
from tests.support.volumes import SHARED, SOLE_WRITER, csi, host

IN_A, IN_B = (CsiVolume("disk", ({"zone": zone},)) for zone in "ab")
DB = job("db", group=csi("data"))
STICKY = host("data", Sticky=True)


def after(state, *changes):
    for each in changes:
        state = preview(state, draft(each)).after
    return state


def zones(*names, most=9, volumes=None):
    """Each node is in the zone of its name's first letter."""
    nodes = [node(name, csi_info={"disk": CsiNodeInfo(most, {"zone": name[0]})}) for name in names]
    return cluster(nodes).with_volumes(Volumes({"default": volumes or {"data": IN_A}}))


def hosts(*names, rules=None, others=()):
    """Each has a dynamic host volume `data`."""
    nodes = [node(name, host_volumes={"data": HostVolume(id=f"of-{name}")}) for name in names]
    modes = (("single-node-writer", "file-system"), ("single-node-single-writer", "file-system"))
    dynamic = {f"of-{name}": DynamicVolume(name, capabilities=modes) for name in names}
    return cluster([*nodes, *others], rules=rules).with_volumes(Volumes(dynamic=dynamic))


def deciding(plan):
    return [each.code for each in plan.notices if each.decides]


def home_of(state):
    return next(state.allocations()).node_id


def test_a_database_cannot_be_drained_out_of_its_volumes_zone():
    (failure,) = preview(after(zones("a1", "b1"), DB), draft(DrainNode("a1"))).failures
    assert "the topology of the CSI volume data (zone=a)" in failure.reason

    state = after(zones("a1", "a2", "b1"), DB)
    plan = preview(state, draft(DrainNode(home_of(state))))
    (move,) = plan.actions
    assert (plan.verdict, move.node.name[0], move.certain) == ("fits", "a", True)


def test_resilience_names_the_only_node_of_a_volumes_zone():
    state = after(zones("a1", "b1", "b2"), DB)
    assert [each.name for each in losses(state) if not each.safe] == ["a1"]
    assert all(each.safe for each in losses(after(zones("a1", "a2", "b1"), DB)))


@pytest.mark.parametrize(
    ("group", "more", "limit"),
    [
        (csi("data", SHARED), 4, "memory"),
        (csi("data"), 1, "volumes"),
        (csi("own", PerAlloc=True), 2, "volumes"),
        (csi("typo", SHARED), 0, "nodes"),
    ],
)
def test_headroom_counts_only_what_can_mount_its_csi_volumes(group, more, limit):
    volumes = {"data": IN_A, "own[0]": IN_A, "own[1]": IN_B, "own[3]": IN_B}
    (found,) = headroom(zones("a1", "b1", volumes=volumes), job("app", group=group, MemoryMB=2048))
    assert (found.more, found.limit, found.doubts) == (more, limit, ())


def test_headroom_has_one_single_writer_for_each_host_volume():
    sole = host("data", **SOLE_WRITER)
    (found,) = headroom(after(hosts("a", "b", "c"), job("first", group=sole)), job("x", group=sole))
    assert (found.more, found.limit) == (2, "volumes")


def test_a_write_claim_bars_other_jobs_until_its_holder_stops():
    state, second = after(zones("a1"), DB), job("second", group=csi("data"))
    assert "the write claim of db" in preview(state, draft(second)).failures[0].reason
    assert preview(state, draft(job("db", group=csi("data"), MemoryMB=512))).verdict == "fits"

    together = preview(state, draft(StopJob(DB.key), second))
    assert (together.verdict, deciding(together)) == ("may-not-fit", ["write-claim"])
    assert preview(after(state, StopJob(DB.key)), draft(second)).verdict == "fits"


def test_two_new_writers_race_for_the_claim():
    plan = preview(zones("a1"), draft(DB, job("second", group=csi("data"))))
    assert (plan.verdict, set(deciding(plan))) == ("may-not-fit", {"write-claim"})


def test_a_claim_that_nothing_running_explains_bars_a_new_writer():
    state = zones("a1", volumes={"data": structs.replace(IN_A, write_claimed=True)})
    assert "never released" in preview(state, draft(DB)).failures[0].reason


def test_a_sticky_claim_is_kept_from_one_preview_to_the_next():
    state = after(hosts("a", "b"), job("db", group=STICKY))
    home = home_of(state)
    drained = after(state, DrainNode(home))
    (failure,) = preview(drained, draft(job("db", group=STICKY, MemoryMB=512))).failures
    assert f"its sticky volume on {home}" in failure.reason


def test_a_sticky_replacement_is_only_likely_where_another_node_has_the_volume():
    def update(state):
        running = after(state, job("db", group=STICKY))
        plan = preview(running, draft(job("db", group=STICKY, MemoryMB=512)))
        (action,) = plan.actions
        assert (plan.verdict, action.node.id) == ("fits", home_of(running))
        return action.certain, [each.code for each in plan.notices]

    assert update(hosts("a")) == (True, [])
    assert update(hosts("a", "b")) == (False, ["sticky-strays"])


@pytest.mark.parametrize(
    ("rules", "doubts"),
    [
        (Rules((1, 11, 3)), ["sticky-volume"]),
        (Rules((1, 11, 8), "enterprise", without_quota=("default",)), []),
        (Rules((2, 0, 5)), []),
    ],
)
def test_a_static_volume_spoils_a_sticky_request_until_2_0_4(rules, doubts):
    static = node("static", host_volumes={"data": HostVolume()})
    plan = preview(hosts("a", rules=rules, others=[static]), draft(job("db", group=STICKY)))
    assert (deciding(plan), plan.actions[0].node.name) == (doubts, "a")


@pytest.mark.parametrize(("version", "doubts"), [((1, 11, 3), ["sticky-volume"]), ((2, 0, 5), [])])
def test_a_sticky_volume_may_excuse_a_missing_one_until_2_0_4(version, doubts):
    volumes = STICKY["Volumes"] | {"w": {"Name": "w", "Type": "host", "Source": "absent"}}
    plan = preview(hosts("a", rules=Rules(version)), draft(job("db", group={"Volumes": volumes})))
    assert (plan.verdict, [each.code for each in plan.notices]) == ("does-not-fit", doubts)


def test_a_plan_follows_a_change_to_the_volumes_alone():
    state = zones("a1")
    assert preview(state, draft(DB)).verdict == "fits"
    moved = state.with_volumes(Volumes({"default": {"data": IN_B}}))
    assert preview(moved, draft(DB)).verdict == "does-not-fit"
    elsewhere = job("db", group=csi("data"), job={"Namespace": "other"})
    assert preview(state, draft(elsewhere)).verdict == "does-not-fit"


def test_a_made_up_node_lacks_the_dynamic_volumes_of_the_one_that_it_copies():
    two = job("db", 2, group=host("data"), MemoryMB=5000)
    assert preview(hosts("a"), draft(AddNode("a", 1), two)).verdict == "does-not-fit"
