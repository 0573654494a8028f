"""Nomad 2.0's additions to job files. No package has 2.0, so these are values seen on 2.0.5."""

import pytest

from embedded_agent.hcl.durations import HOUR
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.jobspec.reading import read_job
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.errors import InputError
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler.planner import preview
from embedded_agent.scheduler.replacement import replacement_reason
from tests.support.build import cluster, draft, node
from tests.support.job_files import parsed, source_of, task_of
from tests.support.lab import Lab

NOMAD_2 = Rules(version=(2, 0, 5))
JOB = """
variable "limit" {
  default = "1h"
  validation {
    condition     = var.limit != ""
    error_message = "制限が必要です"
  }
}
job "report" {
  type = "batch"
  group "g" {
    max_run_duration = var.limit
    task "t" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      identity { extra_claims = ["team"] }
      template {
        data        = "a"
        destination = "local/a"
        change_mode = "script"
        change_script {
          command             = "/bin/true"
          run_on_first_render = true
        }
      }
    }
  }
}
"""
CHANGES = {  # each with what forces a replacement
    ('"1h"', '"2h"'): "",
    ('["team"]', '["team", "cost"]'): "identity changed",
    ("render = true", "render = false"): "template changed",
}
INVALID = {
    ('"1h"', '"0s"'): "must be longer than 0s",
    ('"batch"', '"service"'): "a service job cannot have a max_run_duration",
    ('"制限が必要です"', '" "'): "cannot be blank",
}


def read(text=JOB, rules=NOMAD_2):
    return read_job(source_of(text), rules=rules)


def test_the_new_fields_are_read_and_stored():
    for spec in (parsed(JOB), read().stored):
        assert spec["TaskGroups"][0]["MaxRunDuration"] == HOUR
        assert task_of(spec)["Identity"]["ExtraClaims"] == ["team"]
        assert task_of(spec)["Templates"][0]["ChangeScript"]["RunOnFirstRender"] is True
    assert read().too_new == ()


@pytest.mark.parametrize(("change", "reason"), CHANGES.items())
def test_which_changes_are_made_in_place(change, reason):
    changed = read(JOB.replace(*change))
    assert diff_jobs(read(), changed)
    assert replacement_reason(read(), changed, "g", NOMAD_2) == reason


@pytest.mark.parametrize(("change", "says"), INVALID.items())
def test_invalid_values_are_refused(change, says):
    with pytest.raises(InputError, match=says):
        read(JOB.replace(*change))


def test_each_field_comes_with_its_own_version():
    assert read(rules=Rules(version=(2, 0, 3))).too_new == ("run_on_first_render",)


def test_an_older_server_drops_them_and_the_preview_warns():
    job = read(rules=Rules())
    with Lab() as lab:
        lab.run(job.spec)
        assert diff_jobs(stored_job(lab.api("GET", "/v1/job/report")), job) == []
    (notice,) = preview(cluster([node("a")]), draft(job)).notices
    assert notice.code == "too-new"
    assert "extra_claims, max_run_duration, run_on_first_render" in notice.text
