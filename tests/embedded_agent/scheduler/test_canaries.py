"""What happens to a group while its canaries wait. Each value is what a real server does."""

import pytest
from msgspec import structs

from embedded_agent.model import draft as changes
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.scheduler.planner import preview
from tests.differential.case import constraint
from tests.embedded_agent.scheduler.test_rollouts import WEB, standing
from tests.support.build import cluster, draft, job, node


def web(count, memory_mb, canaries=1, auto=False, **group):
    update = {"Update": {"Canary": canaries, "AutoPromote": auto}}
    return job("web", count, group=update | group, MemoryMB=memory_mb)


def then(state, *steps):
    """Each step is a node that joins or a change."""
    for each in steps:
        is_node = hasattr(each, "topology")
        state = state.derive(nodes=[each]) if is_node else preview(state, draft(each)).after
    return state


def codes(found):
    return [each.code for each in found.notices]


def test_what_moves_starts_as_the_last_promoted_version():
    state = cluster([node("n1", memory_mb=1024)], web(2, 512, auto=True))
    state = then(state, node("n2", memory_mb=5000), web(2, 3000, auto=True), web(2, 600))
    assert state.deployments[WEB].promoted_version("app") == 1
    found = preview(state, draft(changes.DrainNode("n1")))
    assert (found.verdict, found.lost) == ("does-not-fit", 1)


@pytest.mark.parametrize(("rules", "lost"), [(Rules(), 1), (EMBEDDED_RULES, 0)])
def test_the_new_versions_constraints_keep_the_old_off_its_own_class(rules, lost):
    def on(node_class):
        return web(2, 8000, Constraints=[constraint("${node.class}", "=", node_class)])

    old = [node(f"old{number}", node_class="old") for number in range(3)]
    state = cluster(old[:2], on("old"), rules=rules)
    state = then(state, old[2], node("new", node_class="new"), on("new"))
    found = preview(state, draft(changes.DrainNode("old0")))
    assert (found.lost, "node-class-ruled-out" in codes(found)) == (lost, bool(lost))


@pytest.mark.parametrize(("version", "lost"), [((1, 11, 3), 1), ((1, 9, 7), 0)])
def test_in_a_blue_green_drain_the_canaries_use_up_the_count(version, lost):
    state = cluster([node("n2", memory_mb=1024)], web(1, 1024, 2), rules=Rules(version))
    state = then(state, node("n1"), web(2, 1024, 2), web(2, 1025, 2), node("n3"))
    found = preview(state, draft(changes.DrainNode("n1")))
    assert found.lost == lost
    assert all("canaries come first" in each.reason for each in found.failures)


def test_more_canaries_than_the_count_are_placed_in_several_waves():
    found = preview(cluster([node("n")], web(1, 300, 3)), draft(web(1, 400, 3)))
    assert ([each.wave for each in found.actions], found.verdict) == ([1, 2, 3], "fits")


@pytest.mark.parametrize(("rules", "outdated"), [(Rules(), 2), (EMBEDDED_RULES, 0)])
def test_auto_promote_never_fires_once_a_healthy_canary_has_been_replaced(rules, outdated):
    state = cluster([node("n1", memory_mb=2048)], web(2, 1024, 2, auto=True), rules=rules)
    state = then(state, node("n2", memory_mb=1024), web(2, 1000, 2, auto=True))
    (canary,) = state.allocations_on("n2")
    ended = structs.replace(canary, desired="stop", status="complete")
    state = then(state, changes.DrainNode("n2"), node("spare", eligible=False))
    found = preview(state.derive(allocations=[ended]), draft(changes.CancelDrain("spare")))
    assert standing(found)["web"][2] == outdated
    assert ("auto-promote-never-fires" in codes(found)) == bool(outdated)


def test_promote_with_no_job_named_promotes_all_that_wait_and_then_drains():
    state = then(cluster([node("n1")], web(2, 3000), web(2, 300)), node("n2", memory_mb=1000))
    assert preview(state, draft(changes.DrainNode("n1"))).lost == 2
    found = preview(state, draft(changes.DrainNode("n1"), promote=True))
    assert (found.verdict, standing(found)) == ("fits", {"web": (2, 2, 0)})
    assert standing(preview(state, draft(promote=True))) == {"web": (2, 2, 0)}


def test_a_canary_that_failed_after_turning_healthy_holds_the_deployment_up():
    state = cluster([node("n")], web(2, 300), web(2, 400))
    canary = next(each for each in state.allocations() if each.canary)
    state = state.derive(allocations=[structs.replace(canary, status="failed")])
    found = preview(state, draft(web(2, 400)))
    assert (found.actions, found.verdict) == ((), "does-not-fit")
    assert "failed after turning healthy" in found.failures[0].reason


def test_a_canary_that_moves_too_may_rule_the_old_versions_class_out():
    def on(node_class, memory_mb):
        rule = constraint("${node.class}", "!=", node_class)
        return web(3, memory_mb, Constraints=[rule])

    state = cluster([node("full", node_class="old", memory_mb=2000)], on("new", 1000))
    state = then(state, node("both", node_class="both"), on("new", 1000), on("old", 1001))
    state = then(
        state, node("old", node_class="old"), node("new", node_class="new", memory_mb=1001)
    )
    found = preview(state, draft(changes.LoseNode("both")))
    assert found.verdict == "may-not-fit" and not any(a.certain for a in found.actions if a.new)
