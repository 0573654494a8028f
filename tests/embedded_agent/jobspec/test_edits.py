import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedded_agent.jobspec import edits, stepping
from embedded_agent.jobspec.admission import InvalidJob
from embedded_agent.model.draft import Edit, JobField
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.resources import Affinity, Constraint, Dns, Network, Port, RequestedDevice
from tests.support.job_files import in_task, run_of, task_of

NETWORK = '\nnetwork {\nhostname = "h"\nport "a" { to = 1 }\nport "b" {}\n}'
RUN = run_of(in_task("resources {\ncpu = 500\nmemory = 256\niops = 5\n}", group=NETWORK))


def field(text):
    return edits.parse_field(text, RUN.job)


def after(*settings, run=RUN):
    return edits.apply_settings([run], settings)[0]


def resources(run):
    return run.job.groups[0].tasks[0].resources


def test_unset_resources_have_nomads_defaults():
    job = run_of(in_task("")).job
    shown = {str(f): edits.show_value(f, edits.value_of(job, f)) for f in edits.fields_of(job)}
    assert shown == {
        "priority": "50",
        "g.count": "1",
        "g.disk": "300",
        "g.networks": "-",
        "g.max_parallel": "1",
        "g.canary": "0",
        "g/t.cpu": "100",
        "g/t.cores": "0",
        "g/t.memory": "300",
        "g/t.memory_max": "0",
        "g/t.numa": "none",
        "g/t.devices": "-",
    }


def test_an_edit_sets_its_field_and_leaves_the_rest_and_the_original():
    run = after("g/t.memory=2 GiB", "g.disk=1G")
    assert (resources(run).memory_mb, resources(run).cpu_mhz) == (2048, 500)
    assert run.job.groups[0].disk.size_mb == 1024
    assert run.base is RUN.job
    assert task_of(RUN.job.spec)["Resources"]["MemoryMB"] == 256


def test_cores_and_cpu_clear_each_other():
    pinned = after("g/t.cores=2")
    assert (resources(pinned).cpu_mhz, resources(pinned).cores) == (0, 2)
    shared = after("g/t.cpu=700", run=pinned)
    assert (resources(shared).cpu_mhz, resources(shared).cores) == (700, 0)
    assert shared.edits == (Edit(field("g/t.cpu"), 700),)
    assert after("g/t.cpu=0", run=pinned) == pinned


def test_giving_up_cores_brings_back_the_cpu_of_the_file_or_the_default():
    assert after("g/t.cores=0", run=after("g/t.cores=1")) == RUN
    for settings in ("cores = 2", "cores = 2\ncpu = 0"):
        pinned = run_of(in_task(f"resources {{\n{settings}\n}}"))
        assert resources(after("g/t.cores=0", run=pinned)).cpu_mhz == 100


def test_only_the_end_result_must_be_valid():
    assert resources(after("g/t.memory_max=200", "g/t.memory=100")).memory_max_mb == 200
    with pytest.raises(InvalidJob) as refusal:
        after("g/t.memory_max=200")
    assert refusal.value.problem.message == "memory_max (200 MiB) cannot be below memory (256 MiB)"


def test_a_list_replaces_the_old_one_but_keeps_what_the_editor_cannot_show():
    run = after("g.networks=bridge b=80:8080@private c +dns=1.1.1.1 +mbits=20")
    assert run.job.groups[0].networks == (
        Network(
            "bridge",
            mbits=20,
            dns=Dns(("1.1.1.1",)),
            static_ports=(Port("b", 80, 8080, "private"),),
            dynamic_ports=(Port("c"),),
        ),
    )
    assert run.job.spec["TaskGroups"][0]["Networks"][0]["Hostname"] == "h"
    assert after("g.networks=-").job.groups[0].networks == ()


def test_devices_take_constraints_and_affinities():
    run = after("g/t.devices=a/gpu=2 where ${device.attr.m} >= '4 GiB' prefer x = y -20; fpga")
    rules = (Constraint("${device.attr.m}", ">=", "4 GiB"),), (Affinity("x", "=", "y", -20),)
    assert resources(run).devices == (RequestedDevice("a/gpu", 2, *rules), RequestedDevice("fpga"))
    shown = edits.show_value(field("g/t.devices"), resources(run).devices)
    assert edits.parse_value(field("g/t.devices"), shown) == resources(run).devices


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("g/t.memory", "512", 512),
        ("g/t.memory", " 2gb ", 2048),
        ("g/t.memory", "1.5 GiB", 1536),
        ("g/t.memory", "0.1G", 103),
        ("g/t.memory", "4,096", 4096),
        ("g/t.memory", "２\u00a0ＧｉＢ", 2048),
        ("g/t.memory_max", "-1", -1),
        ("g.disk", "1 TiB", 1 << 20),
        ("g/t.cpu", "2.5 GHz", 2500),
        ("g/t.numa", "Prefer", "prefer"),
        ("g/t.devices", "2", (RequestedDevice("gpu", 2),)),
        ("g/t.devices", "0", ()),
    ],
)
def test_values_are_typed_with_units(name, text, value):
    assert edits.parse_value(field(name), text) == value


