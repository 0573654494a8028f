import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from embedded_agent.fingerprint.agent import fingerprint
from embedded_agent.fingerprint.config import ClientConfig, HostNetwork, read_config
from embedded_agent.model.errors import InputError
from embedded_agent.model.node import HostVolume
from tests.support.machines import server
from tests.support.mutations import mutants

HCL = """\
name       = "Zürich-1"
datacenter = "eu"
vault { token = "s.secret" }
client {
  enabled           = true
  node_class        = "big"
  cpu_total_compute = "9000"
  options { "driver.allowlist" = "docker" }
  meta { rack = "r1", "tier.level" = 2 }
  reserved {
    cores          = "0-1, 4"
    cpu            = 500
    memory         = 1024
    disk           = 10
    reserved_ports = "22, 8000-8010"
  }
  host_volume "data" {
    path      = "/srv"
    read_only = true
  }
  host_network "near" { cidr = "127.0.0.1/8" }
}
"""
JSON = {
    "name": "Zürich-1",
    "datacenter": "eu",
    "client": [
        {
            "node_class": "big",
            "cpu_total_compute": 9000,
            "meta": {"rack": "r1", "tier.level": "2"},
            "reserved": {
                "cores": "0-1,4",
                "cpu": 500,
                "memory": 1024,
                "disk": 10,
                "reserved_ports": "22,8000-8010",
            },
            "host_volume": [{"data": [{"path": "/srv", "read_only": True}]}],
            "host_network": {"near": {"cidr": "127.0.0.0/8"}},
        }
    ],
}
MEANT = ClientConfig(
    name="Zürich-1",
    datacenter="eu",
    node_class="big",
    cpu_total_compute=9000,
    reserved_cores=0b10011,
    reserved_cpu=500,
    reserved_memory=1024,
    reserved_disk=10,
    reserved_ports="22,8000-8010",
    meta={"rack": "r1", "tier.level": "2"},
    host_volumes={"data": HostVolume("/srv", read_only=True)},
    host_networks=(HostNetwork("near", "127.0.0.0/8"),),
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text):
        (tmp_path / "c.hcl").write_bytes(text.encode())
        return read_config(["c.hcl"])

    return read


@pytest.fixture
def host(read, tmp_path):
    """Eight cores of 2500 MHz, with this in the client block."""
    return lambda text, machine=None: fingerprint(
        read(f"client {{\n{text}\n}}"), (machine or server(cores=2)).write(tmp_path / "root")
    )


@pytest.mark.parametrize(
    "text",
    [HCL, HCL.replace("\n", "\r\n"), "\ufeff" + HCL.rstrip(), json.dumps(JSON)],
    ids=["hcl", "crlf", "byte-order mark", "json"],
)
def test_every_form_means_the_same(read, text):
    assert structs.replace(read(text), places={}) == MEANT


