"""Someone else's job must be safe to read: it cannot reach our files, hang us or crash us."""

import contextlib
import json
import os
import random
import re
from pathlib import Path

import pytest

from embedded_agent.hcl.source import MAX_FILE_BYTES
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.sources import load_source
from embedded_agent.model.errors import InputError, NomadtuiError
from tests.embedded_agent.hcl.test_against_nomad import EXPRESSIONS, VARIABLES
from tests.embedded_agent.jobspec.test_reading import BODIES, JOBS
from tests.support.job_files import in_task, parsed, source_of, task_of
from tests.support.mutations import mutants


def value(expression, top="", **inputs):
    spec = parsed(in_task(f"config {{ a = [{expression}] }}", top), **inputs)
    return task_of(spec)["Config"]["a"][0]


@pytest.fixture
def folders(tmp_path, monkeypatch):
    for name in ("work", "work-too", "job", "keys"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
    (tmp_path / "work/link").symlink_to(tmp_path / "keys")
    os.mkfifo(tmp_path / "work/pipe")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HOME", str(tmp_path / "keys"))
    return tmp_path


def test_files_are_read_below_the_working_folder_and_the_jobs(folders):
    both = value('[file("file"), file("../job/file")]', path="../job/job.hcl")
    assert both == ["work", "job"]
    assert value('file("link/file")', readable=(str(folders / "keys"),)) == "keys"


@pytest.mark.parametrize(
    "call",
    [
        'file("../keys/file")',
        'file("../work-too/file")',
        'file(abspath("../keys/file"))',
        'file("link/file")',
        'file("~/file")',
        'filebase64("../keys/file")',
        'fileexists("../keys/file")',
        'fileset("../keys", "*")',
        'fileset(".", "../keys/*")',
        'fileset("link", "*")',
        'try(file("../keys/file"), "a job that Nomad would read otherwise")',
    ],
)
def test_files_elsewhere_are_refused(folders, call):
    with pytest.raises(InputError, match=r"outside the job's folder .* --allow-read"):
        value(call)


def test_a_pipe_is_not_waited_for(folders):
    with pytest.raises(InputError, match="not a regular file"):
        value('file("pipe")')


def doubling(first, twice):
    steps = "".join(f"l{n + 1} = {twice.replace('X', f'local.l{n}')}\n" for n in range(80))
    return f"locals {{\nl0 = {first}\n{steps}}}"


LAUGHS = "a0: &a0 [1, 1]\\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\\n" for n in range(80))
WIDE = 'format("%99999s", "")'
BOMBS = {
    "brackets": ("[" * 5000, ""),
    "negations": ("!" * 5000 + "true", ""),
    "conditionals": ("true ? 1 : " * 5000 + "1", ""),
    "templates": ('"${' * 5000, ""),
    "directives": ('"' + "%{ if true }" * 5000 + '"', ""),
    "splats": ("[]" + "[*]" * 5000, ""),
    "blocks": ("1", "a {\n" * 5000),
    "doubled lists": ("1", doubling("1", "[X, X]")),
    "doubled text": ("1", doubling('"a"', '"${X}${X}"')),
    "squared numbers": ("1", doubling("3", "X * X")),
    "deep locals": ("local.l80", doubling("1", "[[X]]")),
    "exponent": ("1e999999999", ""),
    "loops": ("try([for a in range(999) : [for b in range(999) : range(999)]], 1)", ""),
    "range": ("range(1e12)", ""),
    "product": ("setproduct(range(999), range(999), range(999))", ""),
    "width": ('format("%999999999s", "")', ""),
    "indent": ('indent(1e12, "\\n")', ""),
    "replace": (f'replace({WIDE}, " ", {WIDE})', ""),
    "regex": (f'regex_replace({WIDE}, " ", {WIDE})', ""),
    "join": (f'join({WIDE}, split("", {WIDE}))', ""),
    "formatlist": ('formatlist("%999999s", range(999))', ""),
    "yaml": (f'yamldecode("{LAUGHS}")', ""),
    "deep yaml": (f'yamldecode("{"[" * 500}{"]" * 500}")', ""),
    "deep json": (f'jsondecode(replace({WIDE}, " ", "["))', ""),
    "bcrypt": ('bcrypt("a", 31)', ""),
}


@pytest.mark.parametrize(("expression", "top"), BOMBS.values(), ids=BOMBS)
def test_a_bomb_is_refused(expression, top):
    with pytest.raises(InputError, match=r"limit of|nested more than|too large|at most"):
        value(expression, top)


