"""The language, compared with the real thing."""

import json
from pathlib import Path

import pytest

from embedded_agent.model.errors import NomadtuiError
from tests.support.job_files import in_task, nomad_reads, parsed, task_of

VARIABLES = """
variable "list" {
  type    = list(string)
  default = ["b", "a", "b"]
}
variable "set" {
  type    = set(string)
  default = ["b", "a", "b"]
}
variable "map" {
  type    = map(number)
  default = { y = 2, x = "1" }
}
variable "empty" {
  type    = list(string)
  default = []
}
variable "object" {
  default = { rows = [{ n = 1, tags = ["a", "b"] }, { n = 2, tags = ["c"] }] }
}
"""
LINES = Path(__file__).with_name("expressions.txt").read_text("utf-8").splitlines()
EXPRESSIONS = [line for line in LINES if line and not line.startswith("#")]


def test_every_expression_gives_what_nomad_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "files/deep").mkdir(parents=True)
    for name in ("a.txt", "c.md", ".hidden", "deep/b.txt"):
        (tmp_path / "files" / name).write_bytes("é\r\n".encode())
    settings = (f'e{n} = try([{each}], "fails")' for n, each in enumerate(EXPRESSIONS))
    text = in_task("config {\n" + "\n".join(settings) + "\n}", VARIABLES)

    ours, theirs = (task_of(read(text))["Config"] for read in (parsed, nomad_reads))

    pairs = {each: (ours[f"e{n}"], theirs[f"e{n}"]) for n, each in enumerate(EXPRESSIONS)}
    assert {each: pair for each, pair in pairs.items() if len(set(map(json.dumps, pair))) > 1} == {}
    assert list(theirs.values()).count("fails") < len(EXPRESSIONS) / 2


LAYOUTS = [
    "a = <<E\n  x\\n ${1}\n\n  $${y} %%{z} $ %\n  E\n",
    "a = <<-E\n    x\n\n  \n      y ${1}\n    ${2}\n  E\n",
    "a = <<-E\n    x\n${1}\n  E\n",
    "a = <<-E\r\n\t\tx\r\n\r\n\t\t\ty\r\n\tE\r\n",
    "a = <<-E\n  %{ for v in [1, 2] ~}\n    n ${v}\n  %{ endfor ~}\n  z\n  E\n",
    "a = <<-E\n  %{~ if true }\n    x\n  %{~ endif }\n  ${~ 1 ~}\n\n  y\n  E\n",
    "a = <<E\nE\nb = <<E\n${1}\nE\nc = <<E\nE x\nxE\n${1}E\nE  \n",
    "a = [<<E\nx\nE\n, upper(<<E\ny\nE\n)]",
    "a = <<E\n${\n1 +\n1}${<<F\nx\nF\n}\nE\n",
    "a = <<E\n${b}\n}\n$$${c} $$$$ \\${1}\nE\n",
    "a = <<E \nx\nE\n",
    'a = <<"E"\nx\nE\n',
    "a = /* x\ny */ 1 # z\nb = [ // c\n1, /* d */\n2,\n]\nc = (\n1\n+ 2\n)",
    "a = { b = 1 # c\n d : 2, e = 3,\n\n }",
    "a = { b = 1\n, c = 2 }",
    "a = { b = 1 c = 2 }",
    "a = { b.c = 1 }",
    "a = {\nfor k in [1] :\nk => k\nif true\n}",
    "a = { for = 1 }",
    "a = 1 +\n2",
    "a = true ?\n1 : 2",
    'a = "${\n1\n}"',
    'a = "%{ if true }"',
    'a = "%{ endif }"',
    'a = "${}"',
    'a = "${PORT:-80}"',
    'a = "\\u12"',
    'a = "\\$"',
    "a = 1.",
    "a = .5",
    "a = [,]",
    "a = max(1, 2,)",
    "a = max([1]..., 2)",
    "a = [1] . 0",
    "a = [[1]].0.0",
    "é-ü_1 = 1",
    "1a = 1",
    '"a" = 1',
    'b x "y z" { c = { d = { e = 1 } } }\nb {}\nf = [{ g = {} }]\nh = ({ i = 1 })',
    "a = 1\na {}",
    "b { c {} }",
    "b { c = 1\n}",
    "b {\nc = 1 }",
    "b {} c {}",
    'b "${1}" {}',
    'dynamic "b" {\nfor_each = [1]\ncontent {\nc = b.value\n}\n}',
    "a = null\nb {\nc = null\n}",
]


@pytest.mark.parametrize("body", LAYOUTS)
def test_syntax_is_read_or_refused_as_nomad_does(body):
    text = in_task(f"config {{\n{body}\n}}")
    try:
        ours = task_of(parsed(text))["Config"]
    except NomadtuiError:
        ours = None
    theirs = nomad_reads(text)
    assert ours == (theirs and task_of(theirs)["Config"])
