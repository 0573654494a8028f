"""Planning on jobs that are read only as they are needed."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from console.clusters.specs import analysis_state, answer_on, preview_on
from embedded_agent.model import draft as changes
from embedded_agent.model.allocation import BlockedEvaluation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import CsiNodeInfo
from embedded_agent.model.outline import SpecsNeeded
from embedded_agent.model.rules import Rules
from embedded_agent.model.volumes import CsiVolume, Volumes
from embedded_agent.scheduler.planner import preview
from tests.differential.case import SYSTEM
from tests.embedded_agent.scheduler.test_memos import ALLOCATIONS, JOBS, NODES, told
from tests.support.build import cluster, draft, job, node
from tests.support.outlines import Outlined, outline
from tests.support.volumes import SHARED, csi

NODE_NAMES, JOB_NAMES = ["a", "b", "c"], ["one", "two", "three", "four"]
SHAPES = [
    *JOBS,
    {"job": {"Priority": 20}, "MemoryMB": 5000},
    {"job": {"Priority": 80}, "MemoryMB": 7000},
    {"job": {"Type": "batch"}, "MemoryMB": 4000},
    {"job": SYSTEM | {"Priority": 90}, "MemoryMB": 6000},
    {"group": csi("one")},
    {"group": csi("two", SHARED)},
]
WITH_A_PLUGIN = {"csi_plugins": ("p",), "csi_info": {"p": CsiNodeInfo(max_volumes=2)}}
VOLUMES = [Volumes(), Volumes({"default": {"one": CsiVolume("p"), "two": CsiVolume("p")}})]
RULES = [Rules(), Rules(preempting=("service", "batch", "system"))]


def jobs_named(names):
    def build(name, count, shape):
        is_lone = "Type" in shape.get("job", {}) or shape.get("group") == csi("one")
        return job(name, 1 if is_lone else count, **shape)

    return st.builds(build, names, st.integers(1, 3), st.sampled_from(SHAPES))


keys = st.sampled_from([JobKey("default", name) for name in JOB_NAMES])
node_ids = st.sampled_from(NODE_NAMES)
any_change = st.one_of(
    jobs_named(st.sampled_from([*JOB_NAMES, "new"])),
    st.builds(changes.StopJob, keys),
    st.builds(changes.EvaluateJob, keys),
    *(st.builds(kind, node_ids) for kind in (changes.DrainNode, changes.LoseNode)),
    *(st.builds(kind, node_ids) for kind in (changes.AddNode, changes.CancelDrain)),
)


@st.composite
def lived_in(draw):
    nodes = [node(name, **draw(st.sampled_from(NODES))) for name in NODE_NAMES]
    state = cluster([structs.replace(each, **WITH_A_PLUGIN) for each in nodes])
    state = replace(state.with_rules(draw(st.sampled_from(RULES))), blocked={})
    state = state.with_volumes(draw(st.sampled_from(VOLUMES)))
    for name in [*JOB_NAMES, draw(st.sampled_from(JOB_NAMES))]:
        try:
            state = preview(state, draft(draw(jobs_named(st.just(name))))).after
        except NomadtuiError:
            continue  # a job cannot change its type
    if allocations := list(state.allocations()):
        odd = draw(st.sampled_from(allocations))
        odd = structs.replace(odd, **draw(st.sampled_from(ALLOCATIONS)))
        state = state.derive(allocations=[odd])
    return replace(state, blocked=draw(st.sampled_from([state.blocked, state.blocked, None])))


def outcome(make_plan):
    try:
        plan = make_plan()
    except NomadtuiError as error:
        return str(error)
    return told(plan), list(plan.after.allocations()), plan.after.blocked


@settings(max_examples=25)
@given(lived_in(), st.lists(st.lists(any_change, min_size=1, max_size=2), min_size=3, max_size=3))
def test_a_plan_on_outlines_is_the_plan_on_whole_jobs(state, drafts):
    for staged in (draft(*each) for each in drafts):
        lazily = outcome(lambda: preview_on(Outlined(state), staged))  # noqa: B023
        assert lazily == outcome(lambda: preview(state, staged))  # noqa: B023


@pytest.fixture
def crowd():
    nodes = [node(name) for name in NODE_NAMES]
    residents = [job(f"job-{number}", MemoryMB=100) for number in range(12)]
    return replace(cluster(nodes, *residents), blocked={})


def test_an_edit_reads_its_own_job_alone(crowd):
    lazy = Outlined(crowd)
    assert preview_on(lazy, draft(job("job-3", MemoryMB=200))).verdict == "fits"
    assert lazy.batches == [{"job-3"}]


def test_a_drain_reads_the_jobs_of_its_node_in_one_batch(crowd):
    node_id = next(crowd.allocations()).node_id
    lazy = Outlined(crowd)
    preview_on(lazy, draft(changes.DrainNode(node_id)))
    assert lazy.batches == [{each.job.id for each in crowd.allocations_on(node_id)}]


def test_jobs_that_wait_are_read_together_once_room_is_freed(crowd):
    waiting = [JobKey("default", f"job-{number}") for number in (1, 2)]
    lazy = Outlined(replace(crowd, blocked={key: BlockedEvaluation(key, 50, 1) for key in waiting}))
    preview_on(lazy, draft(changes.StopJob(JobKey("default", "job-0"))))
    assert lazy.batches == [{"job-0"}, {"job-1", "job-2"}]


def test_the_pure_planner_names_what_it_lacks(crowd):
    with pytest.raises(SpecsNeeded) as needed:
        preview(Outlined(crowd).state, draft(job("job-3", MemoryMB=200)))
    assert needed.value.keys == (JobKey("default", "job-3"),)


def test_a_question_that_goes_through_every_job_takes_few_batches(crowd):
    lazy = Outlined(crowd)
    assert answer_on(lazy, lambda state: sum(len(j.groups) for j in state.jobs.values())) == 12
    assert len(lazy.batches) <= 8


def test_a_question_that_keeps_an_old_outline_is_not_asked_for_ever(crowd):
    kept = outline(next(iter(crowd.jobs.values())))
    with pytest.raises(SpecsNeeded):
        answer_on(Outlined(crowd), lambda _: kept.groups)


def test_an_analysis_does_without_finished_children(crowd):
    child = job("parent/dispatch-1", job={"Type": "batch"})
    child = structs.replace(child, parent_id="parent", stored=child.stored | {"Status": "dead"})
    state = analysis_state(Outlined(crowd.derive(jobs=[child])))
    assert state.unread(state.jobs) == [child.key]
