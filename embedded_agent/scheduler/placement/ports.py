"""Static and dynamic ports, which are unique on each address of a host network."""

from collections.abc import Iterable, Sequence
from itertools import chain

from embedded_agent.model.allocation import Allocation, HeldPort
from embedded_agent.model.job import Job, TaskGroup
from embedded_agent.model.node import Address, Node
from embedded_agent.model.resources import Port, TaskNetwork
from embedded_agent.model.rules import Rules
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.constraints import target

Spot = tuple[str, int]  # an address and a number


def requested(group: TaskGroup) -> tuple[Port, ...]:
    """The static ports first. Nomad schedules only the first network block of each owner."""
    static, dynamic = list[Port](), list[Port]()
    for network in group.networks[:1]:
        static += network.static_ports
        dynamic += [Port(p.label, host_network=p.host_network) for p in network.dynamic_ports]
    for own in task_networks(group):  # their host_network and ignore_collision do nothing
        static += [Port(port.label, port.value, port.to) for port in own.static_ports]
        dynamic += [Port(port.label) for port in own.dynamic_ports]
    return (*static, *dynamic)


def task_networks(group: TaskGroup) -> list[TaskNetwork]:
    return [task.resources.networks[0] for task in group.tasks if task.resources.networks]


def labels_of_group(group: TaskGroup) -> set[str]:
    """Once a group has ports, later placements do not see what its tasks' own networks hold."""
    return {
        port.label
        for network in group.networks[:1]
        for port in (*network.static_ports, *network.dynamic_ports)
    }


def shared_by(allocation: Allocation, job: Job | None) -> set[int]:
    """The numbers that it holds with `ignore_collision`."""
    group = job and job.group(allocation.group)
    if not group:
        return set()
    return {port.value for port in requested(group) if port.ignore_collision}


def addresses(node: Node, host_network: str) -> list[Address]:
    name = target(host_network)(node) if "$" in host_network else host_network
    return [address for address in node.addresses if address.host_network == name]


def assign(ports: Sequence[Port], usage: Usage, rules: Rules) -> tuple[HeldPort, ...] | Port:
    """A number on an address for each port, or the first port that cannot have one."""
    node = usage.node
    first, last = node.dynamic_ports
    # Nomad draws at random. Mid-range keeps clear of the round numbers that jobs ask for.
    middle = first + (last - first) * 3 // 7
    if not any(port.value for port in ports):  # above the highest, no number needs looking up
        above = range(max(middle, usage.top_port + 1), last + 1)
        if not isinstance(given := _assign(ports, node, set(), [above], rules), Port):
            return given
    taken = {(held.ip, held.number) for holder in usage.allocations for held in holder.ports}
    return _assign(ports, node, taken, [range(middle, last + 1), range(first, middle)], rules)


def _assign(
    ports: Sequence[Port], node: Node, taken: set[Spot], dynamic: list[range], rules: Rules
) -> tuple[HeldPort, ...] | Port:
    given = []
    for port in ports:
        choices = addresses(node, port.host_network)
        if port.value and rules.static_ports_use_first_address_only:
            choices = choices[:1]
        for address in choices:
            numbers = (port.value,) if port.value else chain(*dynamic)
            unchecked = port.value and port.ignore_collision
            if number := port.value if unchecked else _first_free(numbers, node, address, taken):
                given.append(HeldPort(address.ip, number, port.label))
                taken.add((address.ip, number))
                break
        else:
            return port
    return tuple(given)


def _first_free(numbers: Iterable[int], node: Node, address: Address, taken: set[Spot]) -> int:
    reserved = node.reserved_on(address)
    for number in numbers:
        if number not in reserved and (address.ip, number) not in taken:
            return number
    return 0
