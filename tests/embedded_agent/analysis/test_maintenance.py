from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embedded_agent.analysis.maintenance.batches import maintenance, next_batch
from embedded_agent.analysis.maintenance.drain_search import drains
from embedded_agent.analysis.maintenance.steering import steering
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler.planner import Stopped, preview
from tests.embedded_agent.scheduler.test_volumes import DB, after, zones
from tests.support.build import cluster, job, node

GPU = {"Devices": [{"Name": "gpu", "Count": 1}]}


def on(name):
    return {"Constraints": [{"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": name}]}


def six():
    return [node(f"n{number}") for number in range(6)]


def names(nodes):
    return [each.name for each in nodes]


def sizes(found):
    return [len(each.nodes) for each in found.batches]


def planned(state, at_most=0):
    """Whatever the fleet, each node is named once, and what is said of it now is a plan's word."""
    found = maintenance(state, state.nodes.values(), at_most)
    for batch in found.batches[:1]:
        assert preview(state, drains(batch.nodes)).verdict == "fits"
    assert (preview(state, drains(found.spare.nodes)).verdict == "fits") == found.spare.by_draining
    assert preview(state, drains(found.spare.drainable.nodes)).verdict == "fits"
    covered = [name for batch in found.batches for name in names(batch.nodes)]
    assert sorted(covered + [each.node.name for each in found.stuck]) == sorted(state.nodes)
    return found


def test_batches_are_as_large_as_the_room_allows():
    state = cluster(six(), job("web", 4, Cores=8))
    found = planned(state)
    assert sizes(found) == [2, 2, 2]
    assert (len(found.spare.nodes), found.spare.moves) == (2, 0)
    assert found.spare.next_loss.unplaced == 1
    assert sizes(planned(state, 1)) == [1] * 6


def test_a_node_that_work_cannot_leave_is_stuck():
    found = planned(cluster(six(), job("db", group=on("n2"))))
    [(stuck, reason)] = found.stuck
    assert (stuck.name, reason[:18]) == ("n2", "db.app, 1 unplaced")
    assert names(found.spare.nodes) == ["n0", "n1", "n3", "n4", "n5"]


def test_a_later_batch_may_use_the_room_of_those_that_are_back():
    """No two of these nodes could go together now, but one is empty once it is back at work."""
    nodes = [node("large", 16, memory_mb=16384), node("a"), node("b")]
    state = cluster(nodes[1:], job("web", 2, Cores=6)).derive(nodes=nodes[:1])
    found = planned(state)
    assert (len(found.batches), found.stuck) == (2, ())


def test_the_scarce_kind_of_node_is_not_left_for_small_batches_at_the_end():
    gpus = [node(f"gpu{number}", gpus=1) for number in range(3)]
    state = cluster([*six(), *gpus], job("model", 2, **GPU), job("web", 4, Cores=8))
    assert len(planned(state).batches) == 3  # one for each node with a GPU


def test_with_steering_each_allocation_moves_once():
    """Unsteered, binpack would pile the work on the next node to be drained, again and again."""
    jobs = [job(f"j{number}", CPU=1000) for number in range(5)]
    spread_out = cluster(six(), *jobs, rules=Rules(algorithm="spread")).with_rules(Rules())
    assert sum(each.moves for each in planned(spread_out, 1).batches) == 5


def test_work_is_steered_except_where_only_a_node_still_to_do_suits_it():
    nodes = [node("gpu0", gpus=1), node("done"), node("gpu1", gpus=1), node("plain")]
    state = cluster(nodes[:1], job("model", **GPU), job("web")).derive(nodes=nodes[1:])
    batch, _ = next_batch(state, nodes[:1])
    steered = steering(state, batch, [nodes[0], *nodes[2:]])
    assert names(steered.closed) == ["plain"]
    assert preview(state, steered.draft).verdict == "fits"


def test_nothing_is_steered_where_the_other_nodes_lack_the_room():
    nodes = [node("a"), node("done", 2), node("b")]
    state = cluster(nodes[:1], job("db", Cores=6)).derive(nodes=nodes[1:])
    batch, _ = next_batch(state, nodes[:1])
    assert steering(state, batch, [nodes[0], nodes[2]]) is None


def test_an_ineligible_node_does_not_come_back_as_room_for_the_others():
    idle = node("idle", eligible=False)
    found = planned(cluster([node("a"), idle], job("db")))
    assert (names(found.batches[0].nodes), found.stuck[0].node.name) == (["idle"], "a")


def test_the_two_nodes_of_a_volumes_zone_are_never_in_one_batch():
    found = planned(after(zones("a1", "a2", "b1"), DB))
    assert (len(found.batches), found.stuck) == (2, ())
    assert not any({"a1", "a2"} <= set(names(each.nodes)) for each in found.batches)


def test_a_blocked_job_that_takes_an_emptied_node_is_foreseen():
    halves = [job(name, Cores=4, group=on(name)) for name in "ab"]
    state = cluster([node("a"), node("b")], *halves)
    state = after(state, job("a", Cores=4), job("b", Cores=4), job("whole", Cores=8))
    found = planned(state)
    assert sizes(found) == [1]
    assert found.stuck[0].reason.startswith("it can be drained now, but not after the batches: ")


def test_no_node_can_be_drained_where_allocations_may_be_hidden():
    found = maintenance(replace(cluster(six()), partial=True), six())
    assert (found.batches, len(found.stuck)) == ((), 6)
    assert "cannot see" in found.stuck[0].reason


def test_batches_are_announced_as_they_are_found_and_it_can_be_cancelled():
    state, seen = cluster(six(), job("web", 4, Cores=8)), []
    with pytest.raises(Stopped):
        maintenance(state, six(), should_stop=lambda: len(seen) == 2, on_batch=seen.append)
    assert list(map(len, seen)) == [1, 2]


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from([500, 2000, 3500])), max_size=3))
def test_a_node_is_stuck_only_if_its_own_drain_does_not_fit(jobs):
    running = [job(f"j{at}", count, CPU=mhz) for at, (count, mhz) in enumerate(jobs)]
    state = cluster(six(), *running)
    for each in planned(state).stuck:
        assert preview(state, drains([each.node])).verdict != "fits"
