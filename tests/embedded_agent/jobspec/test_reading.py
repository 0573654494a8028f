import io
import json
from pathlib import Path

import pytest

from embedded_agent.jobspec.errors import MissingVariable, UnknownSyntax
from embedded_agent.jobspec.reading import parse, read_job
from embedded_agent.jobspec.schema import KINDS
from embedded_agent.jobspec.sources import load_source, reloaded
from embedded_agent.model.errors import InputError, NomadtuiError
from tests.support.job_files import in_task, nomad_reads, parsed, source_of, task_of

JOBS = sorted(Path(__file__).with_name("jobs").glob("*.hcl"))
SERVICE = next(path for path in JOBS if path.name.startswith("service")).read_text()


def every_field(kind):
    """A block's body that sets all that the schema says it can."""
    samples = {"string": '"a"', "bool": "true", "duration": '"1m30s"', "any": "[1]"}
    for name, field in KINDS[kind].arguments.items():
        if name not in KINDS[kind].blocks and name != "type" and field.since <= (1, 11, 3):
            value = samples.get(field.item, "7")
            forms = {"[": f"[{value}]", "{": f"{{ k = {value} }}"}
            yield f"{name} = {forms.get(field.type[0], value)}"
    for name, field in KINDS[kind].blocks.items():
        yield name + ' "cpu"' * field.labels + " {"
        if field.holds_blocks:
            yield from every_field(field.item)
        else:
            yield 'k = ["a"]' if "[" in field.type else "k = 1"
        yield "}"


def test_every_field_of_the_schema_reads_as_in_nomad():
    text = "\n".join(['job "all" {', *every_field("Job"), "}"])
    ours, theirs = parsed(text), nomad_reads(text)
    assert ours == theirs
    assert json.dumps(ours) == json.dumps(theirs)  # in the same order too
    assert parsed(json.dumps(theirs)) == nomad_reads(json.dumps(theirs), "-json")


@pytest.mark.parametrize("path", JOBS, ids=lambda path: path.name)
def test_whole_jobs_read_as_in_nomad(path):
    assert parsed(path.read_text()) == nomad_reads(path.read_text())


DYNAMIC = """
variable "sizes" { default = { small = 1, large = 4 } }
locals { ports = [for n, name in local.names : { name = name, static = n * 80 }] }
locals { names = ["a", "b"] }
job "j" {
  group "first" {}
  dynamic "group" {
    for_each = var.sizes
    labels   = [group.key]
    content {
      count = group.value
      network {
        dynamic "port" {
          for_each = local.ports
          iterator = each
          labels   = ["${group.key}_${each.value.name}"]
          content { static = each.value.static }
        }
      }
      task "t" {
        config { size = group.key }
        dynamic "env" {
          for_each = group.value > 1 ? [1] : []
          content { BIG = env.value }
        }
      }
    }
  }
  group "last" {}
}
"""
BODIES = [
    DYNAMIC,
    'job "j" {}',
    'job j { id = "other" }',
    'job "a" {}\njob "b" {}',
    'x = 1\njob "j" {}',
    "locals { a = 1 }",
    'locals { a = local.b }\nlocals { b = local.a }\njob "j" {}',
    'variable "a" {}\njob "j" {}',
    'variable "a" { default = upper("a") }\njob "j" {}',
    'variable "a" { default = "${attr.a}" }\njob "j" {}',
    'variable "a" { default = null }\njob "j" { region = var.a }',
    'variable "a" {\ntype = "string"\ndefault = "a"\n}\njob "j" {}',
    'variable "a" {\ndefault = 1\nsensitive = true\n}\njob "j" {}',
    'variables { a = 1 }\nvariables { a = 2 }\njob "j" {}',
    'variable "a" {\ndefault = 1\nvalidation {\ncondition = var.a > 0\n'
    'error_message = " "\n}\n}\njob "j" {}',
    'job "j" {\nvault {}\nsecret "a" {}\ngroup "g" {\nvault { role = "a" }\nvault { role = "b" }\n'
    'secret "b" {}\ntask "t" {}\ntask "u" {\nsecret "c" {}\n}\n}\ntask "v" {}\n}',
    'job "j" {\nconstraint {\nattribute = null\nis_set = "a"\n}\nconstraint { semver = 1 }\n'
    "constraint { distinct_hosts = false }\naffinity { set_contains_any = 1 }\n}",
    in_task("", group='\nvolume "v" { source = "a" }\nvolume "v" { source = "b" }'),
    in_task("", group="\nscaling { min = 1 }"),
    in_task("", group='\nnetwork {\nreserved_ports "a" { static = 1 }\n}'),
    in_task("", group="\ncount = 1.5"),
    in_task("", group='\ncount = "2"\nshutdown_delay = 5'),
    in_task('kill_timeout = "30"'),
    in_task("kill_timeout = null"),
    in_task("user = null"),
    in_task("env {}\nmeta = {}\nconfig {}"),
    in_task("env = null"),
    in_task("env { A = null }"),
    in_task("env { A = [1] }"),
    in_task("env = { A = 1 }\nenv { B = 2 }"),
    in_task("env { A = 1 }\nenv { B = 2 }"),
    in_task("config = { a = 1 }"),
    in_task("service {\nmeta = { a = 1 }\n}"),
    in_task("service { tags = [null] }"),
    in_task('identity { name = "a" }\nidentity {}\nidentity { name = "default" }'),
    in_task('scaling "disk" {}'),
    in_task("lifecycle {}"),
    in_task('action "a" {}'),
    in_task("template {\nchange_script {}\nwait {}\n}"),
    in_task('template {\nchange_script { command = "a" }\nwait { max = "1s" }\n}'),
    in_task('dynamic "nothing" {\nfor_each = []\ncontent {}\n}'),
    in_task('dynamic "service" {\nfor_each = null\ncontent {}\n}'),
    in_task('dynamic "service" {\nfor_each = [1]\n}'),
    in_task('dynamic "service" {\nfor_each = []\ncontent { nothing = 1 }\n}'),
    """{"variable": {"n": {"type": "number", "default": 2}}, "locals": {"m": "${var.n * 64}"},
       "job": {"j": {"//": "a note", "meta": {"a": "$${b}"}, "group": [{"g": {"count": "${var.n}",
       "network": {"port": {"a": {}, "b": {"static": 1}}},
       "task": {"t": {"config": {"m": {"a": 1}, "l": ["${local.m}"]},
       "dynamic": {"service": {"for_each": ["a"], "content": {"name": "${service.value}"}}}
       }}}}]}}}""",
]


