import contextlib
import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedded_agent.jobspec import edits
from embedded_agent.jobspec.admission import InvalidJob
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.sources import load_source
from embedded_agent.jobspec.writeback import ChangedOnDisk, FileChange, origins, rewrite, save
from embedded_agent.model.diff import diff_jobs
from embedded_agent.model.draft import Edit, RunJob
from embedded_agent.model.errors import NomadtuiError
from tests.support.job_files import in_task, nomad_reads, parsed, run_of
from tests.support.kills import kill_repeatedly

WEB = """\
# Der Größe wegen 🙂
job "web" {
  group "g" {
    count = 2 # for now

    network {
      port "http" { to = 80 } // public
      port "admin" {}
    }

    task "t" {
      driver = "docker"

      resources {
        cpu    = 500 /* MHz */
        memory = "256"
      }
    }

    task "bare" {
      driver = "exec"
    }
  }
}
"""


def edited(text, *settings, **inputs):
    return edits.apply_settings([run_of(text, **inputs)], settings)[0]


def written(text, *settings):
    return rewrite(edited(text, *settings)).source.text


CHANGES = [
    (["g.count=10"], "count = 2 #", "count = 10 #"),
    (["g/t.memory=1GiB"], '"256"', '"1024"'),
    (["g/t.cores=2"], "cpu    = 500 /*", "cores  = 2 /*"),
    (["g/t.memory_max=512"], '"256"\n', '"256"\n        memory_max = 512\n'),
    (["priority=60"], '"web" {\n', '"web" {\n  priority = 60\n\n'),
    (
        ["g/bare.cpu=200", "g/bare.memory=64"],
        '"exec"\n',
        '"exec"\n\n      resources {\n        cpu    = 200\n        memory = 64\n      }\n',
    ),
    (
        ["g.disk=500"],
        '    task "t"',
        '    ephemeral_disk {\n      size = 500\n    }\n\n    task "t"',
    ),
    (["g.networks=http:80"], '      port "admin" {}\n', ""),
    (["g.networks=admin"], 'port "http" { to = 80 } //', "//"),
    (["g.networks=http:80 db admin"], "public\n", 'public\n      port "db" {}\n'),
    (
        ["g.networks=http=8080:80 admin"],
        "{ to = 80 }",
        "{\n        to = 80\n        static = 8080\n      }",
    ),
]
STYLES = {
    "plain": lambda text: text,
    "windows": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: re.sub(r"(?m)^(  )+", lambda m: "\t" * (len(m[0]) // 2), text),
    "marked": lambda text: "\ufeff" + text.rstrip(),
}


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
@pytest.mark.parametrize(("settings", "old", "new"), CHANGES, ids=[c[0][0] for c in CHANGES])
def test_only_the_edited_bytes_change_and_in_the_files_style(style, settings, old, new):
    assert written(style(WEB), *settings) == style(WEB.replace(old, new))


def test_nomad_reads_what_is_written():
    devices = "g/t.devices=gpu=2 where ${device.model} = 'a \"b\" ${c} %{d} \\' prefer x > 1 9"
    run = edited(WEB, devices, "g.networks=bridge a=1:2@x +dns=1.1.1.1; host b", "g.canary=1")
    assert nomad_reads(rewrite(run).source.text) | {"Namespace": "default"} == run.job.spec


def test_json_changes_in_place_too():
    text = '{"id":"j","TaskGroups":[{"Name":"g","Tasks":[{"Name":"t","Driver":"exec",\n\t"Resources": {\n\t\t"cpu": 5\n\t},\n\t"New": 1}]}]}'  # noqa: E501
    wanted = text.replace('"cpu": 5', '"Cores": 2,\n\t\t"MemoryMB": 64')
    assert written(text, "g/t.cores=2", "g/t.memory=64") == wanted


SIZED = in_task(
    "resources {\ncpu = local.size.cpu\nmemory = var.memory\nmemory_max = 2 * var.memory\n}",
    'variable "memory" { default = 256 }\nvariable "sizes" { default = [{ cpu = 100 }] }\n'
    "locals { size = var.sizes[0] }\n",
)


def chosen(run, choice):
    return rewrite(run, {each.field: choice for each in origins(run)})


def test_an_expression_is_never_replaced_silently():
    run = edited(SIZED, "g/t.memory=300", "g/t.memory_max=900", "g.count=2")
    assert [(each.description, each.choices) for each in origins(run)] == [
        ("job.hcl:7: g/t.memory comes from var.memory, set at job.hcl:13", ("variable", "expression")),  # noqa: E501
        ("job.hcl:8: g/t.memory_max comes from the expression 2 * var.memory", ("expression",)),
    ]  # fmt: skip
    with pytest.raises(NomadtuiError, match="choose to change the variable or replace"):
        rewrite(run)
    assert "memory = 300\nmemory_max = 900\n" in chosen(run, "expression").source.text


def test_a_variable_is_followed_to_its_literal():
    result = chosen(edited(SIZED, "g/t.cpu=200"), "variable")
    assert result.source.text == SIZED.replace("{ cpu = 100 }", "{ cpu = 200 }")
    assert result.notes == ()


def test_what_else_a_variable_moves_is_named():
    result = chosen(edited(SIZED, "g/t.memory=300"), "variable")
    assert result.notes == ("Changing var.memory also changes Resources.MemoryMaxMB of g/t.",)


@pytest.mark.parametrize("text", ["memory = 128 # MiB\n", '{"memory": 128}'])
def test_a_variable_is_changed_in_the_file_whose_value_wins(text):
    result = chosen(edited(SIZED, "g/t.memory=200", variable_files={"v": text}), "variable")
    assert result.files == (FileChange("v", text, text.replace("128", "200")),)


def test_a_variable_from_the_command_line_cannot_be_changed():
    (origin,) = origins(edited(SIZED, "g/t.memory=200", variables={"memory": "128"}))
    assert origin.description.endswith("comes from var.memory, which --var memory sets")
    assert origin.choices == ("expression",)


def test_two_edits_cannot_pull_one_variable_apart():
    text = in_task("resources {\ncpu = var.n\nmemory = var.n\n}", "variables { n = 100 }")
    with pytest.raises(NomadtuiError, match=r"shares var\.n with another edit"):
        chosen(edited(text, "g/t.cpu=200", "g/t.memory=300"), "variable")


def test_text_that_stands_for_several_groups_is_not_edited_for_one():
    text = """job "j" {
      dynamic "group" {
        for_each = NAMES
        labels   = [group.value]
        content {
          count = 1
          task "t" { driver = "exec" }
        }
      }
    }"""
    run = edited(text.replace("NAMES", '["a", "b"]'), "a.count=2")
    assert [each.choices for each in origins(run)] == [()]
    with pytest.raises(NomadtuiError, match=r"job\.hcl:2: a\.count is part of a dynamic block"):
        chosen(run, "expression")
    assert "count = 2" in written(text.replace("NAMES", '["a"]'), "a.count=2")


def test_a_value_that_differs_on_every_reading_is_no_obstacle():
    assert "count = 2" in written(in_task("meta { run = uuidv4() }"), "g.count=2")


SERVICE = Path(__file__).with_name("jobs").joinpath("service.nomad.hcl").read_text()
HCL_JSON = """{"job": {"j": {"group": {"g": {"network": {"port": {"http": {"to": 80}}},
  "task": {"t": {"driver": "exec", "resources": {"cpu": 100}}, "u": {"driver": "exec"}}}}}}}"""
CRAMPED = in_task("resources { cores = 1 } # c", group=" # d\r\nnetwork {}").replace("    ", "")
FILES = [WEB, STYLES["windows"](SERVICE), json.dumps(parsed(WEB), indent=4), HCL_JSON, CRAMPED]
TYPED = {
    "networks": st.lists(
        st.sampled_from(["http", "http=81:1", "admin=9", "admin@x", "c", "+dns=a,b", "+mbits=5"]),
        max_size=4,
    ).map(" ".join),
    "devices": st.sampled_from(["", "2", "fpga; nvidia/gpu=2", "nvidia/gpu where a = '${b} c'"]),
    "numa": st.sampled_from(["none", "prefer", "require"]),
}


@pytest.mark.parametrize("text", FILES, ids=["web", "service", "json", "hcl-json", "cramped"])
@given(data=st.data())
def test_an_edit_written_and_read_again_is_that_edit_and_no_other(text, data):
    run = run_of(text)
    for field in data.draw(st.lists(st.sampled_from(edits.fields_of(run.job)), max_size=5)):
        typed = data.draw(TYPED.get(field.name, st.sampled_from(["0", "1", "3", "64", "600"])))
        with contextlib.suppress(InvalidJob):
            if (field.name, typed) != ("priority", "0"):
                run = edits.edited(run, Edit(field, edits.parse_value(field, typed)))

    source = rewrite(run).source

    again = read_job(source)
    assert diff_jobs(again, run.job) == []
    assert again.groups == run.job.groups
    comment = r"# \w+"
    assert re.findall(comment, source.text) == re.findall(comment, text)


def test_the_diff_holds_only_the_changed_lines():
    assert rewrite(edited(STYLES["windows"](WEB), "g/t.cpu=600")).diff().splitlines() == [
        "--- job.hcl",
        "+++ job.hcl",
        '@@ -15 +15 @@ task "t"',
        "-        cpu    = 500 /* MHz */",
        "+        cpu    = 600 /* MHz */",
    ]


def test_the_diff_of_a_job_on_one_line_leaves_out_its_secrets():
    text = json.dumps(parsed(in_task('env { KEY = "hunter2" }')))
    diff = rewrite(edited(text, "g.count=2")).diff()
    assert '"Count": 2' in diff
    assert "hunter2" not in diff


def test_saving_keeps_the_mode_and_the_link(tmp_path):
    real, link = tmp_path / "real.hcl", tmp_path / "link.hcl"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    save([FileChange(str(link), "old", "new\r\n")])
    assert (link.is_symlink(), real.read_bytes()) == (True, b"new\r\n")
    assert real.stat().st_mode & 0o777 == 0o640
    assert sorted(os.listdir(tmp_path)) == ["link.hcl", "real.hcl"]


def test_nothing_is_saved_if_any_file_has_changed_on_disk(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "b").write_text("theirs")
    for other in ("b", "deleted"):
        with pytest.raises(ChangedOnDisk):
            save([FileChange(str(tmp_path / name), "old", "new") for name in ("a", other)])
    assert [(tmp_path / name).read_text() for name in "ab"] == ["old", "theirs"]


def test_a_job_with_no_file_says_so():
    with pytest.raises(NomadtuiError, match="no file to write"):
        save([FileChange("-", "old", "new")])
    with pytest.raises(NomadtuiError, match="the cluster's copy"):
        rewrite(RunJob(run_of(WEB).job))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_moment_leaves_the_old_file_or_the_new(tmp_path):
    path = tmp_path / "web.nomad.hcl"
    old = WEB + "# padding, so that writing takes a while\n" * 5000
    new = written(old, "g.count=3")
    path.write_text(old)
    seen = set()

    def write():
        text = load_source(str(path)).text
        save([FileChange(str(path), text, new if text == old else old)])

    kill_repeatedly(write, lambda: seen.add(path.read_text()), lambda: any(tmp_path.glob(".web*")))
    assert seen <= {old, new}
