"""The audit of pinned tasks, its remedies, and a plan's warnings."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from embedded_agent.analysis.pinning import audit
from embedded_agent.jobspec.reading import read_job
from embedded_agent.model.draft import Draft, JobSource, RunJob
from embedded_agent.model.node import DeviceInstance, NodeDevice
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.model.topology import NearbyDevice
from embedded_agent.scheduler.planner import plan, preview
from tests.support.build import cluster, draft, job, node
from tests.support.machines import published


def scanned(plain, siblings=lambda core: (core,), efficiency=(), **fields):
    cores = tuple(
        structs.replace(
            core,
            siblings=siblings(core.id),
            grade="efficiency" if core.id in efficiency else "performance",
        )
        for core in plain.topology.cores
    )
    return published(plain, structs.replace(plain.topology, cores=cores, **fields))


def threaded(name, cores=8, **fields):
    half = cores // 2
    return scanned(node(name, cores, **fields), lambda core: (core % half, core % half + half))


def problems(state):
    return audit.problems(state, state.nodes.values())


def findings(state, staged=()):
    return list(audit.findings(state, problems(state), staged))


def after(state, remedy, seed=0):
    done = plan(state, Draft(remedy.changes, promote=True), seed)
    assert not done.failures
    return done.after


def split_cluster(*others, rules=None):
    """db has cores 4-9 of `a`, whose NUMA nodes meet between 7 and 8."""
    jobs = job("base", Cores=4), job("db", Cores=6)
    return cluster([node("a", 16, numa_nodes=2)], *jobs, rules=rules).derive(nodes=others)


def test_a_split_task_has_another_count_and_a_setting():
    state = split_cluster()
    ((problem, (count, setting)),) = findings(state)
    assert (problem.kind, problem.what) == (
        "numa-split",
        "has cores 4-7 on NUMA 0 and cores 8-9 on NUMA 1",
    )
    assert count.how == "nomadtui apply --job db --set app/main.cores=4"
    assert setting.how.startswith('set reservable_cores = "0-3,8-15"')
    for remedy in count, setting:
        assert remedy.certain
        assert not problems(after(state, remedy))


def test_a_move_is_steered_since_nomad_could_choose_the_same_node_again():
    state = split_cluster(node("b", 16, numa_nodes=2))
    move = next(each for each in findings(state)[0].remedies if each.kind == "move")
    assert (move.words, move.certain) == ("Move db.app[0] to cores 0-5 of b", True)
    assert "${node.unique.name} != a" in move.how
    assert not problems(after(state, move))


def test_a_plain_reschedule_will_do_once_lower_cores_are_free():
    state = split_cluster()
    state = preview(state, draft(job("base", 0, Cores=4))).after
    move = findings(state)[0].remedies[0]
    assert move.words == "Reschedule db.app[0] to cores 0-5 of a"
    assert move.how.startswith("nomad alloc stop ")


def test_a_remedy_is_written_into_the_file_that_is_staged():
    text = """job "db" {
  group "app" {
    task "main" {
      driver = "raw_exec"
      resources { cores = 6 } # the six
    }
  }
}
"""
    source = JobSource("db.nomad.hcl", text)
    staged = RunJob(read_job(source), source=source)
    remedies = findings(split_cluster(node("b", 16, numa_nodes=2)), [staged])[0].remedies
    (moved,) = next(each for each in remedies if each.kind == "move").changes
    assert "constraint {" in moved.source.text and "# the six" in moved.source.text
    assert moved.job.groups[0].constraints[0].right == "a"


def test_the_embedded_cluster_takes_a_numa_affinity():
    state = split_cluster(rules=EMBEDDED_RULES)
    assert any("numa=require" in each.how for each in findings(state)[0].remedies)


def test_on_enterprise_nothing_is_certain():
    remedies = findings(split_cluster(rules=Rules(edition="enterprise")))[0].remedies
    assert remedies and all("not public" in each.doubt for each in remedies)


def test_two_tasks_on_a_numa_node_each_are_not_split():
    tasks = [{"Name": name, "Driver": "raw_exec", "Resources": {"Cores": 4}} for name in "ab"]
    wanted = draft(job("pair", group={"Tasks": tasks}))
    planned = preview(cluster([node("a", numa_nodes=2)]), wanted)
    assert not planned.notices and not problems(planned.after)
    assert problems(preview(cluster([node("a", 12, numa_nodes=2)]), wanted).after)


def test_siblings_are_judged_only_where_they_are_known():
    jobs = job("one", Cores=4), job("two", Cores=1)
    blind = cluster([node("a")], *jobs)
    assert not problems(blind)
    assert [each.code for each in audit.blind_spots(blind, blind.nodes.values())] == [
        "hardware-unknown"
    ]
    state = blind.derive(nodes=[threaded("a"), threaded("b")])
    ((problem, remedies),) = findings(state)
    assert (problem.kind, problem.what) == (
        "shared-core",
        "have sibling threads: core 0 beside core 4",
    )
    assert not audit.blind_spots(state, state.nodes.values())
    setting = next(each for each in remedies if each.kind == "setting")
    assert setting.words == "Withhold cores 4-7 of a"


def with_gpu(numa_node):
    gpu = NodeDevice("nvidia", "gpu", "A100", (DeviceInstance("g", pci_bus_id="00000000:3B:00.0"),))
    nearby = (NearbyDevice("gpu", "NVIDIA", "0000:3b:00.0", numa_node),)
    return scanned(node("a", numa_nodes=2, devices=(gpu,)), nearby=nearby)


@pytest.mark.parametrize(
    ("kind", "host", "jobs", "withheld"),
    [
        ("numa-split", node("a", numa_nodes=2), [job("x", Cores=3), job("y", Cores=2)], "core 3"),
        ("shared-core", threaded("a"), [job("x", Cores=4), job("y", Cores=1)], None),
        ("far-gpu", with_gpu(1), [job("y", Cores=2, Devices=[{"Name": "gpu"}])], "cores 0-3"),
        (
            "efficiency-cores",
            scanned(node("a"), efficiency=(0, 1)),
            [job("y", Cores=2)],
            "cores 0-1",
        ),
    ],
)
def test_a_plan_warns_of_what_the_audit_then_finds(kind, host, jobs, withheld):
    planned = preview(cluster([host], *jobs[:-1]), draft(jobs[-1]))
    assert (planned.verdict, [each.code for each in planned.notices]) == ("fits", [kind])
    ((problem, remedies),) = findings(planned.after)
    assert problem.kind == kind
    settings = [each.words for each in remedies if each.kind == "setting"]
    assert settings == ([f"Withhold {withheld} of a"] if withheld else [])


def test_a_gpu_beside_the_cores_is_no_problem():
    assert not problems(cluster([with_gpu(0)], job("y", Cores=2, Devices=[{"Name": "gpu"}])))


HOSTS = st.sampled_from(
    [
        lambda name: node(name, 8, numa_nodes=2),
        lambda name: node(name, 16, numa_nodes=4, reserved=(0,)),
        lambda name: node(name, 12),
        lambda name: threaded(name, 12),
        lambda name: scanned(node(name, 12, numa_nodes=2), lambda core: (core & ~1, core | 1)),
    ]
)
UPDATES = st.sampled_from([{"MaxParallel": 1}, {"MaxParallel": 3}, {"MaxParallel": 1, "Canary": 1}])


@given(
    st.lists(HOSTS, min_size=1, max_size=4),
    st.lists(st.tuples(st.integers(1, 3), st.integers(1, 5), UPDATES), min_size=1, max_size=3),
)
def test_a_certain_remedy_mends_its_problem_in_every_run(hosts, asked):
    jobs = [
        job(f"j{number}", count, Cores=cores, group={"Update": update})
        for number, (count, cores, update) in enumerate(asked)
    ]
    state = cluster([make(f"n{number}") for number, make in enumerate(hosts)], *jobs)
    known = {(each.kind, *(a.id for a in each.allocations)) for each in problems(state)}
    for problem, remedies in findings(state)[:2]:
        mended = (problem.kind, *(each.id for each in problem.allocations))
        for remedy in filter(lambda each: each.certain, remedies):
            for seed in range(1, 7):
                left = problems(after(state, remedy, seed))
                assert {
                    (each.kind, *(a.id for a in each.allocations)) for each in left
                } <= known - {mended}
