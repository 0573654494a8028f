"""This very host, other platforms, and NVIDIA's driver."""

import platform
import sys
from types import SimpleNamespace

import psutil
import pynvml
import pytest

from embedded_agent.fingerprint import agent, cpu
from embedded_agent.fingerprint.config import ClientConfig
from embedded_agent.fingerprint.load import core_load
from embedded_agent.fingerprint.processor import Processor
from embedded_agent.fingerprint.protocol import Response
from embedded_agent.fingerprint.scanners import portable
from embedded_agent.fingerprint.sysroot import Sysroot
from embedded_agent.model.node import DeviceAttribute
from tests.support import build
from tests.support.machines import GPU, server


def test_this_host_is_the_same_node_at_every_pass():
    node = agent.fingerprint(ClientConfig()).node
    assert node == agent.fingerprint(ClientConfig()).node
    assert node.attributes["cpu.numcores"] == str(psutil.cpu_count())
    assert node.memory_mb == psutil.virtual_memory().total >> 20
    assert node.attributes["kernel.name"] == platform.system().lower()
    assert node.disk_mb and node.addresses and node.attributes["cpu.arch"]


def test_each_online_core_has_a_load():
    cores = agent.fingerprint(ClientConfig()).node.topology.cores
    load = core_load()
    assert list(load) == [core.id for core in cores if core.state != "offline"]
    assert all(0 <= share <= 1 for share in load.values())


def test_a_response_adds_and_removes_and_counts_only_if_it_detected_anything():
    node = build.node("n", attributes={"old": "1"}, links={"gone": "1"})
    changes = {"attributes": {"old": None, "new": "2"}, "links": {"gone": None, "aws": "i-1"}}
    changed = Response(**changes, resources={"disk_mb": 5}).applied_to(node)
    assert (changed.attributes, changed.links, changed.disk_mb) == ({"new": "2"}, {"aws": "i-1"}, 5)
    assert Response(False, **changes).applied_to(node) == node


@pytest.fixture
def live_on(monkeypatch):
    """Takes a tree for this host's own, so that psutil and the slow probes are asked too."""

    def live_on(folder):
        root = Sysroot(folder)
        root.live = True
        monkeypatch.setattr(agent, "Sysroot", lambda _: root)
        monkeypatch.setattr(agent, "read_processor", lambda _: Processor())
        probed = Processor("Probed", 3200, "py-cpuinfo")
        for module in (cpu, portable):
            monkeypatch.setattr(module, "probe_processor", lambda: probed)

    return live_on


@pytest.mark.parametrize(("system", "name"), [("Darwin", "macOS"), ("Windows", "Windows")])
def test_a_workstation_has_a_flat_topology_that_says_so(
    tmp_path, monkeypatch, live_on, system, name
):
    live_on(tmp_path)
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(psutil, "cpu_count", lambda: 6)
    monkeypatch.setattr(psutil, "cpu_freq", lambda: SimpleNamespace(max=2400.0))
    host = agent.fingerprint(ClientConfig())
    topology = host.node.topology
    assert (topology.pseudo, topology.total_mhz) == (f"{name} reports no layout", 14400)
    assert (host.node.attributes["kernel.name"], host.problems) == (system.lower(), ())


def test_py_cpuinfo_is_asked_only_on_a_slow_pass(tmp_path, monkeypatch, live_on):
    live_on(tmp_path)
    monkeypatch.delattr(psutil, "cpu_freq")
    quick, slow = (agent.fingerprint(ClientConfig(), slow=each).node for each in (False, True))
    assert "cpu.modelname" not in quick.attributes and not quick.topology.total_mhz
    assert slow.attributes["cpu.modelname"] == "Probed"
    assert {(core.mhz, core.mhz_source) for core in slow.topology.cores} == {(3200, "py-cpuinfo")}


def refuse(code):
    def call(*_):
        raise pynvml.NVMLError(code)

    return call


@pytest.fixture
def gpu_host(tmp_path, live_on):
    live_on(server(cores=1, cards=((*GPU, 0), (*GPU, 1))).write(tmp_path))


def test_nvidia_gpus_are_devices_with_attributes_in_units(gpu_host, monkeypatch):
    def memory(index):
        return refuse(pynvml.NVML_ERROR_GPU_IS_LOST)() if index else SimpleNamespace(total=40 << 30)

    driver = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "SystemGetDriverVersion": lambda: "550.1",
        "DeviceGetCount": lambda: 2,
        "DeviceGetHandleByIndex": lambda index: index,
        "DeviceGetName": lambda _: "A100",
        "DeviceGetUUID": lambda index: f"GPU-{index}",
        "DeviceGetPciInfo": lambda index: pynvml.nvmlPciInfo_t(bus=16 + index),
        "DeviceGetMemoryInfo": memory,
        "DeviceGetPowerManagementLimit": lambda _: 250_000,
        "DeviceGetMaxClockInfo": lambda _, clock: 1410,
        "DeviceGetBAR1MemoryInfo": refuse(pynvml.NVML_ERROR_NOT_SUPPORTED),
    }
    for name, answer in driver.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
    assert not agent.fingerprint(ClientConfig()).node.devices
    (device,) = agent.fingerprint(ClientConfig(), slow=True).node.devices
    assert (device.vendor, device.type, device.model) == ("nvidia", "gpu", "A100")
    instances = [(each.id, each.numa_node, each.health_description) for each in device.instances]
    assert instances == [("GPU-0", 0, ""), ("GPU-1", 1, "GPU is lost")]
    assert [each.healthy for each in device.instances] == [True, False]
    assert device.attributes["memory"] == DeviceAttribute(40960, "MiB")
    assert device.attributes["power"] == DeviceAttribute(250, "W")
    assert "bar1" not in device.attributes


def test_a_gpu_that_cannot_be_scheduled_is_explained(gpu_host, monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", refuse(pynvml.NVML_ERROR_DRIVER_NOT_LOADED))
    assert "Driver Not Loaded" in agent.fingerprint(ClientConfig(), slow=True).problems[0]
    monkeypatch.setitem(sys.modules, "pynvml", None)
    assert "install nomadtui[gpu]" in agent.fingerprint(ClientConfig(), slow=True).problems[0]
