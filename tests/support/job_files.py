"""Job files for tests, and what a real Nomad reads in them."""

import json
import os
import subprocess

from embedded_agent.jobspec.reading import parse, read_job
from embedded_agent.jobspec.sources import with_text
from embedded_agent.model.draft import JobSource, RunJob
from tests.support.lab import find_nomad


def source_of(text, path="job.hcl", **inputs):
    return with_text(JobSource(path, "", **inputs), text)


def parsed(text, **inputs):
    return parse(source_of(text, **inputs))


def run_of(text, **inputs):
    source = source_of(text, **inputs)
    return RunJob(read_job(source), source=source)


def in_task(body, top="", group=""):
    """A job whose task has this body, from line 5 on."""
    task = f'    task "t" {{\n      driver = "exec"\n{body}\n    }}'
    return f'job "j" {{\n  group "g" {{{group}\n{task}\n  }}\n}}\n{top}'


def task_of(spec):
    return spec["TaskGroups"][0]["Tasks"][0]


def nomad_reads(text, *arguments, version="", environment=None):
    """The job, or None if Nomad refuses it. This needs no server, and opens no connection."""
    done = subprocess.run(
        [find_nomad(version), "job", "run", "-output", *arguments, "-"],
        input=text.encode(),
        capture_output=True,
        env={"HOME": os.environ["HOME"], **(environment or {})},
    )
    return None if done.returncode else json.loads(done.stdout)["Job"]
