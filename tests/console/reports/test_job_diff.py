import pytest

from console.reports.job_diff import job_diff
from console.reports.masking import MASK, looks_sensitive, masked_lines
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import JobSource, RunJob
from embedded_agent.model.state import ClusterState
from tests.support.cli import EXAMPLES, nomadtui
from tests.support.lab import make_job


def diff(old, new, values="masked", source=None):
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


@pytest.mark.parametrize(
    ("values", "shown"),
    [("names", []), ("masked", ["LEVEL"]), ("all", ["LEVEL", "DB_PASSWORD", "URL"])],
)
def test_which_values_are_shown(values, shown):
    env = {"LEVEL": "debug", "DB_PASSWORD": "hunter2", "URL": "postgres://me:hunter2@db/x"}
    found = diff({"Env": dict.fromkeys(env, "old")}, {"Env": env}, values)
    assert [name for name in env if found[f"Env.{name}"].new] == shown
    assert all(each.withheld == (each.old is None) for each in found.values())


def test_a_template_is_compared_line_by_line():
    before = [f"line {i}" for i in range(5000)]
    [found] = diff(template(before), template([*before[:2000], "new\x1b", *before[2001:]])).values()
    assert ["".join(line) for line in found.lines] == [
        *(" line 1998", " line 1999", "-line 2000", "+new\ufffd", " line 2001", " line 2002")
    ]


def test_a_changed_secret_in_a_template_shows_as_a_masked_line():
    [found] = diff(template(["a = 1", "token = abc"]), template(["a = 1", "token = xyz"])).values()
    assert ["".join(line) for line in found.lines] == [
        " a = 1",
        f"-token = {MASK}",
        f"+token = {MASK}",
    ]


@pytest.mark.parametrize("values", ["names", "masked"])
def test_a_variable_is_withheld_wherever_it_ends_up(values):
    source = JobSource("a.hcl", 'variable "api_token" {}', variables={"api_token": "hunter2"})
    found = diff({}, {"User": "x-hunter2", "Resources": {"CPU": 200}}, values, source)
    assert (found["User"].withheld, found["User"].new) == (True, None)
    assert found["Resources.CPU"].new == "200"


def test_show_values_reaches_the_shared_reports(tmp_path):
    shop = EXAMPLES / "shop.nomad.hcl"
    nomadtui("apply", shop, "--embedded", "-y", "--force")
    for form in ("json", "markdown"):
        args = "plan", shop, "--embedded", "--var", "release=3.0.9", "--format", form
        assert "Config.image" in nomadtui(*args).out
        assert "3.0.9" not in nomadtui(*args).out
        assert "3.0.9" in nomadtui(*args, "--show-values").out


@pytest.mark.parametrize(
    "text", ["DB_PASS", "apiKey", "AWS_SECRET_ACCESS_KEY", "SENTRY_DSN", "ghp_" + "a1B2" * 8]
)
def test_what_looks_sensitive(text):
    assert looks_sensitive(text)


@pytest.mark.parametrize(
    "text", ["LOG_LEVEL", "image", "postgres:17", "keyboard", "http://db:5432/x"]
)
def test_what_does_not(text):
    assert not looks_sensitive(text)


def test_values_that_span_lines_are_masked_to_their_end():
    lines = [
        "password: |",
        "  one",
        "  two",
        "port: 80",
        "-----BEGIN X-----",
        "ab",
        "-----END X-----",
        "z",
    ]
    shown = [line for line in masked_lines(lines) if MASK not in line]
    assert shown == ["port: 80", "z"]
