import socket

import pytest
from msgspec import structs

from embedded_agent.fingerprint import network
from embedded_agent.fingerprint.agent import fingerprint
from embedded_agent.fingerprint.config import ClientConfig
from embedded_agent.fingerprint.this_host import ThisHost
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Address
from embedded_agent.model.topology import Topology
from tests.support.build import node

FAR, NEAR = "https://nomad.example:4646", "http://127.0.0.1:4646"


@pytest.fixture
def twin(monkeypatch):
    """A node as a client on this host would register it."""
    monkeypatch.setattr(network, "own_addresses", lambda: {"127.0.0.1", "192.0.2.7"})
    own = fingerprint(ClientConfig()).node
    return structs.replace(
        own, id="n", name="n", simulated=False, addresses=(Address("192.0.2.7"),)
    )


def with_attributes(of, attributes):
    return structs.replace(of, attributes=of.attributes | attributes)


def test_a_node_with_this_hosts_name_address_and_hardware_is_this_host(twin):
    assert ThisHost(FAR).among([node("other"), twin]) is twin
    assert ThisHost(FAR).merged_into(twin).scanned


@pytest.mark.parametrize(
    ("fields", "attributes", "why"),
    [
        ({"addresses": (Address("192.0.2.8"), Address("127.0.0.1"))}, {}, "none of its addresses"),
        ({}, {"kernel.version": "2.6.18"}, "another kernel"),
        ({}, {"memory.totalbytes": "1234567"}, "amount of memory"),
        ({"topology": Topology.flat(list(range(999)), 999, "flat")}, {}, "Nomad has cores 0-998"),
    ],
)
def test_a_namesake_is_not(twin, fields, attributes, why):
    namesake = with_attributes(structs.replace(twin, scanned="stale", **fields), attributes)
    assert not ThisHost(NEAR).merged_into(namesake).scanned
    with pytest.raises(NomadtuiError, match=why):
        ThisHost(NEAR).among([namesake])


def test_memory_that_the_config_sets_says_nothing(twin):
    smaller = with_attributes(structs.replace(twin, memory_mb=1), {"memory.totalbytes": "1048576"})
    assert ThisHost(FAR).merged_into(smaller).scanned


def test_loopback_counts_only_where_the_whole_cluster_is_on_it(twin):
    local = structs.replace(twin, addresses=(Address("127.0.0.1"),))
    assert ThisHost(NEAR).merged_into(local).scanned
    assert not ThisHost(FAR).merged_into(local).scanned
    tunnelled = with_attributes(local, {"unique.advertise.address": "[2001:db8::1]:4646"})
    assert not ThisHost(NEAR).merged_into(tunnelled).scanned


def test_of_two_it_is_the_one_that_is_up(twin):
    old = structs.replace(twin, id="old", status="down")
    assert ThisHost(FAR).among([old, twin]) is twin
    with pytest.raises(NomadtuiError, match="2 nodes may be this host"):
        ThisHost(FAR).among([structs.replace(old, status="ready"), twin])
    with pytest.raises(NomadtuiError, match=socket.gethostname()):
        ThisHost(FAR).among([node("other")])
