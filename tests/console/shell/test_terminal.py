"""What only a real terminal shows."""

import base64
import os
import re
import signal
import sys

import psutil
import pytest

from tests.support.cli import nomadtui
from tests.support.console import job_file
from tests.support.lab import wait_for
from tests.support.terminal import NOMADTUI, Terminal

LEAVES_THE_SCREEN = b"\x1b[?1049l"


def test_a_hang_up_and_a_kill_lose_no_draft(tmp_path, home):
    path = job_file(tmp_path)
    with Terminal("--demo", path) as terminal:
        terminal.expect("2 place")
        terminal.send("+")
        terminal.expect("(edited)")
        terminal.hang_up()
        assert terminal.exit_code() == 255
    with Terminal("--demo", path) as terminal:
        terminal.expect("app.count=3")
        terminal.send("y")
        terminal.expect("(edited)")
        terminal.send("+")
        wait_for(
            lambda: any('"4"' in each.read_text() for each in home.glob("drafts/*.json")), "it"
        )
        terminal.process.send_signal(signal.SIGKILL)
    with Terminal("--demo", path) as terminal:
        terminal.expect("app.count=4")


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is for a Linux desktop's command")
@pytest.mark.parametrize("ssh_tty", ["", "/dev/pts/1"])
def test_a_copy_reaches_the_systems_clipboard_unless_over_ssh(tmp_path, ssh_tty):
    clipboard, command = tmp_path / "clipboard", tmp_path / "xclip"
    command.write_text(f"#!/bin/sh\ncat > {clipboard}\n")
    command.chmod(0o755)
    desktop = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "DISPLAY": ":0", "SSH_TTY": ssh_tty}
    with Terminal("--demo", job_file(tmp_path), **desktop) as terminal:
        terminal.expect("FITS")
        terminal.send("\tY")
        terminal.expect("Copied")
        copied = base64.b64decode(re.search(rb"\x1b]52;c;(.*?)\a", terminal.output)[1])
        assert re.fullmatch(rb"[0-9,-]+", copied)
        if ssh_tty:
            terminal.read(1)
            assert not clipboard.exists()
        else:
            wait_for(lambda: clipboard.exists() and clipboard.read_bytes() == copied, "the copy")


def test_plain_terminals_get_no_colour_no_unicode_and_silence_when_idle(tmp_path):
    with Terminal("--demo", "--ascii", job_file(tmp_path), NO_COLOR="1") as terminal:
        terminal.expect("FITS")
        terminal.send("?")
        terminal.expect("Keys: Plan")
        terminal.send("qe")
        terminal.expect("Source")
        wait_for(lambda: not terminal.read(2), "two silent seconds")
        assert terminal.output.isascii()
        assert not re.search(rb"\x1b\[(?:[0-9]+;)*(?:[349][0-8]|10[0-7])[;m]", terminal.output)


def test_the_editor_gets_the_terminal_and_its_changes_are_planned(tmp_path):
    editor = tmp_path / "an editor"
    editor.write_text('#!/bin/sh\necho "count?"; read n; sed -i "s/count = 2/count = $n/" "$1"\n')
    editor.chmod(0o755)
    with Terminal("--demo", job_file(tmp_path), EDITOR=f"'{editor}'") as terminal:
        terminal.expect("2 place")
        terminal.send("E")
        terminal.expect("count?")
        terminal.send("\x03")  # for the editor alone
        terminal.expect("ended with status")
        terminal.send("E")
        terminal.expect("count?")
        terminal.send("5\n")
        terminal.expect("5 place")
        terminal.send("q")
        assert terminal.exit_code() == 0


def test_a_crash_names_its_place_shows_no_secret_and_keeps_the_draft(tmp_path, home):
    bug = (
        "from console.screens.plan.screen import PlanScreen\n"
        "def action_diff(self):\n"
        "    secret = self.workspace.run.source.variables['key']\n"
        "    raise KeyError(secret)\n"
        "PlanScreen.action_diff = action_diff\n"
    )
    path = job_file(tmp_path, head='variable "key" {}\n')
    with Terminal("--demo", path, "--var", "key=planted", program=bug + NOMADTUI) as terminal:
        terminal.expect("2 place")
        terminal.send("+d")
        assert terminal.exit_code() == 255
    assert b"crashed with KeyError at " in terminal.output.rpartition(LEAVES_THE_SCREEN)[2]
    assert b"planted" not in terminal.output
    [draft] = home.glob("drafts/*")
    assert "planted" not in draft.read_text()


def test_a_bad_job_from_standard_input_is_one_message_after_the_screen_is_restored(tmp_path):
    with (
        job_file(tmp_path, "memroy = 1").open() as job,
        Terminal("--demo", "-", stdin=job) as terminal,
    ):
        assert terminal.exit_code() == 255
    assert b'did you mean "memory"' in terminal.output.rpartition(LEAVES_THE_SCREEN)[2]


def test_without_a_terminal_it_points_to_plan():
    result = nomadtui("--demo")
    assert (result.code, "nomadtui plan" in result.err) == (255, True)


def test_it_ends_when_its_terminal_closes_with_no_hang_up_signal(tmp_path, home):
    no_signal = "signal.signal(signal.SIGHUP, signal.SIG_IGN); fcntl.ioctl(2, termios.TIOCNOTTY)\n"
    program = f"import signal; {no_signal}{NOMADTUI}"
    with Terminal("--demo", job_file(tmp_path), program=program) as terminal:
        terminal.expect("2 place")
        terminal.send("+")
        terminal.expect("(edited)")
        terminal.hang_up()
        assert terminal.exit_code(20) == 255
    assert list(home.glob("drafts/*.json"))


def test_it_suspends_and_resumes_and_a_stray_sigcont_does_no_harm(tmp_path):
    with Terminal("--demo", job_file(tmp_path)) as terminal:
        terminal.expect("2 place")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.send("\x1a")
        terminal.expect(LEAVES_THE_SCREEN.decode())
        process = psutil.Process(terminal.process.pid)
        wait_for(lambda: process.status() == psutil.STATUS_STOPPED, "the suspension")
        assert not terminal.is_raw
        terminal.process.send_signal(signal.SIGCONT)
        terminal.expect("2 place")
        assert terminal.is_raw
        terminal.process.send_signal(signal.SIGCONT)
        terminal.send("q")
        assert (terminal.exit_code(), terminal.is_raw) == (0, False)


def test_no_flag_changes_a_saved_plan(tmp_path):
    saved = tmp_path / "saved.plan"
    nomadtui("plan", "--demo", job_file(tmp_path), "--out", saved)
    for flag in (("--set", "priority=3"), ("--job", "db"), ("--var", "a=b")):
        assert "no flag can change it" in nomadtui("--demo", saved, *flag).error
