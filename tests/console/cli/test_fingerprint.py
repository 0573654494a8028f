import re
from xml.etree import ElementTree

import pytest

from tests.support.cli import nomadtui
from tests.support.machines import GPU, server


@pytest.fixture
def root(tmp_path):
    return server(cores=2, cards=((*GPU, 1),)).write(tmp_path / "root")


def test_the_json_report(root, tmp_path):
    (tmp_path / "c.hcl").write_text('client { reserved { cores = "0" } }')
    done = nomadtui(
        "fingerprint", "--sysroot", root, "--config", tmp_path / "c.hcl", "--format", "json"
    )
    report, topology = done.json, done.json["topology"]
    assert (done.code, report["format_version"], report["name"]) == (0, 1, "imagined")
    assert (report["memory_mb"], report["links"], report["problems"]) == (131072, {}, [])
    assert (topology["total_mhz"], topology["usable_mhz"]) == (20000, 17500)
    assert topology["distances"] == {"0": {"0": 10, "1": 32}, "1": {"0": 32, "1": 10}}
    assert topology["cores"][0] == {
        "id": 0, "socket": 0, "numa_node": 0, "siblings": [0, 4], "mhz": 2500,
        "mhz_source": "cpufreq", "grade": "performance", "state": "reserved", "l3": 0,
        "isolated": False,
    }  # fmt: skip


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_the_map_is_printed_with_the_hardware_and_the_attributes(root, form):
    out = nomadtui("fingerprint", "--sysroot", root, "--format", form).out
    assert re.search(r"Socket 1 · NUMA 1 64 GiB · 1 GPU .*\n.*╭0 2.5 GHz.*\n.*╰4 2.5 GHz", out)
    assert re.search(r"1 +64 GiB +4/4 +32 10", out)
    assert "from cpufreq" in out and "Imaginary 9000" in out
    assert "\x1b" not in out


def test_with_no_speed_it_says_what_to_set_and_still_shows_the_layout(tmp_path):
    root = server(cores=2).with_cores(base_mhz=0, max_mhz=0).write(tmp_path / "root")
    done = nomadtui("fingerprint", "--sysroot", root)
    assert done.code == 2
    assert "cpu_total_compute" in done.err
    assert "Socket 1 · NUMA 1" in done.out


def test_the_picture_stands_alone_and_a_name_in_it_stays_text(root, tmp_path):
    (root / "proc/sys/kernel/hostname").write_text("<b>&\x1b[2J")
    done = nomadtui("fingerprint", "--sysroot", root, "--svg", tmp_path / "map.svg")
    words = "".join(ElementTree.parse(tmp_path / "map.svg").getroot().itertext())
    assert done.code == 0 and "\x1b" not in done.out
    assert "<b>&" in words and "Socket\u00a01" in words
    assert "url(" not in words


def test_the_picture_never_replaces_a_config(root, tmp_path):
    (tmp_path / "c.hcl").write_text("client {}")
    assert "overwritten" in nomadtui("fingerprint", "--svg", tmp_path / "c.hcl").error
    assert "cannot write" in nomadtui("fingerprint", "--svg", tmp_path / "no/map.svg").error


def test_a_bad_config_is_one_message_with_its_place(tmp_path):
    (tmp_path / "c.hcl").write_text('client {\n reserved { cores = "a" }\n}')
    assert "c.hcl:2" in nomadtui("fingerprint", "--config", tmp_path / "c.hcl").error
