"""Where Nomad leaves room unused or books too much, the plan says why."""

import pytest
from msgspec import structs

from embedded_agent.model.node import Address, DeviceInstance
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.scheduler.planner import preview
from tests.support.build import cluster, draft, job, node

EVICTING = ("service", "system")
LOW, HIGH = {"Priority": 20}, {"Priority": 90}


def gpus(*counts):
    return [{"Name": "nvidia/gpu", "Count": count} for count in counts]


def reason(state, new):
    (failure,) = preview(state, draft(new)).failures
    return failure.reason


def codes(plan):
    return [each.code for each in plan.notices]


def test_nomad_never_evicts_for_core_ids():
    state = cluster([node("n")], job("low", job=LOW, Cores=6), rules=Rules(preempting=EVICTING))
    assert "never evicts for core IDs" in reason(state, job("high", job=HIGH, Cores=4))
    assert "never evicts" not in reason(state, job("peer", job=LOW, Cores=4))


def test_one_request_is_filled_from_one_model():
    plain = node("n", gpus=2)
    other = structs.replace(
        plain.devices[0], model="T4", instances=(DeviceInstance("t0"), DeviceInstance("t1"))
    )
    mixed = structs.replace(plain, devices=(*plain.devices, other))
    assert "3 nvidia/gpu of one model" in reason(cluster([mixed]), job("big", Devices=gpus(3)))

    one_of_each = [{"Name": f"nvidia/gpu/{model}", "Count": 1} for model in ("A100", "T4")]
    state = cluster([mixed], job("small", Devices=one_of_each))
    assert "one device request from one model" in reason(state, job("pair", Devices=gpus(2)))


@pytest.mark.parametrize(
    ("rules", "mhz", "expected"),
    [(Rules(), 7500, ["lent-mhz"]), (Rules(), 7000, []), (EMBEDDED_RULES, 7000, [])],
)
def test_reserved_cores_mhz_are_lent_out(rules, mhz, expected):
    plan = preview(cluster([node("n", reserved=(0,))], rules=rules), draft(job("web", CPU=mhz)))
    assert (plan.verdict, codes(plan)) == ("fits", expected)


@pytest.mark.parametrize(
    ("version", "edition", "fits"),
    [
        ((1, 11, 3), "community", False),
        ((2, 0, 0), "enterprise", False),
        ((2, 0, 5), "community", True),
        ((1, 11, 5), "enterprise", True),
        ((1, 10, 10), "enterprise", False),
    ],
)
def test_a_second_device_request_sees_what_the_first_freed_from_2_0_1(version, edition, fits):
    rules = Rules(version, edition, preempting=EVICTING)
    state = cluster([node("n", gpus=2)], job("low", job=LOW, Devices=gpus(2)), rules=rules)
    plan = preview(state, draft(job("high", job=HIGH, Devices=gpus(1, 1))))
    assert any(each.kind == "place" for each in plan.actions) == fits
    assert ("overlooks the devices" in plan.failures[0].reason) != fits


def test_two_requests_that_each_evict_may_get_the_same_instance():
    nodes, rules = [node("n", gpus=2)], Rules(preempting=EVICTING)
    state = cluster(nodes, job("low", 2, job=LOW, Devices=gpus(1)), rules=rules)
    plan = preview(state, draft(job("high", job=HIGH, Devices=gpus(1, 1))))
    assert "repeated-device" in codes(plan)
    assert not any(each.certain for each in plan.actions)


def test_a_tasks_own_network_takes_bandwidth_unless_its_group_has_ports():
    state = cluster([node("n", addresses=(Address("10.0.0.1", mbits=1000),))])
    own = [{"MBits": 400, "ReservedPorts": [{"Label": "own", "Value": 81}]}]
    three = job("web", 3, Networks=[{"MBits": 400}])
    assert reason(state, three) == "needs 400 Mbit/s of bandwidth; n has 200 Mbit/s"

    ports = {"Networks": [{"DynamicPorts": [{"Label": "http"}]}]}
    plan = preview(state, draft(job("web", 3, group=ports, Networks=own)))
    assert (plan.verdict, codes(plan)) == ("fits", ["task-network"])
