import contextlib
import random

import pytest

from embedded_agent.hcl.reader import read_plain
from embedded_agent.model.errors import InputError

CONFIG = """\
name = "a\\t${node "x"}" , port = 0x10
client
{
  enabled = true  ratio = -1.5 // on one line
  options { "driver.allowlist" = "exec", user.denylist = "" }
  servers = ["a", "b",]
  host_volume "data" { path = "/data" }
  note = <<-EOT
    text
    EOT
}
client = { enabled = false }
"""


def test_the_older_dialect_is_read():
    top = read_plain(CONFIG, "client.hcl")
    first, second = top.sections("client")
    assert top.values == {"name": 'a\t${node "x"}', "port": 16, "client": {"enabled": False}}
    assert first.values == {
        "enabled": True,
        "ratio": -1.5,
        "options": {"driver.allowlist": "exec", "user.denylist": ""},
        "servers": ["a", "b"],
        "host_volume": {"data": {"path": "/data"}},
        "note": "text\n",
    }
    assert second.values == {"enabled": False}
    assert str(first.error("no", "servers")) == "client.hcl:6:13: no"


def test_json_is_read_alike():
    top = read_plain('\ufeff{"client": [{"a": 1},\n{"a": 2}]}', "client.json")
    assert [each.values for each in top.sections("client")] == [{"a": 1}, {"a": 2}]
    assert top.sections("client")[1].error("no", "a").line == 2


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("client {\n a = 1\n", "1:8: this block is never closed"),
        ("a = 1\nb 2", "2:3: expected = or {"),
        ("a = 1\nb c = 2", '2:1: expected = or { after "b"'),
        ('a = "b\n', "1:5: this string is not closed"),
        ("a = yes", "1:5: expected a string in double quotes"),
        ("a " * 5000, "nested more than"),
    ],
)
def test_a_mistake_has_its_place(text, says):
    with pytest.raises(InputError) as refusal:
        read_plain(text, "client.hcl")
    assert says in str(refusal.value)


def test_a_damaged_file_gives_values_or_a_message():
    chance, read = random.Random(1), 0
    for _ in range(2000):
        at = chance.randrange(len(CONFIG))
        odd = chance.choice([*'{}[]"\\$=,\n\0é', "", "1e999", "<<E\n", "\\ud800"])
        with contextlib.suppress(InputError):
            read += bool(
                read_plain(CONFIG[:at] + odd + CONFIG[at + chance.randrange(3) :], "c").values
            )
    assert 0 < read < 2000
