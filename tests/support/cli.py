"""Running the `nomadtui` program, in this process or in one of its own."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from console.cli.main import run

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
