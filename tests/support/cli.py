"""Running the `nomadtui` program, in this process or in one of its own."""

import io
import json
import os
import resource
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from console.cli.main import run
from tests.support.machines import Machine, PhysicalCore

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
PROGRAM = [sys.executable, "-c", "from console.cli.main import main; main()"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        """The message of a run that failed, and did not crash."""
        assert self.code == 255, self
        assert "crashed" not in self.err, self.err
        return self.err


def nomadtui(*args, stdin=""):
    """`stdin` is text, or a stream."""
    out, err = io.StringIO(), io.StringIO()
    stream = io.TextIOWrapper(io.BytesIO(stdin.encode())) if isinstance(stdin, str) else stdin
    with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", stream):
        code = run([str(each) for each in args])
    return Result(code, out.getvalue(), err.getvalue())


def nomadtui_process(*args, wrapper=(), **options):
    command = [*wrapper, *PROGRAM, *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    return Result(done.returncode, done.stdout, done.stderr)


def job_file(folder, name="app", count=1, resources="cores = 1", *, job="", group="", task=""):
    """A job of one group, `g`, with one task, `t`."""
    path = folder / f"{name}.nomad.hcl"
    path.write_text(
        f'job "{name}" {{\n  {job}\n  group "g" {{\n    count = {count}\n    {group}\n'
        f'    task "t" {{\n      driver = "raw_exec"\n      config {{ command = "/bin/true" }}\n'
        f"      {task}\n      resources {{\n        {resources}\n      }}\n    }}\n  }}\n}}\n"
    )
    return path


def eight_cores(folder):
    """A --sysroot, so that the embedded cluster is the same on every host."""
    return Machine([PhysicalCore((core,)) for core in range(8)]).write(folder / "sysroot")


class Answers(io.StringIO):
    """Standard input whose every line comes from a function, so the world can change meanwhile."""

    def __init__(self, *answers):
        super().__init__()
        self.left = list(answers)

    def readline(self):
        return self.left.pop(0)() if self.left else ""


def nomadtui_on_a_full_disk(*args, room):
    """No file can grow past `room` bytes."""
    return nomadtui_process(
        *args,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # or Python would cache half a module
    )
