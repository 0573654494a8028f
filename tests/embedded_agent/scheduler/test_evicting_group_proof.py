"""A service that may have to evict gets its verdict from one run, if all are sure of room."""

from random import Random

from embedded_agent.model.draft import DrainNode, LoseNode
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.scheduler.planner import plan, preview, trial
from embedded_agent.scheduler.staging import stage
from embedded_agent.scheduler.verdict.proofs.evicting_group import evicting_group_has_room
from tests.differential.case import ONE_PER_NODE, constraint, static_port
from tests.support.build import cluster, draft, job, node

PREEMPTING = Rules(preempting=("service", "system"))
ON_FULL_NODES = {"Constraints": [constraint("${node.class}", "=", "full")]}
LOW, HIGH = {"Priority": 20}, {"Priority": 80} | ON_FULL_NODES


def crowded(*jobs, spare_mb, full=2, rules=PREEMPTING):
    """The jobs run on the full nodes, and a spare node joins for each size."""
    nodes = [node(f"full{n}", node_class="full", numa_nodes=2) for n in range(full)]
    spare = [node(f"spare{n}", memory_mb=mb) for n, mb in enumerate(spare_mb)]
    state = cluster(nodes, rules=rules)
    for each in jobs:
        state = plan(state, draft(each)).after
    return state.derive(nodes=spare)


def test_ample_room_for_any_victim_needs_no_more_runs():
    state = crowded(job("low", 4, job=LOW, MemoryMB=4000), spare_mb=[8000] * 6)
    found = preview(state, draft(job("db", job=HIGH, MemoryMB=2000)))
    assert (found.verdict, found.runs, found.checking) == ("fits", 1, False)
    assert [each.kind for each in found.actions] == ["place", "evict", "place"]


def test_a_possible_victim_with_nowhere_to_go_is_left_to_the_runs():
    tied = job("tied", 2, job=LOW | ON_FULL_NODES, MemoryMB=4000)
    state = crowded(job("free", 2, job=LOW, MemoryMB=4000), tied, spare_mb=[8000] * 6)
    assert preview(state, draft(job("db", job=HIGH, MemoryMB=2000))).verdict == "may-not-fit"


def test_a_replacement_too_large_for_every_node_needs_no_more_runs():
    def db(cores):
        return job("db", 2, Cores=cores, NUMA={"Affinity": "require"})

    found = preview(crowded(db(2), spare_mb=[], rules=EMBEDDED_RULES), draft(db(500)))
    assert (found.verdict, found.runs) == ("does-not-fit", 1)


def situation(seed):
    pick = Random(seed).choice

    def sized(name, count, priority):
        size = pick([{"CPU": 100}, {"CPU": 1500}, {"CPU": 3000}, {"Cores": 1}, {"Cores": 3}])
        group = pick([{}, {}, {}, ONE_PER_NODE, static_port(pick([80, 81]))])
        return job(
            name, count, job=priority, group=group, MemoryMB=pick([1900, 2500, 4000]), **size
        )

    full = pick([2, 3, 4])
    kinds = [*[LOW] * 6, {"Priority": 50}, {"Priority": 75}, LOW | ON_FULL_NODES]
    jobs = [sized(f"j{number}", full, pick(kinds)) for number in range(pick([2, 3, 4]))]
    db = sized("db", pick([1, 1, 2]), HIGH)
    gone = pick([None, None, None, LoseNode, DrainNode])
    state = crowded(
        *([db, *jobs] if gone else jobs),
        spare_mb=[pick([1000, 3000, 8000]) for _ in range(pick([10, 16, 30]))],
        full=full,
        rules=pick([PREEMPTING, EMBEDDED_RULES]),
    )
    return state, draft(gone(pick(["full0", "full1"])) if gone else db)


def is_proved_and_true(seed, runs):
    state, staged = situation(seed)
    first, staging = plan(state, staged), stage(state, staged)
    if not (first.checking and evicting_group_has_room(staging, first)):
        return False
    assert not any(trial(staging, each).short for each in range(runs)), seed
    return True


def test_what_it_proves_holds_for_every_seed():
    assert sum(is_proved_and_true(seed, runs=24) for seed in range(150)) >= 10
