"""A folder of 500 jobs with one changed, planned and compared as a whole process."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.fleet import environment
from benchmarks.harness import Row, in_turns
from console.proposing.repository.gathering import gather
from embedded_agent.jobspec.reading import parse
from tests.support.lab import Lab, make_node
from tests.support.terminal import NOMADTUI

JOBS, NODES, ROUNDS, LIMIT_S = 500, 50, 5, 5
JOB = """variable "tag" {{}}
variable "instances" {{ default = 1 }}

job "{name}" {{
  meta {{ team = "team-{team}" }}
  update {{ min_healthy_time = "1ms" }}

  group "app" {{
    count = var.instances
    network {{
      port "http" {{ to = 8080 }}
    }}
    service {{
      name     = "{name}"
      provider = "nomad"
      port     = "http"
      check {{
        type     = "http"
        path     = "/health"
        interval = "10s"
        timeout  = "2s"
      }}
    }}
    task "server" {{
      driver = "docker"
      config {{
        image = "example/{name}:${{var.tag}}"
        ports = ["http"]
      }}
      env {{
        LOG_LEVEL = "info"
        PORT      = "${{NOMAD_PORT_http}}"
      }}
      template {{
        destination = "local/app.conf"
        data        = <<-EOT
          name   = {name}
          listen = 0.0.0.0:8080
        EOT
      }}
      resources {{
        cpu    = 200
        memory = 256
      }}
    }}
  }}
}}
"""


def write_jobs(folder: Path) -> None:
    """Each job has a variable file of its own, and the manifest gives all of them another."""
    (folder / "nomadtui.toml").write_text('[[jobs]]\nfiles = ["**"]\nvar_files = ["all.hcl"]\n')
    (folder / "all.hcl").write_text("instances = 2\n")
    for number in range(JOBS):
        name, team = f"app-{number:03}", number % 20
        (folder / f"team-{team}").mkdir(exist_ok=True)
        (folder / f"team-{team}/{name}.nomad.hcl").write_text(JOB.format(name=name, team=team))
        (folder / f"team-{team}/{name}.vars.hcl").write_text('tag = "1.0"\n')


def finds_a_change(lab: Lab, command: list[str], says: str, _round: int) -> None:
    done = subprocess.run(command, env=os.environ | environment(lab), capture_output=True)
    assert (done.returncode, says in done.stdout.decode()) == (1, True), done


def run() -> Iterator[Row]:
    with Lab() as lab, tempfile.TemporaryDirectory() as folder:
        for number in range(NODES):
            lab.add_node(make_node(f"node-{number:02}", cores=16))
        write_jobs(Path(folder))
        for source in gather([folder]).sources:
            lab.run(parse(source))
        lab.settle()
        changed = f"{folder}/team-0/app-000"
        Path(f"{changed}.vars.hcl").write_text('tag = "1.1"\n')

        ours = [sys.executable, "-c", NOMADTUI]
        variables = f"-var-file={folder}/all.hcl", f"-var-file={changed}.vars.hcl"
        theirs = [lab.nomad, "job", "plan", *variables, f"{changed}.nomad.hcl"]
        plan_ms, drift_ms, nomad_ms = in_turns(
            partial(
                finds_a_change, lab, [*ours, "plan", folder], f"1 changed, {JOBS - 1} unchanged"
            ),
            partial(finds_a_change, lab, [*ours, "drift", folder], f"1 different, {JOBS - 1} same"),
            partial(finds_a_change, lab, theirs, "app-000"),
            repeats=ROUNDS,
        )
    against = f"`nomad job plan` of one of the files, {nomad_ms:.0f} ms"
    for command, ms in (("plan", plan_ms), ("drift", drift_ms)):
        measure = f"`nomadtui {command}` of a folder of {JOBS} jobs, one changed"
        result = f"{ms:.0f} ms, {ms / nomad_ms:.0f}×"
        yield Row(measure, result, against, f"under {LIMIT_S} s", ms < 1000 * LIMIT_S)
