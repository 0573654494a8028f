from dataclasses import replace

import pytest
from msgspec import structs

from embedded_agent.model.node import Drain, HostVolume
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.scheduler.planner import Stopped, check, plan, preview
from tests.differential.case import SYSTEM, constraint
from tests.support.build import cluster, draft, job, node

ONLY_SPECIAL = {"Constraints": [constraint("${node.class}", "=", "special")]}


def test_chance_that_decides_the_fit_is_reported_as_a_share():
    state = cluster([node(f"n{n}", node_class="special" * (n == 0)) for n in range(4)])
    both = draft(job("any", MemoryMB=6000), job("picky", job=ONLY_SPECIAL, MemoryMB=6000))
    first = plan(state, both)
    assert first.checking and first.verdict == "may-not-fit"
    final = check(first, both)
    assert (final.verdict, final.checking) == ("may-not-fit", False)
    assert 0.05 < final.failed_runs / final.runs < 0.4
    assert final.headline.startswith(f"{final.failed_runs} of {final.runs} simulated runs fail")


def test_ample_room_needs_no_simulated_runs():
    found = plan(cluster([node("a"), node("b")]), draft(job("web", 3), job("agent", job=SYSTEM)))
    assert (found.verdict, found.checking) == ("fits", False)


def test_planning_can_be_given_up():
    with pytest.raises(Stopped):
        plan(cluster([node("n")]), draft(job("web")), should_stop=lambda: True)


def test_a_choice_of_node_is_never_certain_and_a_system_job_always_is():
    state = cluster([node("a"), node("b")])
    assert not any(action.certain for action in preview(state, draft(job("web", 2))).actions)
    system = preview(state, draft(job("agent", job=SYSTEM, Cores=1)))
    assert [action.certain for action in system.actions] == [True, True]


def test_cores_that_may_still_be_held_are_not_certain():
    state = cluster([node("n")], job("old", Cores=2))
    stopping = structs.replace(next(state.allocations()), desired="stop")
    (action,) = preview(state.derive(allocations=[stopping]), draft(job("db", Cores=2))).actions
    assert not action.certain


def volume(kind):
    return {"Volumes": {"v": {"Name": "v", "Type": kind, "Source": "data"} | ACCESS[kind]}}


ACCESS = {"host": {}, "csi": {"AccessMode": "single-node-writer", "AttachmentMode": "file-system"}}
PLAIN = cluster([node("n")])


def draining():
    state = cluster([node("leaving")], job("big", MemoryMB=8000))
    return state.derive(nodes=[node("leaving", drain=Drain(), eligible=False), node("n")])


@pytest.mark.parametrize(
    ("state", "request_", "warning"),
    [
        (replace(PLAIN, partial=True), {}, "cannot see"),
        (PLAIN.with_rules(Rules(edition="enterprise")), {}, "quota"),
        (PLAIN, {"group": volume("csi")}, "CSI volume data"),
        (
            cluster([node("n", host_volumes={"data": HostVolume(id="1")})]),
            {"group": volume("host")},
            "dynamic host volume data",
        ),
        (cluster([node("n"), node("twin", drivers={"raw_exec": False})]), {}, "takes twin"),
        (draining(), {}, "must still leave leaving"),
    ],
)
def test_what_is_not_modelled_makes_the_fit_doubtful(state, request_, warning):
    found = preview(state, draft(job("web", **request_)))
    assert found.verdict == "may-not-fit"
    assert any(warning in each for each in found.warnings)
    assert found.actions and not any(action.certain for action in found.actions)


def test_a_namespace_known_to_have_no_quota_can_fit():
    state = PLAIN.with_rules(Rules(edition="enterprise", without_quota=("default",)))
    assert preview(state, draft(job("web"))).verdict == "fits"


def test_an_ignored_memory_max_is_only_a_warning():
    found = preview(PLAIN, draft(job("web", MemoryMaxMB=1000)))
    assert found.verdict == "fits" and "memory_max is ignored" in found.warnings[0]


