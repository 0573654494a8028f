"""A secret is planted in every text field of the job specification, and has to stay hidden."""

import gzip
import json
import logging
import re

import pytest

from console.committing import journal
from console.reports.job_diff import job_diff
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.jobspec.schema import KINDS
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.draft import RunJob
from embedded_agent.model.secrets import SHOWN_FIELDS, redact
from embedded_agent.model.state import ClusterState
from tests.support.cli import job_file, nomadtui
from tests.support.lab import Lab, make_job, make_node

FORMATS = [("--format", each) for each in ("text", "markdown", "json")]


def planted(field, secret):
    """A value for a field of text. A map's key is named like a field that is shown."""
    value = secret
    for bracket in reversed(re.match(r"[\[{]*", field.type)[0]):
        value = [value] if bracket == "[" else {"Name": value}
    return value


def every_field(kind, tag):
    """A block with all that the specification has. Each text names its own field."""
    block = {}
    for name, field in KINDS[kind].fields.items():
        if field.holds_blocks:
            block[name] = planted(field, every_field(field.item, tag))
        elif field.item in ("string", "any") and (field.hcl or field.type[0] != "{"):
            block[name] = planted(field, f"<{tag}:{kind}.{name}>")
    if kind in ("Group", "Task"):
        block["Name"] = "same"
    if kind == "NUMA":
        block["Affinity"] = "none"
    return block | ({"ID": "a", "Namespace": "b", "Type": "service"} if kind == "Job" else {})


def fields_in(text):
    return set(re.findall(r"<\w+:(\w+\.\w+)>", text))


def test_no_field_but_those_allowed_reaches_a_diff_or_a_snapshot():
    old, new = (stored_job(every_field("Job", tag)) for tag in ("old", "new"))
    state = ClusterState().derive(jobs=[old])
    in_diff = fields_in(repr(job_diff(RunJob(new), state, "allowed")))
    in_snapshot = fields_in(json.dumps(redact(new.stored, "salt")))
    hidden = fields_in(repr(job_diff(RunJob(new), state, "all"))) - in_diff - in_snapshot

    for place in in_diff | in_snapshot:
        kind, name = place.split(".")
        assert name in SHOWN_FIELDS and KINDS[kind].fields[name].type[0] != "{", place
    assert {"Service.Tags", "Check.Path", "Task.Env", "Link.URL", "CNI.Args"} <= hidden
    assert {"Job.Datacenters", "Constraint.RTarget", "Volume.Source"} <= in_diff


def test_a_snapshot_keeps_all_that_placement_reads():
    typed = repr(stored_job(redact(every_field("Job", "new"), "salt")).groups)
    digested = set(re.findall(r"(\w+)=\(?'digest:", typed))
    assert digested == {"servers", "searches", "options"}  # of DNS, which is only ever compared


def test_a_snapshot_that_hides_less_still_compares_equal():
    job = stored_job(every_field("Job", "new"))
    released = redact(job.stored, "salt")
    released["TaskGroups"][0]["Services"] = job.stored["TaskGroups"][0]["Services"]
    assert diff_jobs(stored_job(released), job, "salt") == []


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        lab.add_node(make_node("one"))
        yield lab


@pytest.fixture
def everything_said(lab, monkeypatch):
    """All that the commands print about a file and its commit, with the debug log and journal."""
    monkeypatch.setenv("NOMAD_ADDR", lab.address)

    def run(path, *flags):
        commands = [
            (name, path, *flags, *form) for name in ("plan", "why", "drift") for form in FORMATS
        ]
        commands += [("apply", path, *flags, "--yes", "--force", "--timeout", "3s")]
        commands += [("history", *form) for form in FORMATS]
        results = [nomadtui(*each, "--debug") for each in commands]
        assert journal.saved(), results[9]
        assert not any("crashed" in each.err for each in results)
        kept = [each.read_text() for each in journal.saved()]
        return "\n".join([*(each.out + each.err for each in results), *kept])

    yield run
    debug_log = logging.getLogger("console")
    debug_log.handlers.clear()
    debug_log.setLevel(logging.NOTSET)


# Nomad checks the form of these.
SHAPES = {"Path": "/health?token={}", "URL": "https://a.example/{}", "DestPath": "local/{}"}
UNPLANTED = {"CIDR", "IP", "Hostname", "Servers", "Address", "SourcePath", "Filepath", "Body"}


