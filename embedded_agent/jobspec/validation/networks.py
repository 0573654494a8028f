"""Validation of a group's ports, and of what refers to them."""

from embedded_agent.jobspec.schema import SpecPath
from embedded_agent.jobspec.server.connect import envoy_kind
from embedded_agent.jobspec.validation.problem import Problem, Problems, listed, within
from embedded_agent.model.errors import near_miss
from embedded_agent.model.job import Spec


def network_problems(group: Spec, path: SpecPath) -> Problems:
    yield from _ports(group, path)
    yield from _connect(group, path)
    shared = _labels(group.get("Networks", [])[:1])
    for task, at in listed(group, "Tasks", path):
        yield from _services(task, at, shared, _labels(task["Resources"].get("Networks", [])))


def _labels(networks: list[Spec]) -> set[str]:
    lists = (each.get(key, ()) for each in networks for key in ("ReservedPorts", "DynamicPorts"))
    return {port.get("Label", "") for ports in lists for port in ports}


def _services(task: Spec, path: SpecPath, shared: set[str], own: set[str]) -> Problems:
    """Nomad checks only a task's services. A group's fail later, on the client."""
    for service, at in listed(task, "Services", path):
        label = service.get("PortLabel", "")
        is_number = service["AddressMode"] == "driver" and label.isdecimal()
        if label and not is_number and label not in shared and label not in own:
            hint = near_miss(label, shared | own)
            message = f'its service uses the port "{label}", which no network has{hint}'
            yield Problem((*at, "PortLabel"), message)


def _ports(group: Spec, path: SpecPath) -> Problems:
    """Tasks may repeat each other's labels, but not the group's."""
    labels: set[str] = set()
    taken: dict[tuple[str, int], str] = {}
    tasks = [(task["Resources"], (*at, "Resources")) for task, at in listed(group, "Tasks", path)]
    for owner, owner_path in ((group, path), *tasks):
        for network, at in listed(owner, "Networks", owner_path):
            for key in ("ReservedPorts", "DynamicPorts"):
                for port, port_path in listed(network, key, at):
                    label = port.get("Label", "")
                    if label in labels:
                        yield Problem(port_path, f'there is already a port labelled "{label}"')
                    if owner is group:
                        labels.add(label)
                    yield from _port(port, port_path, network.get("Mode") or "host", taken)


def _port(port: Spec, path: SpecPath, mode: str, taken: dict[tuple[str, int], str]) -> Problems:
    number, at = port.get("Value", 0), (*path, "Value")
    yield from within(number, 0, 65535, "a static port", at)
    yield from within(port.get("To", 0), -1, 65535, "a port's to", (*path, "To"))
    place = (port["HostNetwork"], number)
    if port.get("IgnoreCollision"):
        if mode != "host":
            yield Problem(path, "ignore_collision works only in the network mode host")
    elif number and place in taken:
        yield Problem(at, f'the static port {number} is already taken by "{taken[place]}"')
    taken[place] = port.get("Label", "")


def _connect(group: Spec, path: SpecPath) -> Problems:
    modes = [network.get("Mode", "") for network in group.get("Networks", ())]
    for service, at in listed(group, "Services", path):
        if kind := envoy_kind(service):
            is_sidecar = kind.startswith("connect-proxy")
            allowed = ("bridge", "cni/") if is_sidecar else ("bridge", "cni/", "host")
            if len(modes) != 1 or not modes[0].startswith(allowed):
                message = "a Connect proxy needs its group to have one network, in bridge mode"
                yield Problem((*at, "Connect"), message)
