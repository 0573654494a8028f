"""NVIDIA GPUs as schedulable devices, through the `gpu` extra."""

from collections.abc import Callable
from contextlib import suppress
from types import ModuleType

from msgspec import structs

from embedded_agent.fingerprint.protocol import Request, Response
from embedded_agent.model.node import DeviceAttribute, DeviceInstance, NodeDevice


def fingerprint(request: Request) -> Response:
    if not (request.slow and request.root.live):
        return Response(False)
    nearby = request.node.topology.nearby
    seen = any(each.kind == "gpu" and each.name.startswith("NVIDIA") for each in nearby)
    try:
        import pynvml  # an optional extra
    except ImportError:
        cure = "an NVIDIA GPU is fitted; install nomadtui[gpu] to schedule on it"
        return Response(False, problems=[cure] if seen else [])
    try:
        pynvml.nvmlInit()
        try:
            return _devices(pynvml, {each.pci_bus_id: each.numa_node for each in nearby})
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        problem = f"NVIDIA's driver does not answer: {error}"
        return Response(False, problems=[problem] if seen else [])


def _devices(nvml: ModuleType, numa_nodes: dict[str, int | None]) -> Response:
    by_model: dict[str, NodeDevice] = {}
    problems = []
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
            model, uuid = nvml.nvmlDeviceGetName(handle), nvml.nvmlDeviceGetUUID(handle)
            pci = nvml.nvmlDeviceGetPciInfo(handle)
        except nvml.NVMLError as error:
            problems.append(f"NVIDIA GPU {index} is left out: {error}")
            continue
        bus_id = f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0"  # as sysfs spells it
        fault = _fault(nvml, handle)
        instance = DeviceInstance(uuid, not fault, fault, bus_id, numa_nodes.get(bus_id))
        device = by_model.get(model) or NodeDevice("nvidia", "gpu", model)
        by_model[model] = structs.replace(
            device,
            instances=(*device.instances, instance),
            attributes=_attributes(nvml, handle) | device.attributes,
        )
    return Response(
        bool(by_model), resources={"devices": tuple(by_model.values())}, problems=problems
    )


def _fault(nvml: ModuleType, handle: object) -> str:
    try:
        nvml.nvmlDeviceGetMemoryInfo(handle)
    except nvml.NVMLError as error:
        if error.value != nvml.NVML_ERROR_NOT_SUPPORTED:  # as on a GPU that shares main memory
            return str(error)
    return ""


def _attributes(nvml: ModuleType, handle: object) -> dict[str, DeviceAttribute]:
    """A GPU's attributes, named as Nomad's NVIDIA plugin names them, so constraints carry over."""
    readers: dict[str, tuple[Callable[[], int | str], str]] = {
        "memory": (lambda: nvml.nvmlDeviceGetMemoryInfo(handle).total >> 20, "MiB"),
        "bar1": (lambda: nvml.nvmlDeviceGetBAR1MemoryInfo(handle).bar1Total >> 20, "MiB"),
        "power": (lambda: nvml.nvmlDeviceGetPowerManagementLimit(handle) // 1000, "W"),
        "cores_clock": (lambda: nvml.nvmlDeviceGetMaxClockInfo(handle, nvml.NVML_CLOCK_SM), "MHz"),
        "memory_clock": (
            lambda: nvml.nvmlDeviceGetMaxClockInfo(handle, nvml.NVML_CLOCK_MEM),
            "MHz",
        ),
        "driver_version": (nvml.nvmlSystemGetDriverVersion, ""),
    }
    found = {}
    for name, (read, unit) in readers.items():
        with suppress(nvml.NVMLError):  # not every model answers every question
            found[name] = DeviceAttribute(read(), unit)
    return found
