"""An edit that evicts gets its verdict from one run, if its victims cannot use up the room."""

from random import Random

from embedded_agent.model.rules import EMBEDDED_RULES
from embedded_agent.scheduler.planner import plan, preview, trial
from embedded_agent.scheduler.staging import stage
from embedded_agent.scheduler.verdict.proofs.evicting_edit import evicting_edit_has_room
from tests.differential.case import ONE_PER_NODE, static_port
from tests.embedded_agent.scheduler.test_evicting_group_proof import (
    HIGH,
    LOW,
    ON_FULL_NODES,
    PREEMPTING,
    crowded,
)
from tests.support.build import draft, job


def db(memory_mb):
    return job("db", 2, job=HIGH, group=static_port(5432), MemoryMB=memory_mb)


def grown(*waiting, spare_mb):
    """Each of the two full nodes loses a large allocation and both of its small ones."""
    large = job("large", 2, job=LOW, MemoryMB=4000)
    small = job("small", 4, job=LOW, MemoryMB=1000)
    state = crowded(db(1000), large, small, *waiting, spare_mb=spare_mb, rules=EMBEDDED_RULES)
    return preview(state, draft(db(7800)))


def test_room_for_the_victims_by_weight_needs_no_more_runs():
    found = grown(spare_mb=[8000] * 3)
    assert (found.verdict, found.runs, found.checking) == ("fits", 1, False)
    assert [each.kind for each in found.actions].count("evict") == 6


def test_room_that_small_victims_could_split_is_left_to_the_runs():
    assert grown(spare_mb=[4500] * 4).runs > 1


def test_a_waiting_job_matters_only_if_some_node_could_hold_it():
    assert grown(job("huge", job=LOW, MemoryMB=9000), spare_mb=[8000] * 3).runs == 1
    assert grown(job("wide", job=LOW, MemoryMB=7000), spare_mb=[8000] * 3).runs > 1


def situation(seed):
    pick = Random(seed).choice

    def sized(name, count, priority, memory_mb, groups=({},)):

        size = pick([{"CPU": 100}, {"CPU": 1500}, {"CPU": 3000}, {"Cores": 1}, {"Cores": 3}])
        return job(name, count, job=priority, group=pick(groups), MemoryMB=pick(memory_mb), **size)

    full, rules = pick([3, 4]), pick([PREEMPTING, EMBEDDED_RULES, EMBEDDED_RULES])
    kinds = [*[LOW] * 12, {"Priority": 50}, {"Priority": 75}, LOW | ON_FULL_NODES]
    jobs = [sized(f"j{n}", full, pick(kinds), [900, 1900, 3000]) for n in range(pick([2, 3, 4]))]
    count, placed = pick([1, 2, 3]), pick([HIGH, HIGH, HIGH, {"Priority": 80}])
    groups = [{}, ONE_PER_NODE, static_port(80)]
    before = [sized("db", pick([1, 2]), placed, [500], groups)]
    state = crowded(
        *pick([before, []]),
        *jobs,
        spare_mb=[pick([2000, 5000, 8000, 8000]) for _ in range(pick([2, 3, 4, 6, 8]))],
        full=full,
        rules=rules,
    )
    return state, draft(sized("db", count, placed, [5000, 7500], groups))


def is_proved_and_true(seed, runs):
    state, staged = situation(seed)
    first, staging = plan(state, staged), stage(state, staged)
    if not (first.checking and evicting_edit_has_room(staging, first)):
        return False
    for each in range(runs):
        run, _, short = trial(staging, each)
        others = [queue for queue in run.queues if queue.key.id != "db"]
        assert not short, seed
        assert not any(one.choice.eviction for queue in others for one in queue.placements), seed
    return True


def test_what_it_proves_holds_for_every_seed():
    assert sum(is_proved_and_true(seed, runs=24) for seed in range(100)) >= 10
