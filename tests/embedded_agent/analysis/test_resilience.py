from dataclasses import replace

import pytest

from embedded_agent.analysis.node_sets import chosen, groupings
from embedded_agent.analysis.resilience import losses
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.scheduler.planner import Stopped, preview
from tests.support.build import cluster, draft, job, node

ALONE = {"Constraints": [{"Operand": "distinct_hosts", "RTarget": "true"}]}


def racked():
    racks = {"a": "r1", "b": "r1", "c": "r2", "d": "r3"}
    return [node(name, meta={"rack": rack}) for name, rack in racks.items()]


def on(name):
    return {"Constraints": [{"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": name}]}


def by_name(state, *arguments):
    return {each.name: each for each in losses(state, *arguments)}


@pytest.mark.parametrize("by", ["rack", "meta.rack", "${meta.rack}"])
def test_a_node_can_be_lost_where_a_rack_cannot(by):
    full = cluster(racked(), job("web", 3, Cores=8))
    assert all(each.safe for each in losses(full))
    found = by_name(full, by)
    assert [(name, each.unplaced) for name, each in found.items() if not each.safe] == [("r1", 1)]


def test_groups_that_lose_every_instance_are_named_with_whether_they_come_back():
    pinned = job("db", group=on("a"))
    state = cluster([node("a")], pinned, job("single"), job("web", 2, group=ALONE))
    state = preview(state.derive(nodes=[node("b")]), draft(job("web", 2, group=ALONE))).after
    outages = by_name(state)["a"].outages
    assert [(each.job.id, each.recovers) for each in outages] == [("db", False), ("single", True)]


def test_what_a_change_makes_worse_is_told_from_what_was_bad_before():
    before = cluster([node("a"), node("b", 4)], job("old", group=on("b")))
    after = preview(before, draft(job("db", Cores=6))).after
    found = by_name(after, "node", before)
    assert found["a"].worse == ("1 unplaced, where it was 0", "db.app now has every instance there")
    assert (found["b"].safe, found["b"].worse) == (False, ())


def test_no_loss_is_safe_where_allocations_may_be_hidden():
    found = by_name(replace(cluster([node("a"), node("b")]), partial=True))["a"]
    assert (found.verdict, "cannot see" in found.doubt) == ("may-not-fit", True)


def test_it_reports_progress_and_can_be_cancelled():
    seen = []
    with pytest.raises(Stopped):
        list(
            losses(
                cluster(racked()),
                "node",
                None,
                lambda *at: seen.append(at[1:]),
                lambda: len(seen) == 2,
            )
        )
    assert seen == [(0, 4), (1, 4)]


@pytest.mark.parametrize(
    ("by", "message"),
    [("rak", 'did you mean "meta.rack"'), ("datacentre", '"datacenter"'), ("class", "has a class")],
)
def test_an_unknown_grouping_gets_the_nearest_name(by, message):
    with pytest.raises(NomadtuiError, match=message):
        list(losses(cluster(racked()), by))


def test_nodes_are_chosen_by_name_or_by_value():
    state = cluster(racked())
    assert groupings(state.nodes.values()) == ["meta.rack"]
    assert [each.name for each in chosen(state, ["b", "c"], ["rack=r1"])] == ["b"]
    with pytest.raises(NomadtuiError, match='did you mean "r1"'):
        chosen(state, [], ["rack=r11"])
