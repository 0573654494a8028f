"""Each job has its own variables."""

import os
from pathlib import Path

import pytest

from console.clusters.nomad.submission import submission
from console.proposing.repository.gathering import gather
from console.proposing.variables import Variables
from embedded_agent.jobspec.reading import read_job
from embedded_agent.model.draft import RunJob
from tests.support.cli import ROOT
from tests.support.repositories import counted_by, counts, job, states, write

JSON = "--format", "json"
MANIFEST = (ROOT / "tests/samples/manifest-v1.toml").read_text()


@pytest.fixture
def jobs(run):
    write({"a.nomad.hcl": counted_by("a"), "b.nomad.hcl": counted_by("b")})
    write({"c.nomad.hcl": counted_by("c", "m"), "d.nomad.hcl": job("d")})


@pytest.fixture
def managed(run):
    write(
        {
            "nomadtui.toml": MANIFEST,
            "apps/web/web.nomad.hcl": counted_by("web"),
            "apps/api.nomad.hcl": counted_by("api", "m"),
            "debug/shell.nomad.hcl": job("shell"),
            "legacy/old.nomad.hcl": "job {{{",
            "unlisted.nomad.hcl": job("unlisted"),
            "vars/apps.hcl": "n = 2\nm = 2\n",
            "vars/staging.hcl": "",
            "vars/prod.hcl": "n = 5\n",
        }
    )


@pytest.mark.parametrize("paths", [["."], ["a.nomad.hcl", "b.nomad.hcl"]])
def test_a_piped_variable_file_reaches_every_job(run, jobs, paths):
    reading, writing = os.pipe()
    os.write(writing, b"n = 3\n")
    os.close(writing)
    found = counts(run("plan", *paths, "--var-file", f"/dev/fd/{reading}", *JSON))
    os.close(reading)
    assert (found["a"], found["b"]) == (3, 3)


def test_each_job_takes_what_it_declares_and_the_strongest_wins(run, jobs, monkeypatch):
    monkeypatch.setenv("NOMAD_VAR_n", "7")
    write({"a.vars.hcl": "n = 2", "shared.hcl": "m = 4"})
    assert counts(run("plan", ".", *JSON)) == {"a": 2, "b": 7, "c": 1, "d": 1}
    given = run("plan", ".", "--var-file", "shared.hcl", "--var", "n=3", *JSON)
    assert counts(given) == {"a": 3, "b": 3, "c": 4, "d": 1}
    assert counts(run("plan", "a.nomad.hcl", "a.vars.hcl", *JSON)) == {"a": 2}
    assert "a.nomad.hcl is read with a.vars.hcl." in run("plan", "a.nomad.hcl").out


def test_a_name_that_no_job_declares_is_an_error(run, jobs):
    write({"shared.hcl": 'm = 4\nnn = "hunter2"\n'})
    assert '--var sets "nn", which no job declares' in run("plan", ".", "--var", "nn=1").error
    error = run("plan", ".", "--var-file", "shared.hcl").error
    assert 'shared.hcl:2:1: no job declares a variable "nn"; did you mean "n"?' in error
    assert "hunter2" not in error
    write({"a.vars.hcl": "m = 2"})
    assert 'a.vars.hcl:1:1: the job declares no variable "m"' in run("plan", ".").error


def test_a_variable_file_that_reads_as_one_comment_is_refused(run, jobs):
    write({"a.vars.hcl": "# three\rn = 3\r"})
    assert "a.vars.hcl:1:1: lines end in a lone carriage return" in run("plan", ".").error


def test_other_jobs_values_are_neither_saved_nor_sent(run, jobs, monkeypatch):
    monkeypatch.setenv("NOMAD_VAR_password", "from-environment")
    write({"e.nomad.hcl": job("e", top='variable "key" {}\n')})
    run("apply", "e.nomad.hcl", "--var", "key=from-file", "--yes")
    write({"shared.json": '{"n": 2, "key": "from-file"}'})
    run("plan", ".", "--var-file", "shared.json", "--out", "saved")
    assert "from-" not in Path("saved").read_text()
    assert counts(run("apply", "saved", "--yes", *JSON))["a"] == 2

    source = gather(["."], Variables(var_files=("shared.json",))).sources[0]
    sent = submission(RunJob(read_job(source), source=source))
    assert (sent["Variables"], sent["VariableFlags"]) == ("n = 2\n", {})