def plant(block, kind, secret):
    """In each hidden field that a job file can set, of the blocks that the job has."""
    for name, field in KINDS[kind].fields.items():
        if field.holds_blocks:
            inner = block.get(name) or []
            for each in inner if isinstance(inner, list) else [inner]:
                plant(each, field.item, secret)
        elif field.item in ("string", "any") and field.hcl and name not in SHOWN_FIELDS | UNPLANTED:
            block[name] = planted(field, SHAPES.get(name, "{}").format(secret))


def job_with(secret):
    check = {"Type": "http", "Interval": 10**10, "Timeout": 10**9}
    service = {"Name": "web", "PortLabel": "http", "Checks": [check]}
    network = {"DynamicPorts": [{"Label": "http"}], "DNS": {"Searches": []}}
    spec = make_job("planted", job={"UI": {"Links": [{"Label": "a"}]}})
    group = spec["TaskGroups"][0]
    group |= {"Networks": [network], "Services": [service], "Scaling": {"Min": 0, "Max": 9}}
    group["Tasks"][0] |= {
        "Artifacts": [{"GetterMode": "any"}],
        "Templates": [{"ChangeMode": "script", "ChangeScript": {"Timeout": 10**9}}],
        "Actions": [{"Name": "act"}],
    }
    plant(spec, "Job", secret)
    return spec


def test_no_command_says_a_planted_secret(lab, everything_said, tmp_path):
    lab.run(job_with("hunter1"))
    path = tmp_path / "planted.nomad.json"
    path.write_text(json.dumps({"Job": job_with("hunter2")}))
    snapshot = tmp_path / "a.snap"
    assert nomadtui("snapshot", snapshot).code == 0
    assert b"hunter" not in gzip.decompress(snapshot.read_bytes())
    changed = nomadtui("plan", "--snapshot", snapshot, path, "--format", "json").json["diff"]
    assert changed == nomadtui("plan", path, "--format", "json").json["diff"]
    assert (
        nomadtui("plan", "--snapshot", snapshot, "--job", "planted", "--set", "priority=9").err
        == ""
    )
    assert "hunter2" in nomadtui("plan", path, "--show-values").out

    said = everything_said(path)
    assert "Nomad's own diff" in said and "Tags" in said and "POST /v1/jobs" in said
    assert re.findall(".*hunter.*", said) == []


def test_no_command_says_what_a_variable_or_a_setting_gave(lab, everything_said, tmp_path):
    constraint = 'constraint {\n attribute = "${meta.key}"\n value = "x-${var.key}"\n }'
    path = job_file(tmp_path, "given", group=constraint, task="env { KEY = var.key }")
    path.write_text('variable "key" {}\n' + path.read_text())
    nomadtui("apply", path, "--var", "key=hunter1", "--yes", "--force", "--detach")

    said = everything_said(path, "--var", "key=hunter2")
    assert "${meta.key} = (hidden)" in said and "Blocked" in said
    assert re.findall(".*hunter.*", said) == []
    assert "= x-hunter2" in nomadtui("why", path, "--var", "key=hunter2", "--show-values").out

    edited = nomadtui(
        "apply", "--job", "given", "--set", "g/t.env.KEY=a=swordfish", "-y", "--force", "--detach"
    )
    assert "update given with g/t.env.KEY\n" in edited.out
    assert "swordfish" not in edited.out + nomadtui("history", "--format", "json").out
    assert lab.api("GET", "/v1/job/given")["TaskGroups"][0]["Tasks"][0]["Env"] == {
        "KEY": "a=swordfish"
    }


@pytest.mark.parametrize(
    ("task", "quoted"),
    [
        ('env { A = "hunter2" B = 1 }', 'env { A = "*******" * = 1 }'),
        ("env { A = hunter2!x }", "env { A = *******!* }"),
        ('env { A = "hunter2 }', 'env { A = "******* *'),
        ('env { A = nope("hunter2") } # hunter2', 'env { A = nope("*******") } # *******'),
        ("template {\ndata = <<E\nhunter2 = ${var.no}\nE\n}", "******* * ${var.no}"),
        ('kill_timeout = "10 s"', 'kill_timeout = "10 s"'),
        ("service { name = var.key }", "service { name = var.key }"),
    ],
)
def test_an_error_quotes_its_line_without_the_text_in_it(tmp_path, task, quoted):
    path = job_file(tmp_path, task=task)
    path.write_text('variable "key" {}\n' + path.read_text())
    message = nomadtui("plan", "--demo", path, "--var", "key=hunter2!").error
    assert quoted in message and "hunter2" not in message


def test_a_mistaken_setting_is_quoted_without_its_value():
    message = nomadtui("plan", "--demo", "--job", "db", "--set", "db/px.env.A=hunter2").error
    assert 'did you mean "db/pg.env.A"' in message and "hunter2" not in message
