"""A system job that evicts gets its verdict from one run, if the evicted are sure of room."""

from collections import Counter

from hypothesis import event, given, settings
from hypothesis import strategies as st

from embedded_agent.scheduler.planner import check, plan, preview
from embedded_agent.scheduler.staging import stage
from embedded_agent.scheduler.verdict.proofs.evictions import evicted_work_has_room
from tests.differential.case import ONE_PER_NODE, SYSTEM, constraint
from tests.support.build import cluster, draft, job, node

LOW = {"Priority": 20}
ON_FULL_NODES = {"Constraints": [constraint("${node.class}", "=", "full")]}
AGENT = job("agent", job=SYSTEM | ON_FULL_NODES, MemoryMB=2000)


def crowded(*jobs, spare_mb, full=1):
    """The jobs run on the full nodes, and a spare node joins for each size."""
    state = cluster([node(f"full{n}", node_class="full") for n in range(full)], *jobs)
    return state.derive(nodes=[node(f"spare{n}", memory_mb=mb) for n, mb in enumerate(spare_mb)])


def test_ample_room_for_any_victim_needs_no_more_runs():
    state = crowded(*(job(name, job=LOW, MemoryMB=4000) for name in "ab"), spare_mb=[4000])
    found = preview(state, draft(AGENT))
    assert (found.verdict, found.runs, found.checking) == ("fits", 1, False)
    assert [each.kind for each in found.actions] == ["place", "evict", "place"]


def test_a_possible_victim_with_nowhere_to_go_is_found_whichever_run_comes_first():
    free = job("free", job=LOW, MemoryMB=4000)
    tied = job("tied", job=LOW | ON_FULL_NODES, MemoryMB=4000)
    state, staged = crowded(free, tied, spare_mb=[8000]), draft(AGENT)
    firsts = [plan(state, staged, seed) for seed in range(6)]
    assert {bool(each.failures) for each in firsts} == {True, False}
    assert {check(each, staged).verdict for each in firsts} == {"may-not-fit"}


def test_a_doubt_about_a_possible_victim_is_a_doubt_about_the_plan():
    volume = {"Type": "csi", "Source": "data", "Name": "v", "AttachmentMode": "file-system"}
    mounts = {"Volumes": {"v": volume | {"AccessMode": "single-node-writer"}}}
    plain = [job(f"plain{n}", job=LOW, MemoryMB=2000) for n in range(3)]
    state = crowded(*plain, job("db", job=LOW, group=mounts, MemoryMB=2000), spare_mb=[8000])
    found = preview(state, draft(AGENT))
    assert found.verdict == "may-not-fit" and "csi-volume" in [each.code for each in found.notices]


residents = st.builds(
    dict,
    count=st.integers(2, 4),
    job=st.sampled_from([LOW, LOW, LOW, {"Priority": 30}, {"Priority": 50}, LOW | ON_FULL_NODES]),
    group=st.sampled_from([{}, {}, {}, ONE_PER_NODE]),
    CPU=st.sampled_from([100, 1000, 2500]),
    MemoryMB=st.sampled_from([500, 1000, 2000]),
)


@settings(max_examples=150)
@given(
    st.lists(residents, min_size=2, max_size=3),
    st.lists(st.sampled_from([2000, 4000, 8000]), min_size=1, max_size=4),
    st.sampled_from([100, 3000]),
    st.sampled_from([4000, 6000]),
)
def test_what_it_proves_holds_for_every_seed(running, spare_mb, mhz, memory_mb):
    def shortfall(found):
        return Counter({each.job: each.unplaced for each in found.failures})

    jobs = [job(f"j{number}", **each) for number, each in enumerate(running)]
    state = crowded(*jobs, spare_mb=spare_mb, full=2)
    staged = draft(job("agent", job=SYSTEM | ON_FULL_NODES, CPU=mhz, MemoryMB=memory_mb))
    first = plan(state, staged)
    if evicted_work_has_room(stage(state, staged), first):
        event("proved")
        for seed in range(1, 16):
            assert shortfall(plan(state, staged, seed)) == shortfall(first)
