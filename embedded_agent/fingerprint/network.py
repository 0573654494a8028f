"""The network fingerprinter: the address of each host network. It sends nothing."""

import ipaddress
import re
import socket
from contextlib import suppress

import psutil
from msgspec import structs

from embedded_agent.fingerprint.config import HostNetwork
from embedded_agent.fingerprint.protocol import Request, Response
from embedded_agent.fingerprint.sysroot import LARGEST_TABLE, Sysroot
from embedded_agent.model.node import Address

DEFAULT_MBITS = 1000  # Nomad's guess for a link that does not say
LOOPBACK = Address("127.0.0.1", device="lo", cidr="127.0.0.1/32", mbits=DEFAULT_MBITS)
_TEMPLATE = "is a sockaddr template, which only Nomad evaluates"


def fingerprint(request: Request) -> Response:
    config, problems = request.config, []
    try:
        found = _addresses(config.network_speed)
    except OSError as error:
        found = []
        problems.append(f"cannot list the network interfaces ({error.strerror})")
    named = [each for each in found if each.device == config.network_interface]
    default = named[0] if named else _default(found, request.root)
    if _is_template(config.network_interface):
        problems.append(
            config.about("network_interface", f"{_TEMPLATE}, so {default.device} is used")
        )
    elif config.network_interface and not named:
        what = f"names no interface with an address here, so {default.device} is used"
        problems.append(config.about("network_interface", what))
    addresses = [default]
    for network in config.host_networks:
        own = [each for each in found if _belongs(each, network)]
        addresses += (
            structs.replace(each, host_network=network.name, reserved_ports=network.reserved_ports)
            for each in own
        )
        setting = f"host_network.{network.name}"
        if _is_template(network.interface):
            problems.append(config.about(setting, f"has an interface that {_TEMPLATE}"))
        elif not own:
            problems.append(config.about(setting, "matches no address here"))
    return Response(
        attributes={"unique.network.ip-address": default.ip},
        resources={
            "addresses": tuple(addresses),
            "reserved_ports": config.reserved_ports,
            "dynamic_ports": (config.min_dynamic_port, config.max_dynamic_port),
        },
        problems=problems,
    )


def own_addresses() -> set[str]:
    with suppress(OSError):
        return {each.ip for each in _addresses(DEFAULT_MBITS)}
    return set()


def _is_template(interface: str) -> bool:
    return "{{" in interface


def _addresses(mbits: int) -> list[Address]:
    """The addresses of the links that are up, IPv4 first. Link-local ones are left out."""
    links = psutil.net_if_stats()
    found = []
    for device, entries in psutil.net_if_addrs().items():
        if device not in links or not links[device].isup:
            continue
        speed = mbits or links[device].speed or DEFAULT_MBITS
        for entry in entries:
            if entry.family in (socket.AF_INET, socket.AF_INET6):
                ip = ipaddress.ip_address(entry.address)
                if not ip.is_link_local:
                    cidr = f"{ip}/{ip.max_prefixlen}"
                    found.append(Address(str(ip), device=device, cidr=cidr, mbits=speed))
    return sorted(found, key=lambda address: ":" in address.ip)


def _default(found: list[Address], root: Sysroot) -> Address:
    """The address of the default route, or else any that other hosts could reach."""
    routes = root.text("proc/net/route", LARGEST_TABLE) or ""
    routed = re.findall(r"^(\S+)\t00000000\t", routes, re.MULTILINE)
    return min(
        found,
        key=lambda each: (each.device not in routed, ipaddress.ip_address(each.ip).is_loopback),
        default=LOOPBACK,
    )


def _belongs(address: Address, network: HostNetwork) -> bool:
    ip = ipaddress.ip_address(address.ip)
    in_range = not network.cidr or ip in ipaddress.ip_network(network.cidr, strict=False)
    return in_range and network.interface in ("", address.device)
