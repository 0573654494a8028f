"""Static and dynamic ports, which are unique on each address of a host network."""

from collections.abc import Iterable
from itertools import chain

from embedded_agent.model.allocation import HeldPort
from embedded_agent.model.job import TaskGroup
from embedded_agent.model.node import Address, Node
from embedded_agent.model.resources import Port
from embedded_agent.model.rules import Rules
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.constraints import target


def requested(group: TaskGroup) -> tuple[Port, ...]:
    """The static ports first. Nomad schedules only the first network block of each owner."""
    owners = (group.networks, *(task.resources.networks for task in group.tasks))
    networks = [each[0] for each in owners if each]
    static = [port for network in networks for port in network.static_ports]
    dynamic = [
        Port(port.label, host_network=port.host_network)
        for network in networks
        for port in network.dynamic_ports
    ]
    return (*static, *dynamic)


def addresses(node: Node, host_network: str) -> list[Address]:
    name = target(host_network)(node) if "$" in host_network else host_network
    return [address for address in node.addresses if address.host_network == name]


def assign(ports: Iterable[Port], usage: Usage, rules: Rules) -> tuple[HeldPort, ...] | Port:
    """A number on an address for each port, or the first port that cannot have one."""
    node, given = usage.node, []
    taken = {(ip, number) for holder in usage.allocations for ip, number, _ in holder.ports}
    for port in ports:
        choices = addresses(node, port.host_network)
        if port.value and not rules.since(1, 8, 3):
            choices = choices[:1]
        for address in choices:
            if number := _free_number(port, node, address, taken):
                given.append(HeldPort(address.ip, number, port.label))
                taken.add((address.ip, number))
                break
        else:
            return port
    return tuple(given)


def _free_number(port: Port, node: Node, address: Address, taken: set[tuple[str, int]]) -> int:
    if port.value and port.ignore_collision:
        return port.value
    numbers: Iterable[int] = (port.value,)
    if not port.value:
        # Nomad draws at random. Mid-range keeps clear of the round numbers that jobs ask for.
        first, last = node.dynamic_ports
        middle = first + (last - first) * 3 // 7
        numbers = chain(range(middle, last + 1), range(first, middle))
    reserved = node.reserved_on(address)
    for number in numbers:
        if number not in reserved and (address.ip, number) not in taken:
            return number
    return 0
