"""Nomad 2.0's rules. CI has no such server, so the values are those that a 2.0.5 server gave."""

import pytest
from msgspec import structs

from embedded_agent.jobspec.admission import admit
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.planner import preview
from embedded_agent.scheduler.world import World
from tests.differential.case import constraint, group_of, task_of
from tests.differential.families.history import NEVER_AGAIN
from tests.support.build import cluster, draft, job, node
from tests.support.lab import make_job

RULES = Rules((2, 0, 5))


@pytest.mark.parametrize(("limit", "count", "compared"), [(100, 1, 30), (7, 1, 7), (7, 12, 12)])
def test_the_node_limit_sets_how_many_nodes_an_affinity_compares(limit, count, compared):
    rules = Rules((2, 0, 5), node_limit=limit)
    state = cluster([node(f"n{number}") for number in range(30)], rules=rules)
    likes = constraint("${node.class}", "!=", "x") | {"Weight": 50}
    web = job("web", count, group={"Affinities": [likes]})
    placer = Placer(World(staging.stage(state, draft(web))), web, web.groups[0])
    placer.choose(0)
    assert placer.steps == compared


def template(run_first):
    script = {"Command": "/bin/true", "RunOnFirstRender": run_first}
    own = {"EmbeddedTmpl": "x", "DestPath": "local/x", "ChangeMode": "script"}
    return {"Templates": [own | {"ChangeScript": script}]}


def identity(*claims):
    return {"Identities": [{"Name": "x", "Audience": ["a"], "ExtraClaims": list(claims)}]}


def default_identity(*claims):
    return {"Identity": {"Env": True, "ExtraClaims": list(claims)}}


@pytest.mark.parametrize(
    ("owner", "before", "after", "kind"),
    [
        (task_of, template(False), template(True), "replace"),
        (task_of, identity(), identity("node_id"), "replace"),
        (task_of, default_identity(), default_identity("node_id"), "replace"),
        (group_of, {"MaxRunDuration": 3600 * 10**9}, {"MaxRunDuration": 7200 * 10**9}, "update"),
    ],
)
def test_which_new_fields_replace_an_allocation(owner, before, after, kind):
    def version(fields):
        spec = make_job("work", job={"Type": "batch"} if owner is group_of else {})
        owner(spec).update(fields)
        return admit(spec, rules=RULES)

    state = cluster(
        [node("n", attributes={"nomad.version": "2.0.5"})], version(before), rules=RULES
    )
    assert [each.kind for each in preview(state, draft(version(after))).actions] == [kind]


def running(state):
    return sorted(each.index for each in state.allocations() if each.live)


@pytest.mark.parametrize(("failed", "left"), [(0, [1]), (2, [0, 1])])
def test_scaling_down_stops_a_failed_allocation_only_if_its_index_is_the_highest(failed, left):
    state = cluster([node("n")], job("web", 3, group=NEVER_AGAIN), rules=RULES)
    (unlucky,) = [each for each in state.allocations() if each.index == failed]
    state = state.derive(allocations=[structs.replace(unlucky, status="failed")])
    assert running(preview(state, draft(job("web", 2, group=NEVER_AGAIN))).after) == left


@pytest.mark.parametrize(
    ("rules", "change", "count"),
    [(Rules(), {}, 2), (RULES, {}, 1), (RULES, {"Meta": {"a": "b"}}, 2)],
)
def test_drained_batch_work_keeps_its_place_until_the_next_version(rules, change, count):
    batch = {"Type": "batch"}
    state = cluster([node("n")], job("etl", 2, job=batch), rules=rules)
    stopped = {"desired": "stop", "status": "complete", "drained": True}
    state = state.derive(allocations=[structs.replace(next(state.allocations()), **stopped)])
    assert len(running(preview(state, draft(job("etl", 2, job=batch | change))).after)) == count
