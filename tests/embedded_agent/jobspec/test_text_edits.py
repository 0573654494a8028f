"""`--set` on a task's image and env, and on the job's pool and datacenters."""

import json

import pytest

from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.writeback import origins, rewrite
from embedded_agent.model.draft import JobSource, RunJob
from embedded_agent.model.errors import NomadtuiError
from tests.support.cli import nomadtui

HCL = """variable "image" { default = "web:1" }
job "web" {
  group "g" {
    task "t" {
      driver = "docker"
      config { image = IMAGE }
      ENV
    }
  }
}
"""
TASK = {"driver": "docker", "config": {"image": "web:1"}}
SETTINGS = [
    "g/t.image=reg.io/web:2",
    'g/t.env.A= ${NOMAD_PORT_x} = "q"',
    "g/t.env.NEW=",
    "pool=gpu",
    "datacenters=dc1, eu-*",
]


def hcl(env="", image='"web:1"'):
    return HCL.replace("ENV", env).replace("IMAGE", image)


def edited(text, *settings):
    source = JobSource("web.nomad", text)
    return apply_settings([RunJob(read_job(source), source=source)], settings)[0]


@pytest.mark.parametrize(
    "text",
    [
        hcl(),
        hcl('env { A = "1" }'),
        hcl('env {\n        A = "1"\n        B = "2"\n      }').replace("\n", "\r\n"),
        hcl('env = { A = "1" }'),
        hcl('env = {\n        "B" : "1",\n      }'),
        hcl("env = {}"),
        json.dumps({"job": {"web": {"group": {"g": {"task": {"t": TASK}}}}}}),
        json.dumps({"ID": "web", "TaskGroups": [{"Name": "g", "Tasks": [TASK | {"Name": "t"}]}]}),
    ],
)
def test_the_file_that_is_written_reads_as_the_edited_job(text):
    run = edited(text, *SETTINGS)
    task = run.job.stored["TaskGroups"][0]["Tasks"][0]
    assert (task["Env"]["A"], task["Env"]["NEW"]) == (' ${NOMAD_PORT_x} = "q"', "")
    assert task["Config"] == {"image": "reg.io/web:2"}
    assert (run.job.pool, run.job.datacenters) == ("gpu", ("dc1", "eu-*"))
    assert read_job(rewrite(run).source).stored == run.job.stored


def test_an_image_from_a_variable_needs_a_choice():
    run = edited(hcl(image="var.image"), "g/t.image=web:2")
    (origin,) = origins(run)
    assert 'default = "web:2"' in rewrite(run, {origin.field: "variable"}).source.text


def test_an_env_that_an_expression_makes_is_not_written():
    run = edited(hcl('env = merge({ A = "1" })'), "g/t.env.A=2")
    with pytest.raises(NomadtuiError, match="cannot be written here"):
        rewrite(run)


def test_a_saved_plan_and_the_written_file_keep_a_value_that_no_report_shows(tmp_path):
    path, saved = tmp_path / "web.nomad.hcl", tmp_path / "web.plan"
    path.write_text(hcl('env { A = "hunter1" }'))
    settings = "--set", "g/t.env.A=hunter2", "--set", "g/t.image=web:2"
    written = nomadtui("plan", "--demo", path, *settings, "--write", "--out", saved)
    applied = nomadtui("apply", "--demo", saved, "--yes")
    assert "hunter2" in path.read_text() and "hunter2" in saved.read_text()
    assert '+      config { image = "web:2" }' in written.out
    assert "run web with g/t.env.A, g/t.image=web:2" in applied.out
    assert "hunter" not in written.out + written.err + applied.out