def test_a_stop_that_waits_on_a_canary_or_races_an_eviction_is_not_certain():
    canary = {"Update": {"Canary": 1, "AutoPromote": True}}
    state = cluster([node("n")], job("web", group=canary, MemoryMB=3000), rules=EMBEDDED_RULES)
    promoted = preview(state, draft(job("web", group=canary, MemoryMB=3001)))
    assert [(each.kind, each.certain) for each in promoted.actions] == [
        ("place", True),
        ("stop", False),
    ]
    raced = preview(state, draft(job("web", 0), job("big", job={"Priority": 90}, MemoryMB=8000)))
    assert not any(action.certain for action in raced.actions)


MANUAL = {"Update": {"Canary": 1}}


def test_the_verdict_covers_a_stall_after_promotion_and_the_outcome_stops_before_it():
    state = cluster([node("n")], job("web", 4, group=MANUAL, MemoryMB=512))
    larger = job("web", 4, group=MANUAL, MemoryMB=3000)
    found = preview(state, draft(larger))
    assert found.verdict == "does-not-fit"
    assert found.headline == "Once promoted, the rollout stalls at 2 of 4"
    assert [(each.unplaced, each.once_promoted) for each in found.failures] == [(2, True)]
    assert ([each.kind for each in found.actions], found.waves) == (["place"], 1)
    assert [(each.running, each.awaiting_promotion) for each in found.outcome] == [(5, True)]
    assert preview(found.after, draft(larger)).verdict == "does-not-fit"
    (failure,) = preview(state, draft(larger, promote=True)).failures
    assert not failure.once_promoted


def test_a_rollout_that_fits_past_its_promotion_says_so():
    state = cluster([node("n")], job("web", 4, group=MANUAL, MemoryMB=512))
    found = preview(state, draft(job("web", 4, group=MANUAL, MemoryMB=1000)))
    assert found.verdict == "fits" and found.headline.endswith("the rest of the rollout fits too")


def test_chance_after_a_promotion_is_reported_as_a_share():
    nodes = [node(f"n{n}", node_class="special" * (n == 0)) for n in range(4)]
    small = job("any", 2, group=MANUAL), job("picky", job=ONLY_SPECIAL, group=MANUAL)
    large = (
        job("any", 2, group=MANUAL, MemoryMB=3000),
        job("picky", 2, job=ONLY_SPECIAL, group=MANUAL, MemoryMB=3000),
    )
    found = preview(cluster(nodes, *small), draft(*large))
    assert found.verdict == "may-not-fit" and "once promoted" in found.headline.lower()
    assert all(each.awaiting_promotion for each in found.outcome)


def test_another_jobs_waiting_canaries_are_not_held_against_a_draft():
    state = cluster(
        [node("n")], *(job("web", 4, group=MANUAL, MemoryMB=size) for size in (512, 3000))
    )
    assert preview(state, draft(job("other"))).verdict == "fits"


def test_cores_that_depend_on_which_victim_goes_are_not_certain():
    gpu = [{"Name": "gpu"}]
    state = cluster([node("n", gpus=2)], job("low", 2, job={"Priority": 20}, Cores=3, Devices=gpu))
    found = preview(state, draft(job("agent", job=SYSTEM, Cores=1, Devices=gpu)))
    assert [(each.kind, each.certain) for each in found.actions] == [
        ("place", False),
        ("evict", False),
    ]


def test_a_system_stop_that_a_rival_brings_about_is_not_certain():
    state = cluster([node("a"), node("b")], job("agent", job=SYSTEM))
    both = draft(job("web", MemoryMB=7000), job("agent", job=SYSTEM, MemoryMB=2000))
    stops = [each for each in preview(state, both).actions if each.kind == "stop"]
    assert [each.certain for each in stops] == [False]
