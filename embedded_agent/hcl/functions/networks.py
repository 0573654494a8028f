"""Functions of IP networks."""

import ipaddress

from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.values import List, Value, to_integer, to_string

_Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def _prefix(value: Value) -> _Network:
    text = to_string(value)
    try:
        if text.partition("/")[2].isdigit():
            return ipaddress.ip_network(text, strict=False)
    except ValueError:
        pass
    raise ValueError('expected a network such as "10.0.0.0/16"')


function("cidrnetmask", _prefix)(lambda network: str(network.netmask))


@function("cidrhost", _prefix, to_integer, cost=5)
def _cidrhost(network: _Network, number: int) -> str:
    if not -network.num_addresses <= number < network.num_addresses:
        raise ValueError(f"a /{network.prefixlen} network has no host {number}")
    return str(network[number])


def _subnet_size(network: _Network, bits: int) -> int:
    if not 0 <= bits <= network.max_prefixlen - network.prefixlen:
        raise ValueError(f"a /{network.prefixlen} network cannot take {bits} more bits")
    return network.num_addresses >> bits


@function("cidrsubnet", _prefix, to_integer, to_integer, cost=5)
def _cidrsubnet(network: _Network, bits: int, number: int) -> str:
    start = _subnet_size(network, bits) * number
    if not 0 <= start < network.num_addresses:
        raise ValueError(f"there is no room for that subnet in {network}")
    return f"{network[start]}/{network.prefixlen + bits}"


@function("cidrsubnets", _prefix, rest=to_integer, cost=5)
def _cidrsubnets(network: _Network, *extensions: int) -> List:
    subnets, used = List(), 0
    for bits in extensions:
        if bits < 1:
            raise ValueError("each subnet must add at least one bit")
        size = _subnet_size(network, bits)
        number = -(-used // size)
        subnets.append(_cidrsubnet(network, bits, number))
        used = (number + 1) * size
    return subnets
