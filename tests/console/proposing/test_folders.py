"""A folder is one plan."""

import json
import os
from pathlib import Path

import pytest

from console.proposing.repository import tree
from console.proposing.repository.recognising import is_job
from console.reports.document import Diff, Fold, Paragraph, Table
from console.reports.markdown import COMMENT_BYTES, as_markdown
from tests.support.repositories import codes, job, states, write

JSON = "--format", "json"
API_JOB = {"ID": "api", "TaskGroups": [{"Name": "g", "Tasks": [{"Name": "t", "Driver": "exec"}]}]}
NO_JOBS = {
    "values.hcl": 'image = "a"\n',
    "web.vars.hcl": "this is { broken",
    "volume.nomad.hcl": 'id = "v"\ntype = "csi"\ncapability {\n  access_mode = "x"\n}\n',
    "policy.hcl": 'namespace "default" {\n  policy = "read"\n}\n',
    "client.nomad.hcl": 'client {\n  options {\n    "driver.allowlist" = "exec"\n  }\n}\n',
    "retired.nomad.hcl": '/*\njob "retired" {\n}\n*/\n',
    "quoting.hcl": 'text = <<EOT\njob "inner" {\n}\nEOT\n',
    "vault.hcl": 'path "secret/*" {{{{',
    "package.json": '{"name": "x"}',
    "scrape.json": '{"job": {"name": "node"}}',
    "dashboard.json": '[{"job": "node"',
    "empty.hcl": "",
}
BROKEN_JOBS = {
    "unclosed.hcl": 'job "a" {\n  group "g" {\n',
    "misspelt.hcl": job("a").replace("job", "jbo", 1),
    "headless.hcl": job("a").partition("\n")[2],
    "quotes.hcl": job("a").replace('"', "“"),
    "indented.hcl": '  job "a" {\n  = }',
    "conflict.nomad": "<<<<<<< HEAD\n",
    "old-mac.hcl": ("# web\n" + job("a")).replace("\n", "\r"),
    "emptied.nomad.hcl": "",
    "cut.json": json.dumps({"Job": API_JOB})[:20],
}


@pytest.mark.parametrize("name", sorted(NO_JOBS.keys() - {"web.vars.hcl"}))
def test_other_files_are_no_jobs(name):
    assert not is_job(name, NO_JOBS[name])


def test_jobs_are_found_at_any_depth_among_other_files(run):
    hidden = {".git/x.nomad": job("x"), "a/.old.nomad": job("y"), "node_modules/z.nomad": job("z")}
    jobs = {"a.nomad": job("a"), "x/y/z/b.hcl": job("b"), "api.json": json.dumps({"Job": API_JOB})}
    write(NO_JOBS | hidden | jobs, "jobs")
    os.mkfifo("jobs/pipe.hcl")
    result = run("plan", "jobs", *JSON)
    assert states(result) == {"a": "new", "api": "new", "b": "new"}
    assert result.json["jobs"][2]["file"] == "jobs/x/y/z/b.hcl"


def test_every_broken_job_file_is_reported_at_once_and_nothing_is_committed(run):
    others = {"wide.hcl": job("w").encode("utf-16"), "invalid.nomad": job("i", memory=1)}
    write(BROKEN_JOBS | others | {"good.nomad": job("good")}, "jobs")
    os.symlink("nowhere", "jobs/dangling.nomad")
    error = run("apply", "jobs", "--yes").error
    for name in (*BROKEN_JOBS, *others, "dangling.nomad"):
        assert f"jobs/{name}" in error
    assert "12 mistakes in all" in error
    assert run("status", *JSON).json["jobs"] == []


def test_two_files_for_one_job_are_both_named(run):
    write({"a/web.nomad": job("web"), "b/copy.hcl": job("web", 2)})
    assert 'b/copy.hcl: the job "web" is also in a/web.nomad' in run("plan", ".").error


def test_links_are_followed_once_and_never_out_of_the_repository(run, tmp_path):
    write({"jobs/a/web.nomad": job("web"), "common/db.nomad": job("db")})
    write({"secret.nomad": job("secret")}, tmp_path / "elsewhere")
    for link, target in {
        "jobs/a/loop": "..",
        "jobs/self.d": "self.d",
        "jobs/0.nomad": "a/web.nomad",
        "jobs/common": "../common",
        "jobs/out": tmp_path / "elsewhere",
    }.items():
        os.symlink(target, link)
    result = run("plan", "jobs", *JSON)
    files = {each["file"] for each in result.json["jobs"]}
    assert files == {"jobs/a/web.nomad", "jobs/common/db.nomad"}
    assert codes(result) == ["link-passed-over"]
    assert "secret" in states(run("plan", "jobs", "--allow-read", tmp_path, *JSON))
    os.symlink(tmp_path / "elsewhere/secret.nomad", "jobs/stolen.nomad")
    assert "jobs/stolen.nomad: it leads out of the repository" in run("plan", "jobs").error