def test_files_and_folders_merge_as_in_nomad(tmp_path):
    files = {
        "d/10.hcl": 'datacenter = "a"\nclient { reserved { cpu=1, memory=2 } meta { x = "1" } }',
        "d/20.json": '{"datacenter": "", "client": {"reserved": {"cpu": 0, "memory": 3}}}',
        "d/30.hcl.bak": "not read",
        "d/.#10.hcl": "not read",
        "d/deeper.hcl/40.hcl": "not read",
        "last.conf": 'client { meta { y = "2" }\n reserved { disk = 4 } }',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    config = read_config([str(tmp_path / "d"), str(tmp_path / "last.conf")])
    assert (config.reserved_cpu, config.reserved_memory, config.reserved_disk) == (1, 3, 4)
    assert (config.datacenter, config.meta) == ("a", {"x": "1", "y": "2"})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('reserved { cores = "3-1" }', "the range 3-1 runs backwards"),
        ("reserved { cores = [0, 1] }", 'must be a string such as "0-3,8"'),
        ('reserved { core = "0" }', 'no setting `core`; did you mean "cores"'),
        ('reserved { memory = "2GB" }', "must be a whole number"),
        ("reserved { cpu = -1 }", "must be a whole number"),
        ('reserved = "0"', "`reserved` must be a block"),
        ('reservable_cores = "0-99999"', "above the limit"),
        ('host_volume { path = "/x" }', "`host_volume` needs a name"),
        ('host_network "n" { cidr = "ten" }', "must be a range of addresses"),
        ("min_dynamic_port = 40000", "is above `max_dynamic_port` 32000"),
        pytest.param("meta {}" * 1001, "the limit is 1,000", id="too many"),
        ("} reserved {", "belongs inside the `client` block"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, line, message):
    with pytest.raises(InputError) as raised:
        read(f"client {{\n  {line}\n}}")
    assert str(raised.value).startswith("c.hcl:2")
    assert message in str(raised.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match="absent"):
        read_config([str(tmp_path / "absent.hcl")])


def test_a_near_miss_is_pointed_out_and_nomads_other_settings_are_not(read):
    others = "disk_free_mb = 1, client_max_port = 1, alloc_mounts_dir = 1, host_volumes_dir = 1"
    (warning,) = read(f'plugin_dir = "x"\nclient {{ {others}\nreservable_core = "0" }}').warnings
    assert warning.startswith("c.hcl:3")
    assert 'did you mean "reservable_cores"' in warning
    assert read("server {}").warnings == ("c.hcl: no `client` block was found",)


def test_the_config_has_the_final_say(read, tmp_path):
    found = fingerprint(read(HCL), server(cores=2).write(tmp_path / "root"))
    node = found.node
    assert (node.name, node.datacenter, node.node_class) == ("Zürich-1", "eu", "big")
    assert (node.topology.usable, node.topology.total_mhz) == (0b11101100, 9000)
    assert (node.topology.withheld_mhz, node.reserved_memory_mb) == (500, 1024)
    assert (node.reserved_disk_mb, node.reserved_ports) == (10, "22,8000-8010")
    assert ("127.0.0.1", "near") in [(each.ip, each.host_network) for each in node.addresses]
    assert found.problems == ()


def test_both_core_settings_apply_with_a_warning(host):
    found = host('reservable_cores = "0-2"\nreserved { cores = "0" }')
    states = [core.state for core in found.node.topology.cores]
    assert states == ["reserved", "usable", "usable", *["not-reservable"] * 5]
    (problem,) = found.problems
    assert problem.startswith("c.hcl:3: `reserved.cores` applies here, but Nomad 1.11 ignores it")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('reserved { cores = "7-9" }', "do not exist: 8-9 (this host has 0-7)"),
        ('reserved { cores = "0-7" }', "`reserved.cores` leaves no core"),
        ("reserved { cpu = 20000 }", "`reserved.cpu` withholds 20000 MHz, which leaves nothing"),
        ("reserved { memory = 131072 }", "`reserved.memory` leaves nothing"),
        ("disk_total_mb = 5, reserved { disk = 6 }", "`reserved.disk` leaves nothing"),
        ('network_interface = "nowhere0"', "names no interface"),
        ('host_network "far" { interface = "nowhere0" }', "matches no address"),
        ('network_interface = "{{ GetDefaultInterfaces }}"', "is a sockaddr template"),
        ('host_network "far" { interface = "{{ GetAllInterfaces }}" }', "is a sockaddr template"),
    ],
)
def test_a_setting_that_does_not_suit_the_host_is_explained(host, line, problem):
    (found,) = host(line).problems
    assert found.startswith("c.hcl:2: ")
    assert problem in found


def test_cpu_total_compute_gives_speed_to_cores_that_have_none(host):
    silent = server(cores=2).with_cores(base_mhz=0, max_mhz=0)
    assert "set `cpu_total_compute`" in host("", silent).problems[0]
    found = host("cpu_total_compute = 16000", silent)
    assert {(core.mhz, core.mhz_source) for core in found.node.topology.cores} == {(2000, "config")}
    assert found.problems == ()


def survives(read, text, root):
    try:
        config = read(text)
    except InputError as error:
        return error.path == "c.hcl" and error.line > 0 and "s.secret" not in str(error)
    node = fingerprint(config, root).node
    return node.reserved_memory_mb <= node.memory_mb and node.topology.usable < 1 << 4


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return server(cores=1).write(tmp_path_factory.mktemp("machine"))


def test_any_value_in_any_place_is_read_or_refused(read, root):
    for mutant in mutants(JSON, 200):
        assert survives(read, json.dumps(mutant), root), mutant


@settings(max_examples=200)
@given(st.integers(0, len(HCL)), st.integers(0, 12), st.text('{}[]"=,-09x \n\\$<#\0', max_size=4))
def test_any_slip_of_the_hand_is_read_or_refused(read, root, start, length, typed):
    assert survives(read, HCL[:start] + typed + HCL[start + length :], root)
