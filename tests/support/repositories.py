"""Folders of job files for tests, and what reports say of them."""

import subprocess
from pathlib import Path


def job(name, count=1, *, top="", job="", group="", task="", memory=10):
    """A small job of one group, `g`, with one task, `t`."""
    return (
        f'{top}job "{name}" {{\n  {job}\n  group "g" {{\n    count = {count}\n    {group}\n'
        f'    task "t" {{\n      driver = "raw_exec"\n      config {{ command = "/bin/true" }}\n'
        f"      {task}\n      resources {{\n        cpu    = 10\n        memory = {memory}\n"
        "      }\n    }\n  }\n}\n"
    )


def counted_by(name, variable="n", **more):
    """A job whose count is a variable, which is 1 by default."""
    top = f'variable "{variable}" {{\n  default = 1\n}}\n'
    return job(name, f"var.{variable}", top=top, **more)


def write(files, folder="."):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def git(*arguments):
    who = "-c", "user.name=test", "-c", "user.email=test@example.com"
    subprocess.run(["git", *who, *arguments], check=True, capture_output=True)


def commit_all():
    git("add", "--all")
    git("commit", "--message", "jobs")


def states(result):
    """Of a plan's jobs, or of drift's."""
    return {each["job"]: each["state"] for each in result.json["jobs"]}


def counts(result):
    return {each["job"]: each["wanted"] for each in result.json["outcome"]}


def codes(result):
    return [each["code"] for each in result.json["notices"]]
