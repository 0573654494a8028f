import json

from tests.support.cli import EXAMPLES, nomadtui
from tests.support.job_files import in_task, nomad_reads, task_of


def test_it_prints_what_nomad_prints():
    path = EXAMPLES / "web.nomad.hcl"
    assert nomadtui("inspect", path).json == {"Job": nomad_reads(path.read_text())}


def test_it_reads_standard_input_with_variables():
    text = in_task("user = var.user", 'variable "user" {}')
    job = nomadtui("inspect", "-", "--var", "user=\x1b=é", stdin=text)
    assert task_of(job.json["Job"])["User"] == "\x1b=é"
    assert job.out.isascii()
    assert "\x1b" not in job.out


def test_a_mistake_is_one_message_that_starts_with_its_place():
    result = nomadtui("inspect", "-", stdin=in_task("usr = 1"))
    assert result.error.startswith('nomadtui: <stdin>:5:1: unknown argument "usr"')
    assert result.out == ""


def test_standard_input_has_one_name_in_every_message():
    result = nomadtui("inspect", "-", stdin="\n")
    assert result.error.startswith("nomadtui: <stdin>: there is no job")


def test_a_json_key_that_nomad_ignores_is_pointed_out():
    result = nomadtui("inspect", "-", stdin=json.dumps({"ID": "j", "Priorty": 70}))
    assert (result.code, result.json["Job"]["Priority"]) == (0, None)
    assert 'ignores the unknown key "Priorty"; did you mean "Priority"?' in result.err
