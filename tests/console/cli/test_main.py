import os
import shlex
import subprocess
import sys

import pytest

from console.cli.main import COMMANDS
from tests.support.cli import EXAMPLES, PROGRAM, job_file, nomadtui, nomadtui_process


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, recwarn):
    result = nomadtui(command, "--help")
    assert (result.code, result.out.split()[:3]) == (0, ["Usage:", "nomadtui", command])
    assert not recwarn.list  # click warns of two options that share a name


@pytest.mark.parametrize("args", [["--help"], ["plan", "--help"], ["apply", "--help"]])
def test_help_imports_nothing_heavy(args):
    script = f"import sys; from console.cli.main import run; run({args}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()[-1]
    packages = {name.partition(".")[0] for name in loaded.split()}
    assert "click" in packages
    assert not packages & {"embedded_agent", "httpx", "msgspec", "rich", "textual"}


def test_version():
    assert nomadtui("--version").out.startswith("nomadtui 0.")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["plan", "--nope"], "No such option"),
        (["plan", "--demo"], "there is no change"),
        (["pln"], 'did you mean "plan"'),
        (["--demo", "status"], "the command comes first"),
        (["plan", "--demo", "missing.hcl"], "missing.hcl"),
        (["plan", "--demo", "--job", "apj"], 'did you mean "api"'),
        (["plan", "--demo", "--drain", "nod-12"], 'did you mean "node-12"'),
        (["plan", "--demo", "--job", "db", "--stop", "db"], "keep one of them"),
        (["plan", "--demo", "--set", "priority=3"], "--set needs a job"),
        (["plan", "--demo", "--drain", "node-1", "--deadline", "soon"], "expected a duration"),
        (["plan", "--demo", "--stop", "db", "--ignore-system"], "need a node to --drain"),
        (["plan", "--demo", "--job", "db", "--write"], "--write needs"),
        (["plan", "--demo", EXAMPLES / "shop.nomad.hcl", "--var", "replicas"], "NAME=VALUE"),
        (["plan", "--demo", "--job", "db", "--var", "a=1"], "need a job file"),
        (["plan", "--demo", EXAMPLES / "db.nomad.hcl", "--job", "db"], "db.nomad.hcl) and"),
        (["apply", "--demo", "--lose", "node-1"], "No such option"),
        (["apply", "--demo", "-"], "pass --yes"),
    ],
)
def test_bad_usage_exits_with_255_and_says_why(args, words):
    result = nomadtui(*args)
    assert words in result.error.splitlines()[0]
    assert result.out == ""


def test_an_error_in_a_file_has_its_place_in_the_first_line(tmp_path):
    job = job_file(tmp_path, resources="memroy = 64")
    assert f"{job}:11" in nomadtui("plan", job, "--demo").error.splitlines()[0]


def test_a_crash_exits_with_255_and_quotes_no_value(monkeypatch):
    monkeypatch.setattr("console.clusters.demo.demo_state", lambda _: int("hunter2"))
    result = nomadtui("status", "--demo")
    assert (result.code, "crashed with ValueError" in result.err) == (255, True)
    assert "hunter2" not in result.err


def test_a_closed_pipe_never_passes_for_a_plan_that_fits():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PROGRAM, "plan", "--demo", EXAMPLES / "web.nomad.hcl"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (255, "")


def test_an_output_that_is_not_utf_8_still_gets_its_report():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    result = nomadtui_process("plan", "--demo", "--drain", "node-1", env=environment)
    assert (result.code, "node-1 > node-" in result.out) == (1, True)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("nomadtui s", ["plain,scale", "plain,snapshot", "plain,status"]),
        ("nomadtui plan --dr", ["plain,--drain"]),
        ("nomadtui plan --demo --job a", ["plain,api", "plain,auth"]),
        ("nomadtui apply --demo-nodes 2 --drain n", ["plain,node-1", "plain,node-2"]),
        ("nomadtui plan exam", ["file,exam"]),
        ("nomadtui plan --snapshot missing --stop a", []),
    ],
)
def test_completion_covers_commands_jobs_and_nodes(line, offered):
    words = {"COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    result = nomadtui_process(env=os.environ | words | {"_NOMADTUI_COMPLETE": "bash_complete"})
    assert (result.out.split(), result.err) == (offered, "")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_prints_a_script(shell):
    assert f"_NOMADTUI_COMPLETE={shell}_complete" in nomadtui_process("completion", shell).out


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plan --demo --job db >&-", "standard output is closed"),
        ("plan --demo --job db >/dev/full", "No space left"),
        ("plan --demo nope.hcl 2>/dev/full", ""),
        ("plan --demo nope.hcl 2>&-", ""),
        ("plan --demo - <&-", "<stdin>"),
        ("apply --demo --stop db <&-", "nobody answered"),
        ("apply --demo --stop db --yes >/dev/full", "nothing was committed"),
    ],
)
def test_a_closed_or_full_stream_is_an_error_and_no_crash(line, words):
    done = subprocess.run(f"{shlex.join(PROGRAM)} {line}", shell=True, capture_output=True)
    assert (done.returncode, words in done.stderr.decode()) == (255, True), done.stderr


def test_a_reader_that_leaves_after_the_preview_changes_nothing_of_a_commit():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([*PROGRAM, "apply", "--demo", "--stop", "db"], **pipes)
    assert process.stderr.read(12) == b"\nCommit this"
    process.stdout.close()
    process.stdin.write(b"y\n")
    process.stdin.close()
    assert b"Committed: stop db. Its rollout is successful." in process.stderr.read()
    assert process.wait() == 0


def test_a_user_with_no_home_can_plan_and_apply(monkeypatch):
    def no_entry(_):
        raise KeyError

    monkeypatch.delenv("NOMADTUI_HOME")
    monkeypatch.delenv("HOME")
    monkeypatch.setattr("pwd.getpwuid", no_entry)
    monkeypatch.setattr("console.paths.NO_HOME", os.devnull)  # root could make the real one
    result = nomadtui("apply", "--demo", "--stop", "db", "--yes")
    assert (result.code, "not in the history" in result.err) == (0, True)


def test_a_file_name_need_not_be_utf8(tmp_path):
    odd = job_file(tmp_path, resources="cpu = 100").rename(tmp_path / os.fsdecode(b"\xff.hcl"))
    saved = tmp_path / os.fsdecode(b"\xfe.plan")
    assert nomadtui("plan", "--demo", odd, "--out", saved).code == 1
    assert nomadtui("apply", "--demo", saved, "--yes").code == 0
    assert nomadtui("snapshot", "--demo", saved, "--format", "json").json["file"]
