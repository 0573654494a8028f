"""GPUs and network cards, and the NUMA node that each is attached to."""

import re
from typing import Literal

from embedded_agent.fingerprint.protocol import Request
from embedded_agent.fingerprint.scanners.survey import Survey
from embedded_agent.model.topology import NearbyDevice

DEVICES = "sys/bus/pci/devices"
_KINDS: dict[int, Literal["gpu", "network"]] = {0x02: "network", 0x03: "gpu", 0x12: "gpu"}
_VENDORS = {
    0x1002: "AMD",
    0x1077: "QLogic",
    0x10DE: "NVIDIA",
    0x10EC: "Realtek",
    0x14E4: "Broadcom",
    0x15AD: "VMware",
    0x15B3: "Mellanox",
    0x1AE0: "Google",
    0x1AF4: "virtio",
    0x1D0F: "Amazon",
    0x8086: "Intel",
}
# Matrox, ASPEED, Cirrus, Huawei and QEMU: a server's console, on which nothing computes.
_CONSOLES = {0x102B, 0x1A03, 0x1013, 0x19E5, 0x1234}
_VGA = 0x0300


def scan(survey: Survey, request: Request) -> None:
    root, nearby = request.root, []
    only_node = next(iter(survey.rest.distances)) if len(survey.rest.distances) == 1 else None
    for bus_id in root.names(DEVICES):
        folder = f"{DEVICES}/{bus_id}"
        device_class = root.value(f"{folder}/class", _hexadecimal) or 0
        if kind := _KINDS.get(device_class >> 16):
            vendor = root.value(f"{folder}/vendor", _hexadecimal) or 0
            if device_class >> 8 == _VGA and vendor in _CONSOLES:
                continue
            links = root.names(f"{folder}/net")
            name = links[0] if links else _VENDORS.get(vendor, "")
            node = root.number(f"{folder}/numa_node")
            known = node in survey.rest.distances  # -1 where the firmware does not say
            nearby.append(NearbyDevice(kind, name, bus_id, node if known else only_node))
    survey.note(nearby=tuple(nearby))


def _hexadecimal(text: str) -> int:
    if not re.fullmatch("0x[0-9a-fA-F]{1,8}", text):
        raise ValueError(f"{text[:40]!r} is not a hexadecimal number")
    return int(text, 16)