def test_a_huge_tree_is_refused_unless_it_is_excluded(run, monkeypatch):
    monkeypatch.setattr(tree, "MAX_ENTRIES", 20)
    write({f"build/{n}.o": "" for n in range(30)} | {"web.nomad": job("web")})
    assert "more than 20 files" in run("plan", ".").error
    write({"nomadtui.toml": 'exclude = ["build"]'})
    assert states(run("plan", ".", *JSON)) == {"web": "new"}


def test_only_what_has_changed_is_registered_and_a_stopped_job_stays_so(run):
    write({f"{name}.nomad": job(name) for name in "abc"}, "jobs")
    assert run("apply", "jobs", "--yes").code == 0
    assert run("plan", "jobs").code == 0
    again = run("apply", "jobs", *JSON)  # with nothing to do, it asks nothing
    assert (again.code, again.json["commit"]["done"]) == (0, [])

    run("apply", "--stop", "c", "--yes")
    write({"jobs/a.nomad": job("a", job="priority = 70"), "jobs/c.nomad": job("c", 2)})
    result = run("plan", "jobs", *JSON)
    assert states(result) == {"a": "changed", "b": "unchanged", "c": "stopped"}
    assert (result.code, result.json["changes"]) == (1, ["update a"])
    for asking in ("--start-stopped", "jobs/c.nomad"):
        assert run("plan", "jobs", asking, *JSON).json["changes"] == ["update a", "run c"]
    assert run("plan", "jobs", "--stop", "a", *JSON).json["changes"] == ["stop a"]
    edited = run("plan", "jobs", "--set", "b:g.count=2", *JSON)
    assert edited.json["changes"] == ["update a", "update b with g.count=2"]


def test_a_named_file_keeps_its_exit_code_and_says_that_the_job_changes(run):
    write({"a.nomad": job("a")})
    run("apply", "a.nomad", "--yes")
    write({"a.nomad": job("a", job="priority = 70")})
    result = run("plan", "a.nomad", *JSON)
    assert (result.code, states(result)) == (0, {"a": "changed"})


def test_a_random_value_is_no_change_but_the_text_around_it_is(run):
    write({"a.nomad": job("a", task='env { RUN = "one-${uuidv4()}" }')})
    run("apply", ".", "--yes")
    assert (run("plan", ".").code, run("drift", ".").code) == (0, 0)
    write({"a.nomad": job("a", task='env { RUN = "two-${uuidv4()}" }')})
    assert (run("plan", ".").code, run("drift", ".").code) == (1, 1)


def test_a_folder_is_saved_as_a_plan_and_applied(run):
    write({"jobs/a.nomad": job("a"), "jobs/b.nomad": job("b")})
    run("plan", "jobs", "--out", "jobs/saved.json")
    assert run("apply", "jobs/saved.json", "--yes").code == 0
    assert states(run("drift", "jobs", *JSON)) == {"a": "same", "b": "same"}


@pytest.mark.parametrize("command", ["why", "headroom", "resilience", "maintenance"])
def test_the_answers_take_a_folder(run, command):
    write({"jobs/huge.nomad": job("huge", memory=9_000_000)})
    result = run(command, "jobs")
    assert result.code == (0 if command == "headroom" else 2)
    assert "huge" in result.out or "The changes themselves do not fit" in result.out


def test_a_job_wins_over_a_folder_of_its_name(run):
    write({"web/web.nomad": job("web"), "web/other.nomad": job("other")})
    run("apply", "web", "--yes")
    assert "other" not in run("headroom", "web").out
    assert "other" in run("headroom", "web/").out


def test_markdown_has_a_line_for_each_job_and_folds_the_details(run):
    write({"a.nomad": job("a"), "b.nomad": job("b")})
    run("apply", ".", "--yes")
    write({"a.nomad": job("a", 2), "c.nomad": job("<b>c")})
    report = run("plan", ".", "--format", "markdown").out
    summary, _, folds = report.partition("<details>")
    assert "| a | Count | 1 to place, 1 to update | 2 of 2 | a.nomad |" in summary
    assert "| b | unchanged |  |  | b.nomad |" in summary
    assert "~ g Count: 1 → 2" in folds
    assert "<b>" not in report


@pytest.mark.parametrize("jobs", [150, 400])
def test_markdown_fits_a_comment(jobs):

    names = [f"{'é' * 100}{n}" for n in range(jobs)]
    folds = [Fold(name, "1 to place", [Diff(["+ x" * 100])]) for name in names]
    report = as_markdown([Table(["job"], [[name] for name in names]), *folds, Paragraph("FITS")])
    assert COMMENT_BYTES * 0.85 < len(report.encode()) < COMMENT_BYTES + 100
    assert report.count("<details>") == report.count("</details>") < jobs
    assert (f"| {names[-1]} |" in report) == (jobs == 150)
    assert "FITS" in report
    assert "no room for" in report


def test_an_empty_folder_says_so(run):
    Path("jobs").mkdir()
    result = run("plan", "jobs", *JSON)
    assert (result.code, codes(result)) == (0, ["no-job-files"])