@pytest.mark.parametrize("text", BODIES, ids=range(len(BODIES)))
def test_odd_jobs_are_read_or_refused_as_in_nomad(text):
    try:
        ours = parsed(text)
    except InputError:
        ours = None
    assert ours == nomad_reads(text)


VARIABLES = in_task(
    "config { all = [var.a, var.b, var.c, var.d, var.list, var.on, var.text] }",
    """
variables {
  a = 1
  b = 1
  c = 1
  d = 1
}
variable "list" { type = list(string) }
variable "on" { default = false }
variable "text" { description = "What to say" }
""",
)


def test_variables_win_in_nomads_order(tmp_path, monkeypatch):
    (tmp_path / "job.hcl").write_text(VARIABLES)
    (tmp_path / "1.hcl").write_text("b = 3\nc = 3\nd = 3")
    (tmp_path / "2.json").write_text('{"c": 4, "d": "4"}')
    environment = {"NOMAD_VAR_a": "2", "NOMAD_VAR_b": "2", "NOMAD_VAR_other": "2"}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    given = {"d": "5", "list": '[1, "a"]', "on": "true", "text": "[1]"}
    files = [str(tmp_path / "1.hcl"), str(tmp_path / "2.json")]

    ours = parse(load_source(str(tmp_path / "job.hcl"), given, files))

    assert task_of(ours)["Config"]["all"] == [2, 3, 4, 5, ["1", "a"], True, "[1]"]
    flags = [f"-var={k}={v}" for k, v in given.items()] + [f"-var-file={each}" for each in files]
    assert ours == nomad_reads(VARIABLES, *flags, environment=environment)


def test_a_variable_with_no_value_says_what_to_ask_for():
    with pytest.raises(MissingVariable) as first:
        parsed(VARIABLES)
    assert (first.value.name, first.value.type) == ("list", "list(string)")
    with pytest.raises(MissingVariable) as second:
        parsed(VARIABLES, variables={"list": "[]"})
    assert (second.value.name, second.value.description) == ("text", "What to say")


