"""What a workstation may lack is taken away from the real program. It still runs on this one."""

import subprocess
import sys

import pytest

from tests.support.console import EXAMPLES

# Libraries that choose their own code by platform are loaded first, as they would find it.
WITHOUT_UNIX = """
import asyncio, os, signal, socket, subprocess, sys
import click, platformdirs, psutil

for module in "termios tty fcntl pwd grp resource pty readline".split():
    sys.modules[module] = None
UNIX_ONLY = {
    os: "chown fchown fchmod fork getuid geteuid getgid getpgid getloadavg killpg mkfifo nice "
    "openpty pread sched_getaffinity setsid sysconf ttyname uname O_CLOEXEC O_DIRECTORY "
    "O_NOFOLLOW O_NONBLOCK",
    signal: "SIGALRM SIGCHLD SIGCONT SIGHUP SIGKILL SIGPIPE SIGQUIT SIGTSTP SIGUSR1 SIGWINCH "
    "alarm pthread_sigmask setitimer",
    socket: "AF_UNIX",
}
for module, names in UNIX_ONLY.items():
    for name in names.split():
        vars(module).pop(name, None)
"""
WITHOUT_PROC_AND_SYS = """
import os, sys

def refuse(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and not isinstance(arguments[0], int):
        if os.fsdecode(arguments[0] or "").startswith(("/proc", "/sys")):
            raise ERROR

sys.addaudithook(refuse)
"""
ABSENT = WITHOUT_PROC_AND_SYS.replace("ERROR", "FileNotFoundError(2, 'No such file')")
UNREADABLE = WITHOUT_PROC_AND_SYS.replace("ERROR", "PermissionError(13, 'Permission denied')")

IMPORT_ALL = """
import importlib, pkgutil
for package in map(importlib.import_module, ("console", "embedded_agent", "themes", "widgets")):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if module.name != "console.app.driver":  # the console loads it only on Unix
            importlib.import_module(module.name)
"""
COMMANDS = """
from console.cli.main import main

for words in COMMAND_LINES:
    sys.argv[1:] = words
    try:
        main()
    except SystemExit as end:
        assert end.code in (0, 1, None), (words, end.code)
"""
CONSOLE = """
import asyncio
from console.clusters.embedded import EmbeddedCluster
from tests.support.console import EXAMPLES, console_on, running, until

async def look():
    app = console_on(EmbeddedCluster((), None), EXAMPLES / "web.nomad.hcl")
    async with running(app) as pilot:
        app.go("cores")
        await until(pilot, "Hardware")
        await pilot.press("b")
        await pilot.pause(0.5)
    assert not app.failure

asyncio.run(look())
"""
WEB = str(EXAMPLES / "web.nomad.hcl")
ON_THIS_HOST = [["fingerprint"], ["apply", "--embedded", "--yes", "--force", WEB], ["history"]]


def run(*program, commands):
    text = "".join(program).replace("COMMAND_LINES", repr(commands))
    done = subprocess.run(
        [sys.executable, "-c", text], capture_output=True, text=True, cwd=EXAMPLES.parent
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_without_unix_every_module_loads_and_commands_run(tmp_path):
    commands = [
        *ON_THIS_HOST,
        ["plan", "--demo", WEB, "--out", str(tmp_path / "plan.json")],
        ["snapshot", "--demo", str(tmp_path / "demo.json.gz")],
        ["rebalance", "--demo", "--steer", "--run", "--yes"],
    ]
    run(WITHOUT_UNIX, IMPORT_ALL, COMMANDS, commands=commands)
    assert (tmp_path / "plan.json").exists()
    assert list((tmp_path / "home" / "runs").iterdir())


@pytest.mark.parametrize("hidden", [ABSENT, UNREADABLE], ids=["absent", "unreadable"])
def test_without_proc_and_sys_this_host_is_still_a_cluster(hidden):
    assert "memory.totalbytes" in run(hidden, COMMANDS, CONSOLE, commands=ON_THIS_HOST)
