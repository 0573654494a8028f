import pytest

from embedded_agent.model.node import DeviceAttribute, DeviceInstance, NodeDevice
from embedded_agent.model.resources import Constraint, RequestedDevice
from embedded_agent.scheduler.placement.constraints import holds
from embedded_agent.scheduler.placement.devices import usable_instances


@pytest.mark.parametrize(
    ("left", "operator", "right", "expected"),
    [
        ("10", "=", "10.0", False),
        ("a", "is", "a", True),
        (None, "=", "", False),
        (None, "!=", "a", True),
        ("10", ">", "9", True),
        ("10", "<", "9x", True),
        ("1e3", ">=", "999.5", True),
        (None, "<", "9", False),
        ("", "is_set", "", True),
        (None, "is_not_set", "", True),
        ("rack-12", "regexp", r"\d+$", True),
        ("a", "regexp", "(", False),
        ("a, b,c", "set_contains", "c,b", True),
        ("a,b", "set_contains_all", "b,z", False),
        ("a,b", "set_contains_any", "b,z", True),
        ("1.2.3", "version", ">= 1.0, < 1.10", True),
        ("1.2.3-beta1", "version", ">= 1.0", False),
        ("1.2.3-beta1", "version", ">= 1.2.3-alpha", True),
        ("1.2.3-beta1", "semver", ">= 1.0.0", True),
        ("1.2.3-beta.10", "semver", "> 1.2.3-beta.9", True),
        ("1.9", "version", "~> 1.2", True),
        ("1.3.0", "version", "~> 1.2.0", False),
        ("1.2.3", "semver", "~> 1.2.0", False),
        ("v1.10+ent", "version", "1.10.0", True),
        ("soon", "version", ">= 0", False),
    ],
)
def test_operators(left, operator, right, expected):
    assert holds(left, operator, right) is expected


def test_old_servers_order_numbers_as_text():
    assert holds("10", "<", "9", numeric=False)


@pytest.mark.parametrize(
    ("left", "operator", "right", "expected"),
    [
        ("${device.attr.memory}", ">", "42 GB", ["a", "b"]),
        ("${device.attr.memory}", ">", "43GB", []),
        ("${device.attr.memory}", "=", "40GiB", ["a", "b"]),
        ("${device.attr.memory}", "!=", "40960", []),
        ("${device.attr.memory}", "<", "1 kW", []),
        ("${device.attr.absent}", "!=", "x", ["a", "b"]),
        ("${device.model}", "regexp", "^A1", ["a", "b"]),
        ("${device.ids}", "set_contains_any", "b,c", ["b"]),
    ],
)
def test_device_constraints_are_typed(left, operator, right, expected):
    instances = (DeviceInstance("a"), DeviceInstance("b"), DeviceInstance("c", healthy=False))
    gpu = NodeDevice("nvidia", "gpu", "A100", instances, {"memory": DeviceAttribute(40960, "MiB")})
    request = RequestedDevice("nvidia/gpu", constraints=(Constraint(left, operator, right),))
    assert usable_instances(gpu, request) == expected
