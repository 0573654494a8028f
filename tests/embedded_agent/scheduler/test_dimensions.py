"""Each row of the table of dimensions, against the places that spell the dimensions out."""

from typing import get_args

import pytest

from embedded_agent.model.node import Address
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler import staging
from embedded_agent.scheduler.placement import preemption
from embedded_agent.scheduler.placement.dimensions import COMPARABLE, RESOURCES, Dimension
from embedded_agent.scheduler.placement.placer import Placer
from embedded_agent.scheduler.planner import preview
from embedded_agent.scheduler.verdict.proofs.room import IN_SLOTS, Load
from embedded_agent.scheduler.world import World
from tests.support.build import cluster, draft, job, node

# A node, and a group of which it holds just two, for want of that dimension alone.
ROOM_FOR_TWO = {
    "ports": (
        {"dynamic_ports": (20000, 20001)},
        {"group": {"Networks": [{"DynamicPorts": [{"Label": "a"}]}]}},
    ),
    "bandwidth": (
        {"addresses": (Address("10.0.0.1", mbits=1000),)},
        {"Networks": [{"MBits": 500}]},
    ),
    "devices": ({"gpus": 2}, {"Devices": [{"Name": "gpu", "Count": 1}]}),
    "cores": ({"reserved": (0, 1, 2, 3)}, {"Cores": 2}),  # the reserved ones' MHz are lent out
    "allocations": ({"max_allocs": 2}, {}),
    "cpu": ({}, {"CPU": 4000}),
    "memory": ({}, {"MemoryMB": 4096}),
    "disk": ({}, {"group": {"EphemeralDisk": {"SizeMB": 50_000}}}),
}
NEVER_EVICTED_FOR = {"cores", "ports"}  # Nomad evicts for a static port, and for no dynamic one
each_dimension = pytest.mark.parametrize("name", RESOURCES)


def holding(name, count, rules=None):
    fields, asked = ROOM_FOR_TWO[name]
    return cluster([node("n", **fields)], job("old", count, **asked), rules=rules)


def placer_on(state):
    old = state.find_job("old")
    return Placer(World(staging.stage(state, draft())), old, old.groups[0])


def test_every_dimension_has_a_row_and_a_case():
    assert set(get_args(Dimension)) == RESOURCES.keys() == ROOM_FOR_TWO.keys()


@each_dimension
@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_fast_path_of_fits_agrees_with_the_measures(name, count):
    state = holding(name, count)
    request, usage = placer_on(state).demand, state.usage("n")
    lacking = [each.dimension for each in request.shortages(usage)]
    assert (request.fits(usage), lacking) == ((False, [name]) if count == 2 else (True, []))


@each_dimension
def test_what_is_placed_holds_its_share(name):
    usage, resource = holding(name, 3).usage("n"), RESOURCES[name]
    assert [resource.held(each) for each in usage.allocations] == [
        resource.capacity(usage) // 2
    ] * 2
    assert resource.free(usage) == 0
    assert resource.free(usage.minus(usage.allocations[0])) == resource.capacity(usage) // 2


@pytest.mark.parametrize("name", [each for each in RESOURCES if each in IN_SLOTS])
def test_the_room_proof_measures_what_it_claims_to_cover(name):
    state = holding(name, 1)
    usage, own = state.usage("n"), Load.of(placer_on(state), 1)
    assert own.slots_on(usage) == 1
    stranger = Load.like(usage.allocations[0])
    assert own.slots_lost_to(stranger, usage) >= 1


@each_dimension
def test_an_eviction_frees_it(name):
    state = holding(name, 2, Rules(preempting=("service",)))
    urgent = job("urgent", job={"Priority": 90}, **ROOM_FOR_TWO[name][1])
    kinds = sorted(each.kind for each in preview(state, draft(urgent)).actions)
    assert kinds == ([] if name in NEVER_EVICTED_FOR else ["evict", "place"])


def test_victims_are_weighed_by_the_comparable_resources():
    (each,) = holding("memory", 1).usage("n").allocations
    assert preemption._amounts(each) == tuple(resource.held(each) for resource in COMPARABLE)