def test_a_write_to_a_shared_file_says_what_else_it_moves(run, jobs):
    write({"shared.hcl": "n = 2\nm = 2\n"})
    edit = "--set", "a:g.count=3", "--write", "--write-to", "variable"
    report = run("plan", ".", "--var-file", "shared.hcl", *edit).out
    assert Path("shared.hcl").read_text() == "n = 3\nm = 2\n"
    assert "Changing shared.hcl also changes, in b.nomad.hcl: Count of g." in report
    assert "in c.nomad.hcl" not in report


def test_a_manifest_chooses_the_jobs_and_their_variables(run, managed):
    assert counts(run("plan", ".", *JSON)) == {"api": 2, "web": 2, "shell": 1}
    assert counts(run("plan", ".", "--env", "prod", *JSON)) == {"api": 2, "web": 5}
    write({"apps/api.vars.hcl": "m = 3", "apps/web/web.prod.vars.hcl": "n = 6"})
    assert counts(run("plan", ".", "--env", "prod", *JSON)) == {"api": 3, "web": 6}


def test_a_part_of_a_repository_is_read_as_the_whole_would_be(run, managed):
    for path in ("apps/web", "apps/web/web.nomad.hcl"):
        assert counts(run("plan", path, "--env", "prod", *JSON)) == {"web": 5}
    write({"apps/two.nomad.hcl": counted_by("two")})
    edit = "--set", "g.count=3", "--write", "--write-to", "variable"
    assert "in apps/two.nomad.hcl: Count of g." in run("plan", "apps/web", *edit).out
    write({"vars/prod.hcl": "mm = 5"})
    error = run("plan", "apps/web", "--env", "prod").error
    assert 'vars/prod.hcl:1:1: no job declares a variable "mm"' in error


def test_the_nearest_manifest_rules(run, managed):
    write({"team/nomadtui.toml": "", "team/x.nomad.hcl": counted_by("x")})
    assert counts(run("plan", ".", *JSON))["x"] == 1


def test_the_manifest_says_what_is_no_drift(run, managed):
    write({"ci-1.nomad": job("ci-1")})
    run("apply", ".", "ci-1.nomad", "--yes")
    write({"debug/shell.nomad.hcl": job("shell", job='meta { build = "7" }')})
    assert states(run("drift", ".", *JSON)) == {"api": "same", "shell": "same", "web": "same"}


def test_a_manifest_as_windows_saves_it(run, managed):
    write({"nomadtui.toml": "\ufeff" + MANIFEST.replace("\n", "\r\n").rstrip()})
    assert counts(run("plan", ".", "--env", "prod", *JSON)) == {"api": 2, "web": 5}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "nomadtui.toml:1: version: version 2 needs a newer"),
        ("exclude", "exlude", "nomadtui.toml:2: exlude: there is no such setting; did you mean"),
        ('["legacy"]', "[1]", "nomadtui.toml:2: exclude: must be a list of names"),
        ('["legacy"]', '["{a"]', "nomadtui.toml:2: exclude: a glob has a bad"),
        ('["staging"]', '["stage"]', ":11: jobs.environments: there is no [environments.stage]"),
        ('files = ["debug/*.nomad.hcl"]', "", "nomadtui.toml:9: jobs: needs files"),
        ('default_environment = "staging"', "", "its environments with --env: staging, prod"),
        ("vars/apps.hcl", "vars/none.hcl", "vars/none.hcl: cannot read it"),
        ("vars/apps.hcl", "../outside.hcl", "../outside.hcl: it leads out of the repository"),
        ("[drift]", "[drift", "nomadtui.toml:19:7: this is not valid TOML"),
    ],
)
def test_a_mistake_in_the_manifest_is_placed(run, managed, old, new, message):
    write({"nomadtui.toml": MANIFEST.replace(old, new)})
    assert message in run("plan", ".").error


def test_an_environment_must_exist(run, managed):
    assert 'no environment "prd"; did you mean "prod"?' in run("plan", ".", "--env", "prd").error
    os.remove("nomadtui.toml")
    assert "--env needs a nomadtui.toml" in run("plan", "apps", "--env", "prod").error
