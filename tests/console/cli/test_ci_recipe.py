"""The commands and policies of docs/ci.md, taken from the page and run on a server with ACLs."""

import json
import re
import shlex
from pathlib import Path
from string import Template

import pytest

from tests.console.cli.test_with_nomad import clients
from tests.support.cli import ROOT, nomadtui
from tests.support.lab import Lab, make_node
from tests.support.site import Site

INTRODUCTION, *SECTIONS = (ROOT / "docs" / "ci.md").read_text().split("\n## ")
WEB = """job "web" {
  namespace = "prod"
  update {
    canary           = 1
    min_healthy_time = "1ms"
  }
  group "app" {
    task "main" {
      driver = "raw_exec"
      config { image = "web:TAG" }
    }
  }
}
"""


def policies(text):
    return re.findall(r"```hcl\n(.*?)```", text, re.DOTALL)


class Pipeline:
    def __init__(self, lab, monkeypatch):
        self._lab, self._monkeypatch = lab, monkeypatch
        self.variables = {"ADDRESS": lab.address, "VERSION": ""}

    def step(self, title):
        """It has to succeed with its policy, and to be denied without it."""
        (section,) = (each for each in SECTIONS if each.startswith(title))
        if own := policies(section):
            errors = [each.err for each in self._run(section, []) if each.code]
            assert "permission denied" in errors[0]
        results = self._run(section, own)
        assert results and [each for each in results if each.code] == []
        if Path("web.json").exists():
            self.variables["VERSION"] = json.loads(Path("web.json").read_text())["version"]

    def _run(self, section, own_policies):
        token = Site(self._lab).token(*policies(INTRODUCTION), *own_policies)
        self._monkeypatch.setenv("NOMAD_TOKEN", token["SecretID"])
        results = []
        for line in re.findall(r"^ *nomadtui (.*)", section.replace("\\\n", ""), re.MULTILINE):
            command, _, file = Template(line).substitute(self.variables).partition(" > ")
            results.append(nomadtui(*shlex.split(command)))
            if results[-1].code:
                break
            if file:
                Path(file).write_text(results[-1].out)
        return results


@pytest.fixture
def lab():
    with Lab(acl=True) as lab:
        lab.api("POST", "/v1/namespace/prod", {"Name": "prod"})
        lab.add_node(make_node("one"))
        with clients(lab):
            yield lab


def test_a_release_is_reviewed_and_promoted_and_the_next_is_given_up(lab, tmp_path, monkeypatch):
    def release(tag):
        Path("jobs/web.nomad.hcl").write_text(WEB.replace("TAG", tag))

    def standing():
        job = lab.api("GET", "/v1/job/web", namespace="prod")
        deployment = lab.api("GET", "/v1/job/web/deployment", namespace="prod")
        return job["TaskGroups"][0]["Tasks"][0]["Config"]["image"], deployment["Status"]

    monkeypatch.chdir(tmp_path)
    Path("jobs").mkdir()
    release("1")
    assert nomadtui("apply", "jobs", "-y", "--address", lab.address, "--token", lab.token).code == 0

    pipeline = Pipeline(lab, monkeypatch)
    release("2")
    pipeline.step("Review the pull request")
    assert '"web:1" → "web:2"' in Path("plan.md").read_text()
    pipeline.step("Deploy the canaries")
    assert standing() == ("web:2", "running")
    pipeline.step("Promote them")
    assert standing() == ("web:2", "successful")

    release("3")
    pipeline.step("Deploy the canaries")
    pipeline.step("Or give them up")
    assert standing() == ("web:3", "failed")
    pipeline.step("Revert")
    assert standing() == ("web:2", "successful")
    pipeline.step("Plan with no access")
