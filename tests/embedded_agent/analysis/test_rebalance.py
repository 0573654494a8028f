import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from embedded_agent.analysis.maintenance.batches import maintenance
from embedded_agent.analysis.rebalance.moves import worth_trying
from embedded_agent.analysis.rebalance.proposal import propose
from embedded_agent.analysis.rebalance.steering import steered, stops
from embedded_agent.analysis.rebalance.survival import without
from embedded_agent.analysis.rebalance.terms import Terms
from embedded_agent.analysis.resilience import losses
from embedded_agent.model.allocation import Allocation, Deployment, GroupProgress
from embedded_agent.model.draft import Draft, SetEligibility
from embedded_agent.model.node import HostVolume
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler.planner import Stopped, plan, preview
from tests.embedded_agent.scheduler.test_volumes import DB, after, zones
from tests.support.build import cluster, draft, job, node

EVERYTHING = ("lone", "stateful", "batch")
APART = {"Constraints": [{"Operand": "distinct_hosts", "RTarget": "true"}]}
SSD = {"LTarget": "${meta.disk}", "Operand": "=", "RTarget": "ssd"}
BY_RACK = {"Spreads": [{"Attribute": "${meta.rack}", "Weight": 50}]}
SYSTEM = {"Type": "system"}


def fleet(count, **fields):
    return [node(f"n{number}", **fields) for number in range(count)]


def laid_out(nodes, *placed, rules=None):
    """Each of `placed` is a job, and then the nodes of its allocations."""
    allocations = []
    for each, *node_ids in placed:
        [group] = each.groups
        asked = group.tasks[0].resources
        sizes = asked.cpu_mhz, asked.memory_mb, group.disk.size_mb
        names = (f"{each.id}.app[{index}]" for index in range(len(node_ids)))
        allocations += [
            Allocation(name, name, each.key, "app", node_id, 0, *sizes)
            for name, node_id in zip(names, node_ids, strict=True)
        ]
    jobs = [each for each, *_ in placed]
    return cluster(nodes, rules=rules).derive(jobs=jobs, allocations=allocations)


def places(state):
    return {each.name: each.node_id for each in state.allocations() if each.live}


def counts(state):
    return sorted(Counter(places(state).values()).values(), reverse=True)


def carried_out(proposal):
    """The state after each move has been steered through the planner, where it has to fit."""
    state = proposal.before
    for move in proposal.moves:
        [old] = [
            a for a in state.allocations_on(move.from_node.id) if a.name == move.allocation.name
        ]
        steps = steered(state, [old], move.node.id)
        found = preview(state, steps)
        assert found.verdict == "fits"
        [action] = found.actions
        assert (action.kind, action.node.id, action.new.name) == ("migrate", move.node.id, old.name)
        assert action.certain or not move.certain or action.cores
        closed = [each.node_id for each in steps.changes if isinstance(each, SetEligibility)]
        state = plan(found.after, Draft(tuple(SetEligibility(n, True) for n in closed))).after
    assert places(state) == places(proposal.after)
    return state


def rebalanced(state, goal="even", wanted=(), **terms):
    """Whatever the cluster, the moves can be made, and then there is nothing more to do."""
    terms = Terms(goal, **{"steer": True} | terms)
    proposal = propose(state, terms, draft(*wanted))
    result = carried_out(proposal)
    if terms.max_moves is None:
        assert propose(result, terms, draft(*wanted)).moves == ()
    return proposal


def test_new_nodes_get_their_share_in_the_fewest_moves():
    state = laid_out(fleet(4), (job("web", 8, CPU=1500), *["n0", "n1"] * 4))
    found = rebalanced(state)
    assert (len(found.moves), counts(found.after)) == (4, [2, 2, 2, 2])
    assert all(each.certain for each in found.moves)