@pytest.mark.parametrize("text", ["", "lots", "1.5", "1,5 GiB", "1,500 GiB", "2 GHz", "9" * 5000])
def test_an_unclear_size_is_refused(text):
    with pytest.raises(NomadtuiError, match="such as 512 or 2 GiB"):
        edits.parse_value(field("g/t.memory"), text)


WORDS = st.sampled_from([*"0123456789.,-+ e;=:@!'\"\\²٣\0", "GiB", "hz", "+dns=", " where ", "a"])


@given(st.lists(WORDS, max_size=12).map("".join) | st.text())
def test_whatever_is_typed_gives_a_job_or_a_message(text):
    for each in edits.fields_of(RUN.job):
        with contextlib.suppress(NomadtuiError):
            value = edits.parse_value(each, text)
            assert edits.parse_value(each, edits.show_value(each, value)) == value
            edits.edited(RUN, Edit(each, value))


@pytest.mark.parametrize(
    ("name", "by", "value"),
    [
        ("g.count", -5, 0),
        ("priority", 1, 60),
        ("g/t.cpu", 1, 600),
        ("g/t.cpu", -9, 1),
        ("g/t.memory", 2, 512),
        ("g/t.memory", -9, 10),
        ("g/t.memory_max", 1, 384),
        ("g/t.memory_max", -1, 0),
        ("g/t.numa", 5, "require"),
        ("g/t.devices", 1, (RequestedDevice("gpu"),)),
    ],
)
def test_steps_are_round_and_stop_at_the_minimum(name, by, value):
    assert stepping.step(RUN.job, field(name), by) == value


@pytest.mark.parametrize("memory", [128, 512, 1024, 2048, 16384])
def test_a_step_up_and_a_step_down_cancel(memory):
    up = stepping.step(after(f"g/t.memory={memory}").job, field("g/t.memory"), 1)
    assert stepping.step(after(f"g/t.memory={up}").job, field("g/t.memory"), -1) == memory


@pytest.mark.parametrize(
    ("setting", "says"),
    [
        ("g/t.memroy=1", 'did you mean "g/t.memory"'),
        ("memory=1", "g/t.memory"),
        ("g/t.disk=500", '"g.disk"'),
        ("g/x.cpu=1", '"g/t.cpu"'),
        ("g.count", "expected FIELD=VALUE"),
        ("g.count=two", "--set g.count=two: expected a whole number"),
    ],
)
def test_a_bad_setting_says_what_would_do(setting, says):
    with pytest.raises(NomadtuiError) as refusal:
        after(setting)
    assert says in str(refusal.value)


def test_with_several_jobs_a_setting_names_one():
    other = run_of(in_task("").replace('"j"', '"j:2"'))
    first, second = edits.apply_settings([RUN, other], ["j:2:g.count=3"])
    assert (first, second.job.groups[0].count) == (RUN, 3)
    with pytest.raises(NomadtuiError, match="put one of the jobs in front"):
        edits.apply_settings([RUN, other], ["g.count=3"])


def test_names_may_hold_dots_and_slashes():
    job = run_of(in_task("").replace('"g"', '"a.b/c"')).job
    assert edits.parse_field("a.b/c/t.cpu", job) == JobField("cpu", "a.b/c", "t")


def named(job_id, *owners):
    groups = "".join(
        f'group "{group}" {{\ntask "{task}" {{ driver = "exec" }}\n}}\n' for group, task in owners
    )
    return run_of(f'job "{job_id}" {{\n{groups}}}')


@pytest.mark.parametrize("name", ["a=b", "a.b", "a.count=1", "a/b", "a b", "j:a", "é"])
def test_a_group_or_job_of_any_name_can_be_set(name):
    task, job_id = name.replace("/", ""), name.replace(" ", "")
    settings = [f"{name}.count = 3", f"{name}/{task}.memory=64", f"{name}.networks=http=80"]
    (alone,) = edits.apply_settings([named("j", (name, task))], settings)
    runs = [named("other", ("g", "t")), named(job_id, (name, task))]
    _, among = edits.apply_settings(runs, [f"{job_id}:{each}" for each in settings])
    for (group,) in (alone.job.groups, among.job.groups):
        assert (group.count, group.tasks[0].resources.memory_mb) == (3, 64)
        assert group.networks[0].static_ports[0].value == 80


def test_a_setting_that_could_mean_two_groups_is_refused():
    run = named("j", ("a", "t"), ("j:a", "t"))
    with pytest.raises(NomadtuiError, match='could mean the group "a" or the group "j:a"'):
        edits.apply_settings([run], ["j:a.count=2"])