@pytest.mark.parametrize(
    "call",
    [
        "jsondecode(local.text)",
        "yamldecode(local.text)",
        'regex_replace(local.text, "1", "")',
        "yamlencode(local.list)",
        "setunion(local.list, [])",
        'formatlist("%d", local.list)',
    ],
)
def test_slow_functions_count_their_work_over_all_their_calls(call):
    top = "locals {\nlist = range(1000)\ntext = jsonencode(local.list)\n}"
    assert len(value(f"[for n in range(5) : {call}]", top)) == 5
    with pytest.raises(InputError, match="expands past the limit"):
        value(f"[for n in range(150) : {call}]", top)


def test_dynamic_blocks_cannot_multiply_without_end():
    opening = 'dynamic "%s" {\nfor_each = range(999)\ncontent {\n'
    with pytest.raises(InputError, match="expands past the limit"):
        parsed(in_task(opening % "service" + opening % "check" + "}\n" * 4))


def test_what_tasks_share_counts_for_each_of_them():
    many = 'dynamic "%s" {\nfor_each = range(999)\nlabels = ["a"]\ncontent {}\n}\n'
    with pytest.raises(InputError, match="expands past the limit"):
        parsed('job "j" {\n' + many % "secret" + many % "task" + "}")


def test_a_group_cannot_have_sidecars_without_end():
    service = "connect {\nsidecar_service {}\n}"
    many = '\nnetwork {}\ndynamic "service" {\nfor_each = range(999)\ncontent {\n%s\n}\n}'
    with pytest.raises(NomadtuiError, match="limit of 500 Connect services"):
        read_job(source_of(in_task("", group=many % service)))


def test_a_file_past_the_limit_is_not_read_whole(tmp_path):
    with open(tmp_path / "job", "wb") as file:
        file.truncate(1000 * MAX_FILE_BYTES)
    with pytest.raises(InputError, match="larger than the limit of 4 MiB"):
        load_source(str(tmp_path / "job"))


def test_an_error_cannot_move_the_cursor():
    with pytest.raises(InputError) as refusal:
        parsed('job "j" {\n  priority = { "\\u001b[2J" = 1 }["\\u001b[3J"] # \x1b[4J\n}')
    assert "\x1b" not in str(refusal.value)


TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
ODD = [*'{}[]()"$%~\\*.,:?=-!<#\n\r\0é', "${", "%{", "<<E\n", "/*", "...", "null", "1e99", "0.5"]
ODD += ["-1", '""', "[]", "{}", "[null]", "for", "dynamic", "var", "var.set", "true", "\ufeff"]
ROUNDS = int(os.environ.get("NOMADTUI_TEST_FUZZ_ROUNDS", "1"))


def mutated(text, chance):
    tokens = TOKEN.findall(text)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(len(tokens) + 1)
        new = chance.choice([[], [chance.choice(ODD)], [chance.choice(tokens or ODD)]])
        tokens[at : at + chance.choice([0, 1, 1, 3])] = new
    return "".join(tokens)


def survives(text):
    """Whether it was read. Anything but a message fails the test."""
    with contextlib.suppress(NomadtuiError):
        json.dumps(read_job(source_of(text)).spec, allow_nan=False, ensure_ascii=False).encode()
        return True
    return False


def test_mutated_jobs_give_a_job_or_a_message():
    chance, seeds = random.Random(1), [Path(each).read_text() for each in JOBS] + BODIES
    read = [survives(mutated(chance.choice(seeds), chance)) for _ in range(2000 * ROUNDS)]
    assert 20 < sum(read) < len(read)


def test_mutated_expressions_give_a_job_or_a_message(folders):
    chance = random.Random(2)
    cheap = [each for each in EXPRESSIONS if "bcrypt" not in each]
    texts = (mutated(chance.choice(cheap), chance) for _ in range(2000 * ROUNDS))
    read = [survives(in_task(f"config {{\na = {each}\n}}", VARIABLES)) for each in texts]
    assert 20 < sum(read) < len(read)


@pytest.mark.parametrize("path", JOBS, ids=lambda path: path.name)
def test_mutated_json_gives_a_job_or_a_message(path):
    def sparse(part):
        if isinstance(part, dict):
            return {key: sparse(each) for key, each in part.items() if each or each == {}}
        return list(map(sparse, part)) if isinstance(part, list) else part

    spec = sparse(parsed(path.read_text()))
    read = [survives(json.dumps(each)) for each in mutants(spec, 100 * ROUNDS)]
    assert 5 < sum(read) < len(read)