@pytest.mark.parametrize(
    ("inputs", "says"),
    [
        ({"variables": {"txt": "hunter2"}}, 'not declared; did you mean "text"'),
        ({"variables": {"a": "hunter2"}}, "--var a: var.a is a number"),
        ({"variables": {"list": "hunter2"}}, "--var list: expected"),
        ({"variables": {"list": "[1] hunter2"}}, "--var list: expected"),
        ({"environment": {"a": "hunter2"}}, "NOMAD_VAR_a: var.a is a number"),
        ({"variable_files": {"v.hcl": '\na = "hunter2"'}}, "v.hcl:2:5: var.a is a number"),
        ({"variable_files": {"v.hcl": 'txt = "hunter2"'}}, "v.hcl:1:1: the job declares no"),
    ],
)
def test_a_bad_value_is_placed_and_never_quoted(inputs, says):
    with pytest.raises(NomadtuiError) as refusal:
        parsed(VARIABLES, **inputs)
    assert says in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_mistake_shows_its_line_and_the_near_miss():
    with pytest.raises(UnknownSyntax) as refusal:
        parsed(in_task("      resources {\n\tmemroy = 256\n      }"))
    assert str(refusal.value).splitlines() == [
        'job.hcl:6:2: unknown argument "memroy" in resources; did you mean "memory" or "memory_max"?',  # noqa: E501
        "    6 |   memroy = 256",
        "      |   ^",
    ]


def test_a_block_from_a_newer_nomad_is_named_and_not_dropped():
    with pytest.raises(UnknownSyntax, match=r'job\.hcl:5:1: unknown block "teleport" in task'):
        read_job(source_of(in_task("teleport {\n}")))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("  ", "\t").replace("\n", " \n"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(save):
    as_json = json.dumps({"Job": parsed(SERVICE)}, indent=2)
    assert parsed(save(SERVICE)) == parsed(save(as_json)) == parsed(SERVICE)


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (SERVICE.encode("utf-16"), ":1: this is not UTF-8"),
        (b'job "j" {\n  # caf\xe9\n}', ":2: this is not UTF-8"),
        (b'job "j" {\r}\r', "carriage return with no line feed"),
        ('job "j" {\n\u00a0type = "a"\n}'.encode(), ":2:1: .* NO-BREAK SPACE"),
        ("job “j” {}".encode(), "LEFT DOUBLE QUOTATION MARK"),
        (b'# a comment\rjob "j" {}\r', "lone carriage return"),
        (b"", "there is no job"),
        (b'{"name": "package"}\n{}', ":2:1: expected nothing more"),
        (b'{"a": 1}', "this JSON holds no job"),
        (b'{"ID": "j",\n "Priority": "high"}', ":2:14: Priority: expected a whole number"),
        (b'{"ID": "j",\n}', ":2:1: expected a JSON key"),
        (b'[{"ID": "j"}]', "expected the name of an argument or a block"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, data, says):
    (tmp_path / "job").write_bytes(data)
    with pytest.raises(InputError, match=says):
        parse(load_source(str(tmp_path / "job")))


def test_json_needs_no_wrapper_and_its_keys_match_in_any_case():
    text = '{"id": "j", "taskgroups": [{"NAME": "g", "tasks": [{"name": "t", "driver": "exec"}]}]}'
    for each in (text, f'{{"job": {text}}}', f'{{"Job": {text}, "EnforceIndex": false}}'):
        assert parsed(each) == parsed(in_task("")) | {"Name": None}
        assert source_of(each).format == "json"


def test_json_is_validated_at_its_line():
    spec = parsed(in_task("resources { memory = 5 }"))
    text = json.dumps(spec, indent=2)
    with pytest.raises(InputError, match="memory must be at least 10") as refusal:
        read_job(source_of(text))
    assert '"MemoryMB": 5' in text.splitlines()[refusal.value.line - 1]


def test_unknown_keys_of_a_json_job_still_reach_the_server():
    text = json.dumps(parsed(in_task("")) | {"Teleport": {"To": "Mars"}})
    assert "Teleport" not in parsed(text)
    assert read_job(source_of(text)).spec["Teleport"] == {"To": "Mars"}


def test_standard_input_is_read_once(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SERVICE.encode())))
    assert read_job(reloaded(load_source("-"))).id == "service"


def test_reloading_reads_the_variable_files_again(tmp_path):
    job, values = tmp_path / "job.hcl", tmp_path / "values.hcl"
    job.write_text(in_task("", 'variable "n" {}', "\ncount = var.n"))
    values.write_text("n = 1")
    source = load_source(str(job), variable_files=[str(values)])
    values.write_text("n = 2")
    assert [read_job(each).groups[0].count for each in (source, reloaded(source))] == [1, 2]
