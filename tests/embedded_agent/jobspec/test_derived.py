"""A script's edit to a job's typed fields reaches both the preview and the commit, or neither."""

import pytest
from msgspec.structs import replace

from embedded_agent.jobspec.admission import admit
from embedded_agent.jobspec.derived import to_commit
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.model.draft import RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, Spread, Task, TaskGroup
from embedded_agent.model.resources import Constraint, Network, Port, RequestedDevice, Resources
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler.planner import preview
from tests.support.build import cluster, draft, job, node
from tests.support.job_files import in_task, run_of

WEB = job("web", 2, CPU=100, MemoryMB=256)
NODES = [node("a", gpus=4), node("b", gpus=4)]
LINUX = Constraint("${attr.kernel.name}", "=", "linux")


def with_group(base, **fields):
    return replace(base, groups=(replace(base.groups[0], **fields),))


def with_resources(base, **fields):
    (task,) = base.groups[0].tasks
    return with_group(base, tasks=(replace(task, resources=replace(task.resources, **fields)),))


def sent(derived, rules=None):
    return to_commit(draft(derived), rules or Rules()).jobs[0].job.spec


HONOURED = {
    "priority": replace(WEB, priority=70),
    "datacenters": replace(WEB, datacenters=("dc1", "dc2")),
    "constraints": replace(WEB, constraints=(LINUX,)),
    "spreads": replace(WEB, spreads=(Spread("${node.datacenter}"),)),
    "id": replace(WEB, id="copy"),
    "stopped": replace(WEB, stopped=True),
    "count": with_group(WEB, count=5),
    "disk": with_group(WEB, disk=replace(WEB.groups[0].disk, size_mb=900)),
    "update": with_group(WEB, update=replace(WEB.groups[0].update, canary=1)),
    "networks": with_group(WEB, networks=(Network(dynamic_ports=(Port("http"),)),)),
    "memory": with_resources(WEB, memory_mb=1024),
    "cores": with_resources(WEB, cpu_mhz=0, cores=2),
    "devices": with_resources(WEB, devices=(RequestedDevice("nvidia/gpu", 2),)),
}
NEW_TASK = with_group(WEB, tasks=(*WEB.groups[0].tasks, Task("log", "raw_exec", Resources(100))))


@pytest.mark.parametrize("derived", HONOURED.values(), ids=HONOURED)
def test_the_preview_and_the_spec_that_is_sent_both_have_the_edit(derived):
    state, committed = cluster(NODES, WEB), admit(sent(derived))
    assert replace(committed, spec={}, stored={}) == replace(derived, spec={}, stored={})
    assert committed.stored["TaskGroups"][0]["Tasks"][0]["Config"]
    plan, expected = preview(state, draft(derived)), preview(state, draft(committed))
    assert plan.actions
    assert (plan.headline, plan.outcome) == (expected.headline, expected.outcome)
    assert plan.after.jobs[derived.key].stored == committed.stored


def test_more_memory_than_a_node_has_does_not_fit():
    plan = preview(cluster(NODES, WEB), draft(with_resources(WEB, memory_mb=10**6)))
    assert plan.verdict == "does-not-fit"


@pytest.mark.parametrize(
    ("derived", "says"),
    [
        (NEW_TASK, r'the edit to groups\["app"\].tasks cannot be carried'),
        (with_group(WEB, name="renamed"), "the edit to groups cannot"),
        (with_group(WEB, update=None), r'groups\["app"\].update'),  # the server would add one
        (with_resources(WEB, cores=2), "not for both"),
    ],
)
def test_other_edits_are_previewed_for_a_new_job_and_otherwise_refused(derived, says):
    assert preview(cluster(NODES), draft(derived)).verdict == "fits"
    with pytest.raises(NomadtuiError, match=says):
        preview(cluster(NODES, WEB), draft(derived))
    with pytest.raises(NomadtuiError, match=says):
        sent(derived)


def test_a_job_built_by_hand_is_previewed_but_not_committed():
    built = Job("hand", groups=(TaskGroup("g", 3, (Task("t", "raw_exec", Resources(100)),)),))
    plan = preview(cluster(NODES), draft(built))
    assert len(plan.actions) == 3
    assert not preview(plan.after, draft(built)).actions
    with pytest.raises(NomadtuiError, match="built by hand"):
        preview(plan.after, draft(with_group(built, count=4)))
    with pytest.raises(NomadtuiError, match="built by hand"):
        sent(built)


def test_a_spec_that_was_changed_behind_the_previews_back_is_not_committed():
    with pytest.raises(NomadtuiError, match="no longer what was previewed"):
        sent(replace(WEB, spec=WEB.spec | {"Meta": {"a": "b"}}))
    assert sent(WEB, Rules(version=(1, 9, 7))) is WEB.spec


def test_a_typed_edit_outlasts_a_later_setting_but_its_file_is_not_sent():
    run = run_of(in_task(""))
    derived = replace(run, job=replace(run.job, priority=70))
    assert to_commit(draft(derived), Rules()).jobs[0].source is None
    (edited,) = apply_settings([derived], ["g.count=3"])
    assert (edited.job.priority, edited.job.groups[0].count) == (70, 3)
    assert to_commit(draft(run), Rules()).jobs == (RunJob(run.job, source=run.source),)
