import os
from pathlib import Path

import pytest

from tests.support.repositories import codes, commit_all, counted_by, git, job, states, write

TEMPLATE = 'template {{\n data = {}\n destination = "local/x"\n}}'


@pytest.fixture
def since(run):
    """The jobs that a plan takes, in a repository that has been committed."""
    git("init", "--initial-branch", "main")
    write(
        {
            "nomadtui.toml": '[[jobs]]\nfiles = ["jobs"]\nvar_files = ["shared.hcl"]\n',
            "shared.hcl": "n = 1\nm = 1\n",
            "jobs/plain.nomad.hcl": job("plain"),
            "jobs/n.nomad.hcl": counted_by("n"),
            "jobs/n.vars.hcl": "",
            "jobs/m.nomad.hcl": counted_by("m", "m"),
            "jobs/file.nomad.hcl": job("file", task=TEMPLATE.format('file("conf/a é.yml")')),
            "jobs/set.nomad.hcl": job("set", task=TEMPLATE.format('join(",", fileset("d", "*"))')),
            "conf/a é.yml": "a",
            "d/1": "",
        }
    )
    commit_all()

    def taken(ref="main"):
        found = states(run("plan", "jobs", "--changed-since", ref, "--format", "json"))
        return {name for name, state in found.items() if state != "untouched"}

    return taken


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"README.md": "x"}, set()),
        ({"jobs/plain.nomad.hcl": job("plain", 2)}, {"plain"}),
        ({"jobs/new.nomad.hcl": job("new")}, {"new"}),
        ({".gitignore": "made/", "jobs/made/x.nomad.hcl": job("x")}, {"x"}),
        ({"jobs/n.vars.hcl": "n = 2"}, {"n"}),
        ({"shared.hcl": "n = 1\nm = 2\n"}, {"m"}),
        ({"shared.hcl": "m = 1\n"}, {"n"}),
        ({"conf/a é.yml": "b"}, {"file"}),
        ({"d/2": ""}, {"set"}),
        ({"nomadtui.toml": ""}, {"plain", "n", "m", "file", "set"}),
    ],
)
def test_a_job_is_taken_when_what_it_is_made_of_changes(since, files, expected):
    write(files)
    assert since() == expected


def test_a_deleted_variable_file_or_manifest_is_a_change(since):
    os.remove("jobs/n.vars.hcl")
    assert since() == {"n"}
    os.remove("nomadtui.toml")
    assert len(since()) == 5


def test_what_others_have_merged_since_is_not_taken(since):
    git("branch", "mine")
    write({"jobs/plain.nomad.hcl": job("plain", 2), "jobs/theirs.nomad.hcl": job("theirs")})
    commit_all()
    git("switch", "mine")
    write({"jobs/n.vars.hcl": "n = 2"})
    commit_all()
    assert since("main") == since("HEAD~1") == {"n"}


def test_deleted_jobs_are_named_and_stopped_only_when_asked(run, since):
    run("apply", "jobs", "--yes")
    for path in ("jobs/file.nomad.hcl", "conf/a é.yml"):
        os.remove(path)
    os.rename("jobs/plain.nomad.hcl", "jobs/moved.nomad.hcl")
    write({"jobs/m.nomad.hcl": counted_by("renamed", "m")})
    command = "jobs", "--changed-since", "main", "--format", "json"
    result = run("plan", *command)
    assert {name: state for name, state in states(result).items() if state != "untouched"} == {
        "file": "deleted",
        "m": "deleted",
        "plain": "unchanged",
        "renamed": "new",
    }
    assert (result.json["changes"], codes(result)) == (["run renamed"], ["job-deleted"] * 2)
    stopping = run("plan", *command, "--stop-deleted")
    assert (stopping.json["changes"], codes(stopping)) == (
        ["stop file", "stop m", "run renamed"],
        ["outage", "outage"],
    )


def test_an_untouched_job_that_cannot_be_read_is_only_a_warning(run, since):
    write({"jobs/secret.nomad.hcl": job("secret", top='variable "key" {}\n')})
    commit_all()
    result = run("plan", "jobs", "--changed-since", "main", "--format", "json")
    assert (result.code, codes(result)) == (0, ["untouched-job-unread"])
    write({"jobs/twin.nomad.hcl": job("plain")})
    assert "is also in jobs/plain.nomad.hcl" in run("plan", "jobs", "--changed-since", "main").error


@pytest.mark.parametrize("ref", ["--output=made", "$(touch made)", "nope", "", "^main", "main:d"])
def test_the_ref_is_only_ever_a_commit(run, since, ref):
    assert "git knows no commit" in run("plan", "jobs", f"--changed-since={ref}").error
    assert not Path("made").exists()


def test_it_needs_a_checkout(run):
    write({"a.nomad": job("a")})
    assert "not a git repository" in run("plan", ".", "--changed-since", "main").error
