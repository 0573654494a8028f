import pytest

from console.reports.job_diff import job_diff
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import JobSource, RunJob
from embedded_agent.model.state import ClusterState
from tests.support.cli import EXAMPLES, nomadtui
from tests.support.lab import make_job


def diff(old, new, values="allowed", source=None):
    """Of a job whose one task has these fields before and after."""

    def job(fields):
        spec = make_job("app")
        spec["TaskGroups"][0]["Tasks"][0] |= fields
        return admit(spec)

    state = ClusterState().derive(jobs=[job(old)])
    return {each.field: each for each in job_diff(RunJob(job(new), source=source), state, values)}


def template(lines):
    return {"Templates": [{"DestPath": "local/a", "EmbeddedTmpl": "\n".join(lines) + "\n"}]}


def test_what_forces_a_replacement_is_marked():
    found = diff({}, {"Resources": {"MemoryMB": 512}, "KillTimeout": 90 * 10**9})
    assert {name: (d.old, d.new, d.forces_replacement) for name, d in found.items()} == {
        "Resources.MemoryMB": ("300", "512", True),
        "KillTimeout": ("5s", "1m30s", False),
    }


@pytest.mark.parametrize(("values", "shown"), [("allowed", None), ("all", '"debug"')])
def test_no_env_value_is_shown_unless_asked_for(values, shown):
    found = diff({"Env": {"LEVEL": "info"}}, {"Env": {"LEVEL": "debug"}}, values)["Env.LEVEL"]
    assert (found.new, found.withheld) == (shown, not shown)


def test_a_template_is_compared_line_by_line():
    before = [f"line {i}" for i in range(5000)]
    after = [*before[:2000], "new\x1b", *before[2001:]]
    [found] = diff(template(before), template(after), "all").values()
    assert ["".join(line) for line in found.lines] == [
        *(" line 1998", " line 1999", "-line 2000", "+new\ufffd", " line 2001", " line 2002")
    ]


def test_a_name_is_shown_unless_a_variable_has_supplied_it():
    def asking(left, right):
        pairs = ("${meta.a}", left), ("${meta.b}", right)
        return {"Constraints": [{"LTarget": a, "Operand": "=", "RTarget": b} for a, b in pairs]}

    text = 'variable "key" { default = "hunter2" }\njob "app" { "${meta.a}" "${meta.b}" "ssd" }'
    found = diff(asking("hdd", "hunter1"), asking("ssd", "hunter2"), source=JobSource("a", text))
    assert [(each.old, each.new) for each in found.values()] == [
        ("(hidden)", '"ssd"'),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("image", "shown"),
    [
        ("nginx:1.27-alpine", "nginx:1.27-alpine"),
        ("Registry.io:5000/a/b:V1@sha256:0f", "Registry.io:5000/a/b:V1@sha256:0f"),
        ("docker://${meta.registry}/web", "docker://${meta.registry}/web"),
        ("me:p@ss/w0rd@registry.io/web:2", "(hidden)@registry.io/web:2"),
        ("https://me:pw@registry.io/web:2", "https://(hidden)@registry.io/web:2"),
        ("https://files.io/vm.img?sig=abc", None),
        ("me:pass@word", None),
        ("ghp_aB3", None),
    ],
)
def test_an_image_is_shown_without_a_login(image, shown):
    found = diff({"Config": {"image": "old:1"}}, {"Config": {"image": image}})["Config.image"]
    assert found.new == (shown and f'"{shown}"')


def test_an_image_is_shown_in_every_format_although_a_variable_gives_its_tag():
    shop = EXAMPLES / "shop.nomad.hcl"
    nomadtui("apply", shop, "--embedded", "-y", "--force")
    for form in ("text", "json", "markdown"):
        args = "plan", shop, "--embedded", "--var", "release=3.0.9", "--format", form
        assert ":3.0.9" in nomadtui(*args).out
