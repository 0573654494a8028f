"""Which devices answer a request, and which of their instances a group gets."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from embedded_agent.model.node import DeviceAttribute, Node, NodeDevice
from embedded_agent.model.resources import Constraint, RequestedDevice
from embedded_agent.model.usage import Usage
from embedded_agent.scheduler.placement.constraints import ALIASES, holds, items, number
from embedded_agent.scheduler.placement.versions import COMPARISONS

_BYTES: dict[str, float] = {"kB": 1000} | {
    f"{prefix}{suffix}": base ** (power + 1)
    for power, prefix in enumerate("KMGTPE")
    for suffix, base in (("B", 1000), ("iB", 1024))
}
# What each unit measures, and how much of it.
_UNITS: dict[str, tuple[str, float]] = {
    "": ("number", 1),
    **{unit: ("bytes", scale) for unit, scale in _BYTES.items()},
    **{f"{unit}/s": ("bytes a second", scale) for unit, scale in _BYTES.items()},
    **{unit: ("hertz", 1000**power) for power, unit in enumerate(("MHz", "GHz"))},
    **{unit: ("watts", 1000**power) for power, unit in enumerate(("mW", "W", "kW", "MW", "GW"))},
}
_WITH_UNIT = re.compile(r"(.*?[0-9.])\s*([A-Za-z/]*)")
_TRUTHS = {
    **dict.fromkeys(("t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("f", "F", "false", "False", "FALSE"), False),
}
_IDS = "${device.ids}"


class Offer(NamedTuple):
    instance_ids: list[str]
    liked: int  # the weights of the affinities that their model meets


class Assignment(NamedTuple):
    instance_ids: tuple[str, ...]
    affinity: float | None  # None if no request has affinities


def matches(device: NodeDevice, request: RequestedDevice) -> bool:
    parts = request.name.split("/", 2)
    own = [device.type] if len(parts) == 1 else [device.vendor, device.type, device.model]
    named = all(part in ("", name) for part, name in zip(parts, own, strict=False))
    return named and all(_holds(device, each) for each in request.constraints)


def usable_instances(device: NodeDevice, request: RequestedDevice) -> list[str]:
    """The healthy instances that the request would take, whether they are free or not."""
    if not matches(device, request):
        return []
    found = [each.id for each in device.instances if each.healthy]
    for each in request.constraints:
        if _IDS in (each.left, each.right) and each.operator not in ("is_set", "is_not_set"):
            listed = items(each.right if each.left == _IDS else each.left)
            wanted = ALIASES.get(each.operator, each.operator) != "!="
            found = [instance for instance in found if (instance in listed) == wanted]
    return found


def held(usage: Usage) -> set[str]:
    return {instance for holder in usage.allocations for instance in holder.devices}


def offer(request: RequestedDevice, node: Node, taken: set[str]) -> Offer | None:
    """Enough free instances of one model: of the best liked, if several have enough."""
    offers = []
    for device in node.devices:
        free = [each for each in usable_instances(device, request) if each not in taken]
        if 0 < request.count <= len(free):
            liked = sum(each.weight for each in request.affinities if _holds(device, each))
            offers.append(Offer(free[: request.count], liked))
    return max(offers, key=lambda each: each.liked, default=None)


def assign(requests: Iterable[RequestedDevice], usage: Usage) -> Assignment | RequestedDevice:
    """Instances for all the requests, or the first request that finds too few."""
    taken, given = held(usage), []
    matched = total = 0
    for request in requests:
        found = offer(request, usage.node, taken)
        if not found:
            return request
        given += found.instance_ids
        taken.update(found.instance_ids)
        matched += found.liked
        total += sum(abs(each.weight) for each in request.affinities)
    return Assignment(tuple(given), matched / total if total else None)


def most_free(request: RequestedDevice, usage: Usage) -> int:
    """How many instances the request could have of any one model."""
    taken = held(usage)
    free = (set(usable_instances(device, request)) - taken for device in usage.node.devices)
    return max(map(len, free), default=0)


def _holds(device: NodeDevice, constraint: Constraint) -> bool:
    left, right = _resolve(constraint.left, device), _resolve(constraint.right, device)
    operator = ALIASES.get(constraint.operator, constraint.operator)
    if operator in ("is_set", "is_not_set"):
        return (left is not None) == (operator == "is_set")
    if left is None or right is None:
        return operator == "!=" and left is not right
    (left_kind, left_value), (right_kind, right_value) = _measure(left), _measure(right)
    if operator in COMPARISONS:
        return left_kind == right_kind and COMPARISONS[operator](left_value, right_value)
    readable = ("text", "number") if operator in ("version", "semver") else ("text",)
    return (
        left_kind in readable
        and right_kind == "text"
        and holds(str(left.value), operator, str(right.value))
    )


def _resolve(text: str, device: NodeDevice) -> DeviceAttribute | None:
    if not text.startswith("${"):
        return _literal(text)
    name = text.removeprefix("${device.").removesuffix("}")
    if name == "ids":
        return DeviceAttribute(",".join(each.id for each in device.instances))
    if name in ("vendor", "type", "model"):
        return DeviceAttribute(getattr(device, name))
    return device.attributes.get(name.removeprefix("attr.")) if name.startswith("attr.") else None


def _literal(text: str) -> DeviceAttribute:
    match = _WITH_UNIT.fullmatch(text)
    if match and match[2] in _UNITS and (amount := number(match[1])) is not None:
        return DeviceAttribute(amount, match[2])
    return DeviceAttribute(_TRUTHS.get(text, text))


def _measure(attribute: DeviceAttribute) -> tuple[str, object]:
    """Only values of one kind can be compared."""
    if isinstance(attribute.value, bool | str):
        return "text" if isinstance(attribute.value, str) else "truth", attribute.value
    kind, scale = _UNITS.get(attribute.unit, _UNITS[""])
    return kind, attribute.value * scale