def test_one_large_move_is_preferred_to_several_small_ones():
    small = job("small", 4, CPU=750)
    state = laid_out(fleet(2), (small, *["n0"] * 4), (job("large", 1, CPU=3000), "n0"))
    [move] = rebalanced(state, include=EVERYTHING).moves
    assert move.allocation.name == "large.app[0]"


def test_nodes_that_differ_a_little_are_level():
    state = laid_out(fleet(2), (job("web", 38, CPU=200, MemoryMB=10), *["n0"] * 20, *["n1"] * 18))
    assert rebalanced(state).moves == ()


def test_a_spread_is_restored_though_the_load_is_level():
    nodes = [node(f"n{n}", meta={"rack": "ab"[n // 2]}) for n in range(4)]
    web, other = job("web", 2, group=BY_RACK, CPU=500), job("other", 2, CPU=500)
    found = rebalanced(laid_out(nodes, (web, "n0", "n1"), (other, "n2", "n3")))
    assert {places(found.after)[f"web.app[{n}]"] in ("n0", "n1") for n in (0, 1)} == {True, False}
    assert counts(found.after) == [1, 1, 1, 1]


def test_a_spread_with_targets_is_restored():
    nodes = [node(f"n{n}", meta={"rack": "ab"[n]}) for n in range(2)]
    targets = [{"Value": "a", "Percent": 25}, {"Value": "b", "Percent": 75}]
    spread = {"Spreads": [BY_RACK["Spreads"][0] | {"SpreadTarget": targets}]}
    found = rebalanced(laid_out(nodes, (job("web", 4, group=spread), *["n0"] * 4)))
    assert Counter(places(found.after).values()) == {"n0": 1, "n1": 3}


def test_nothing_leaves_the_nodes_that_it_has_an_affinity_for():
    likes_ssd = job("web", 4, group={"Affinities": [SSD | {"Weight": 50}]}, CPU=1000)
    nodes = [node("ssd", meta={"disk": "ssd"}), node("hdd")]
    assert rebalanced(laid_out(nodes, (likes_ssd, *["ssd"] * 4))).moves == ()


def test_what_breaks_its_constraints_moves_first_or_is_named():
    nodes = [node("n0"), node("n1"), node("ssd", meta={"disk": "ssd"})]
    state = laid_out(
        nodes,
        (job("a", 4, CPU=1500), *["n0"] * 4),
        (job("twins", 2, group=APART), "n1", "n1"),
        (job("z", 2, group={"Constraints": [SSD]}, CPU=4500), "n1", "ssd"),
        (job("zz", 2, group={"Constraints": [SSD]}), "n0", "ssd"),
    )
    found = rebalanced(state, survive=0)
    first = {(each.allocation.name, each.purpose) for each in found.moves[:2]}
    assert first == {("zz.app[0]", "constraint"), ("twins.app[1]", "constraint")}
    assert [(each.job.id, each.reasons, each.misplaced) for each in found.left] == [
        ("z", ("no-room",), True)
    ]


@pytest.mark.parametrize(
    ("reason", "spec"),
    [
        ("stateful", {"group": {"EphemeralDisk": {"Sticky": True}}}),
        ("stateful", {"group": {"Volumes": {"v": {"Name": "v", "Type": "host", "Source": "v"}}}}),
        ("batch", {"job": {"Type": "batch"}}),
    ],
)
def test_some_work_is_left_alone_unless_it_is_included(reason, spec):
    nodes = fleet(2, host_volumes={"v": HostVolume("/v")})
    state = laid_out(nodes, (job("it", 2, CPU=3000, **spec), "n0", "n0"))
    found = rebalanced(state)
    assert (found.moves, [(e.reasons, e.allocations) for e in found.left]) == ((), [((reason,), 2)])
    assert len(rebalanced(state, include=(reason,)).moves) == 1


def test_lone_instances_and_deployments_are_left_alone_unless_included():
    state = laid_out(fleet(2), (job("a", CPU=3000), "n0"), (job("b", CPU=3000), "n0"))
    assert {each.reasons for each in rebalanced(state).left} == {("lone",)}
    assert len(rebalanced(state, include=("lone",)).moves) == 1

    web = job("web", 2, CPU=3000)
    state = laid_out(fleet(2), (web, "n0", "n0"))
    state = replace(state, deployments={web.key: Deployment("d", web.key, 0, "running")})
    assert [each.reasons for each in rebalanced(state).left] == [("deploying",)]
    [move] = rebalanced(state, include=("deploying",)).moves
    assert not move.certain


@pytest.mark.parametrize(
    ("progress", "moves"),
    [({"healthy": 2}, 1), ({"healthy": 1}, 0), ({"healthy": 2, "canaries": 2}, 0)],
)
def test_a_deployment_that_only_awaits_nomads_last_word_holds_nothing_back(progress, moves):
    web = job("web", 2, CPU=3000)
    groups = {"app": GroupProgress(wanted=2, placed=2, **progress)}
    deployments = {web.key: Deployment("d", web.key, 0, "running", groups=groups)}
    state = replace(laid_out(fleet(2), (web, "n0", "n0")), deployments=deployments)
    assert len(rebalanced(state).moves) == moves


def test_what_no_flag_includes():
    frozen = job("frozen", 2, group={"Migrate": {"MaxParallel": 0}}, CPU=1000)
    once = job("once", 2, job={"Type": "batch"}, group={"ReschedulePolicy": {"Attempts": 0}})
    short = job("short", 3, CPU=1000)
    state = laid_out(fleet(2), (frozen, "n0", "n0"), (once, "n0", "n0"), (short, "n0", "n0"))
    found = propose(state, Terms(include=EVERYTHING))
    left = {each.job.id: each.reasons for each in found.left}
    assert left == {"frozen": ("migrate",), "once": ("not-replaced",), "short": ("unsettled",)}
    assert found.moves == ()


def test_patterns_exclude_jobs_allocations_and_nodes():
    state = laid_out(fleet(3), (job("web", 3, CPU=2000), *["n0"] * 3))
    assert rebalanced(state, exclude=("w*",)).moves == ()
    assert rebalanced(state, exclude=("default/web.app",)).moves == ()
    assert places(rebalanced(state, exclude=("web.app[2]",)).after)["web.app[2]"] == "n0"
    assert {each.node.id for each in rebalanced(state, exclude=("n1",)).moves} == {"n2"}
    assert [each.code for each in rebalanced(state, exclude=("wbe",)).notices] == [
        "excludes-nothing"
    ]


def test_a_volume_keeps_its_allocation_in_its_zone():
    state = after(zones("a1", "a2", "b1"), DB)
    [home] = places(state).values()
    held = {"Constraints": [{"LTarget": "${node.unique.name}", "Operand": "=", "RTarget": "b1"}]}
    state = after(state, job("fixed", group=held))
    found = rebalanced(state, "pack", survive=0, include=EVERYTHING)
    assert (found.moves, home in ("a1", "a2")) == ((), True)


def test_packing_empties_the_nodes_that_take_the_fewest_moves():
    small, large = job("small", 4, CPU=500), job("large", 2, CPU=3500)
    state = laid_out(fleet(3), (small, *["n0"] * 4), (large, "n1", "n2"))
    found = rebalanced(state, "pack", survive=0)
    assert (len(found.moves), len(found.emptied)) == (1, 1)


def test_small_nodes_are_emptied_into_a_large_idle_one():
    nodes = [*fleet(3), node("large", 32, memory_mb=32768)]
    state = laid_out(nodes, (job("web", 3, CPU=6000), "n0", "n1", "n2"))
    assert len(rebalanced(state, "pack", survive=0).emptied) == 3


def test_packing_keeps_distinct_hosts_and_ignores_system_jobs():
    state = laid_out(fleet(5), (job("web", 3, group=APART), "n0", "n1", "n2"))
    state = after(state, job("agent", job=SYSTEM))
    terms = Terms("pack", True, 0)
    assert propose(state, terms).moves == ()
    state = after(laid_out(fleet(3), (job("web", 3), "n0", "n1", "n2")), job("agent", job=SYSTEM))
    assert len(propose(state, terms).emptied) == 2


@pytest.mark.parametrize(("survive", "left"), [(0, 2), (1, 3), (2, 4)])
def test_packing_keeps_room_for_losses(survive, left):
    state = laid_out(fleet(8), (job("web", 8, CPU=2000), *(f"n{n}" for n in range(8))))
    found = rebalanced(state, "pack", survive=survive)
    assert len(found.emptied) == 8 - left
    rest = without(found.after, [each.id for each in found.emptied])
    assert all(each.safe for each in losses(rest)) == bool(survive)


def test_the_reserve_is_of_the_kind_that_a_loss_needs():
    nodes = [node(f"ssd{n}", meta={"disk": "ssd"}) for n in range(3)] + fleet(4)
    db = job("db", 3, group={"Constraints": [SSD]}, CPU=2500)
    web = job("web", 4, group={"Constraints": [SSD | {"Operand": "!="}]}, CPU=1000)
    state = laid_out(nodes, (db, "ssd0", "ssd1", "ssd2"), (web, "n0", "n1", "n2", "n3"))
    found = rebalanced(state, "pack")
    assert sorted(each.name[0] for each in found.emptied) == ["n", "n", "s"]
    assert not any(e.outages for e in losses(without(found.after, [n.id for n in found.emptied])))


def test_packing_keeps_a_spread():
    nodes = [node(f"n{n}", meta={"rack": "ab"[n // 2]}) for n in range(4)]
    state = laid_out(nodes, (job("web", 4, group=BY_RACK), "n0", "n1", "n2", "n3"))
    found = rebalanced(state, "pack", survive=0)
    assert sorted(each.meta["rack"] for each in found.emptied) == ["a", "b"]


def test_a_whole_rack_can_be_what_is_survived():
    nodes = [node(f"n{n}", meta={"rack": "ab"[n % 2]}) for n in range(8)]
    state = laid_out(nodes, (job("web", 8, CPU=2000), *(each.id for each in nodes)))
    found = rebalanced(state, "pack", by="rack")
    rest = without(found.after, [each.id for each in found.emptied])
    assert len(found.emptied) == 4
    assert all(each.safe for each in losses(rest, "rack"))


def test_a_group_that_no_loss_could_spare_before_does_not_stop_the_packing():
    nodes = [*fleet(4), node("ssd", meta={"disk": "ssd"})]
    db = job("db", group={"Constraints": [SSD]})
    found = rebalanced(
        laid_out(nodes, (db, "ssd"), (job("web", 4), "n0", "n1", "n2", "n3")), "pack"
    )
    assert len(found.emptied) == 3
    assert [(each.code, each.job.id) for each in found.notices] == [("already-exposed", "db")]


def test_levelling_leaves_a_gap_for_the_largest_allocation():
    small = job("small", 12, CPU=1000)
    state = laid_out(fleet(4), (job("db", CPU=6000), "n0"), (small, *["n1", "n2"] * 6))
    assert all(each.safe for each in losses(state))
    assert not all(each.safe for each in losses(rebalanced(state, survive=0).after))
    found = rebalanced(state)
    assert found.limit == "survive"
    assert all(each.safe for each in losses(found.after))


def test_the_moves_that_are_allowed_empty_whole_nodes():
    state = laid_out(fleet(4), (job("web", 8, CPU=500), *["n0", "n1", "n2", "n3"] * 2))
    found = rebalanced(state, "pack", survive=0, max_moves=5)
    assert (len(found.moves), len(found.emptied), found.limit) == (4, 2, "max-moves")
    assert len(rebalanced(laid_out(fleet(4), (job("a", 8), *["n0"] * 8)), max_moves=3).moves) == 3


def cut_up(seed, bins):
    """Work that was cut out of so many nodes, with a twelfth to spare, on half as many again."""
    chance, sizes = random.Random(seed), []
    for _ in range(bins):
        cuts = [sorted(chance.sample(range(400, 7000, 100), 2)) for _ in range(2)]
        sizes += zip(*[(low, high - low, 7300 - high) for low, high in cuts], strict=True)
    jobs = [job(f"j{at}", CPU=cpu, MemoryMB=mb) for at, (cpu, mb) in enumerate(sizes)]
    state = cluster(fleet(bins * 2), *jobs, rules=Rules(algorithm="spread"))
    assert len(places(state)) == len(jobs)
    return state.with_rules(Rules())


def test_a_tight_packing_is_found_and_is_what_maintenance_calls_spare():
    state = cut_up(0, 7)
    found = rebalanced(state, "pack", survive=0, include=EVERYTHING)
    assert len(counts(found.after)) == 7
    spare = maintenance(state, state.nodes.values()).spare
    assert (len(spare.nodes), spare.by_draining) == (7, False)
    assert spare.next_loss.unplaced > 0


def fragmented():
    return laid_out(fleet(3), (job("web", 5, CPU=2000), "n0", "n0", "n1", "n1", "n2"))


def test_room_is_made_with_the_fewest_moves():
    found = rebalanced(fragmented(), "room", [job("big", CPU=7000)])
    assert [each.from_node.id for each in found.moves] == ["n2"]
    assert (found.falls_short, [each.code for each in found.notices]) == (False, ["reserve-used"])


def test_no_move_is_made_for_a_job_that_fits_or_never_will():
    assert not rebalanced(fragmented(), "room", [job("small")]).falls_short
    found = rebalanced(fragmented(), "room", [job("huge", CPU=9000)])
    assert (found.moves, found.falls_short) == ((), True)


def test_room_is_made_for_a_system_job_on_each_node():
    state = laid_out(fleet(3), (job("web", 8, CPU=2000), *["n0", "n1"] * 4))
    found = rebalanced(state, "room", [job("agent", job=SYSTEM, CPU=1000)])
    assert (counts(found.after), found.falls_short) == ([3, 3, 2], False)


def test_room_is_made_for_a_rollout_that_would_stall():
    db, web = job("db", 2, CPU=3000), job("web", 5, CPU=2000)
    state = laid_out(fleet(3), (db, "n0", "n1"), (web, "n0", "n0", "n1", "n1", "n2"))
    grown = job("db", 2, CPU=6000)
    assert preview(state, draft(grown)).verdict == "does-not-fit"
    found = rebalanced(state, "room", [grown], survive=0)
    assert (len(found.moves), found.falls_short) == (2, False)


def test_a_static_port_is_cleared():
    port = {"Networks": [{"ReservedPorts": [{"Label": "http", "Value": 80}]}]}
    nodes = [node("ssd", meta={"disk": "ssd"}), node("plain")]
    state = cluster(nodes[:1], job("old", group=port), job("web", 2)).derive(nodes=nodes[1:])
    new = job("new", group=port | {"Constraints": [SSD]})
    [move] = rebalanced(state, "room", [new], include=("lone",)).moves
    assert move.allocation.name == "old.app[0]"


def test_nothing_is_certain_once_a_waiting_job_could_take_the_room():
    state = laid_out(fleet(3), (job("web", 3, CPU=2000), "n0", "n1", "n2"))
    state = after(state, job("blocked", CPU=7000))
    found = propose(state, Terms("pack", True, 0))
    assert [each.certain for each in found.moves] == [True, False]
    assert [each.code for each in found.notices] == ["waiting-job"]


def test_nothing_is_certain_where_allocations_may_be_hidden():
    state = replace(laid_out(fleet(2), (job("web", 2, CPU=3000), "n0", "n0")), partial=True)
    found = propose(state, Terms(steer=True))
    assert ([each.certain for each in found.moves], found.notices[0].decides) == ([False], True)


def test_without_steering_a_move_is_likely_only_if_nomad_would_make_it():
    lone = [(job(name, CPU=3000), "n0") for name in "ab"]
    terms = Terms(include=("lone",))
    [move] = propose(laid_out(fleet(2), *lone), terms).moves
    assert (move.certain, move.likely) == (False, False)  # binpack puts it back
    state = laid_out(fleet(2), *lone, rules=Rules(algorithm="spread"))
    [move] = worth_trying(propose(state, terms).moves)
    assert not move.certain
    assert plan(state, stops([move.allocation])).actions[0].node == move.node


def test_a_move_with_one_node_to_go_to_is_certain_without_steering():
    nodes = [node("plain"), node("ssd", meta={"disk": "ssd"})]
    state = laid_out(nodes, (job("db", 2, group={"Constraints": [SSD]}), "plain", "ssd"))
    assert [each.certain for each in propose(state, Terms()).moves] == [True]


def test_without_steering_a_sticky_disk_draws_its_allocation_back():
    sticky = job("db", 2, group={"EphemeralDisk": {"Sticky": True}}, CPU=3000)
    [move] = propose(laid_out(fleet(2), (sticky, "n0", "n0")), Terms(include=EVERYTHING)).moves
    assert (move.certain, move.likely) == (False, False)


def test_the_only_node_in_a_rack_can_be_emptied():
    nodes = [node("racked", meta={"rack": "a"}), node("loose")]
    state = laid_out(nodes, (job("web", 2), "loose", "loose"), (job("lone"), "racked"))
    assert len(rebalanced(state, "pack", by="rack", include=EVERYTHING).emptied) == 1


def test_it_can_be_cancelled():
    with pytest.raises(Stopped):
        propose(fragmented(), Terms("pack", survive=0), should_stop=lambda: True)


TWO_IN_A_RACK = {"LTarget": "${meta.rack}", "Operand": "distinct_property", "RTarget": "2"}
PER_RACK = {"Constraints": [TWO_IN_A_RACK]}
PORT = {"Networks": [{"ReservedPorts": [{"Label": "http", "Value": 80}]}]}
GROUPS = [{}, {}, APART, BY_RACK, PER_RACK, PORT, {"Constraints": [SSD]}]
SIZES = [{"CPU": 500}, {"CPU": 1500, "MemoryMB": 2000}, {"CPU": 3000}, {"Cores": 2}]


def lived_in(seed):
    chance = random.Random(seed)

    def machine(name):
        meta = {"rack": chance.choice("abc"), "disk": chance.choice(["ssd", "hdd"])}
        return node(name, chance.choice([8, 8, 12]), meta=meta)

    state = cluster([machine(f"n{n}") for n in range(chance.randint(3, 6))])
    state = state.with_rules(Rules(algorithm=chance.choice(["binpack", "spread"])))
    for number in range(chance.randint(2, 6)):
        shape = {"group": chance.choice(GROUPS), **chance.choice(SIZES)}
        found = plan(state, draft(job(f"j{number}", chance.randint(1, 4), **shape)))
        if not found.failures:
            state = found.after
    changed = structs.replace(state.nodes["n0"], meta=machine("n0").meta)
    return state.derive(nodes=[changed, *(machine(f"new{n}") for n in range(chance.randint(0, 2)))])


@settings(max_examples=45, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from(["even", "pack", "room"]), st.integers(0, 1))
def test_every_move_fits_when_it_is_made_and_the_result_needs_none(seed, goal, survive):
    state = lived_in(seed)
    wanted = [job("big", 2, CPU=7000)] if goal == "room" else []
    found = rebalanced(state, goal, wanted, survive=survive, include=EVERYTHING)
    assert not any(found.after.allocations_on(each.id) for each in found.emptied)
