import pytest

from embedded_agent.model.release import Release, parse_version
from embedded_agent.model.rules import Rules


@pytest.mark.parametrize(
    ("version", "community", "enterprise"),
    [
        ((1, 9, 13), False, False),  # a line with no backport
        ((1, 10, 10), False, False),
        ((1, 10, 11), False, True),
        ((1, 11, 4), False, False),  # later than another line's backport, and before its own
        ((1, 11, 5), False, True),
        ((2, 0, 0), False, False),
        ((2, 0, 1), True, True),
    ],
)
def test_a_backport_holds_for_enterprise_on_its_own_line(version, community, enterprise):
    assert Release(version).device_requests_share_evictions == community
    assert Release(version, "enterprise").device_requests_share_evictions == enterprise


def test_a_behaviour_can_end():
    versions = [(1, 6, 9), (1, 7, 0), (1, 8, 1), (1, 8, 2)]
    twice = [Release(each).subtracts_reserved_cpu_twice for each in versions]
    assert twice == [False, True, True, False]
    assert Release((1, 7, 11)).static_ports_use_first_address_only
    assert not Release((1, 7, 11), "enterprise").static_ports_use_first_address_only


def test_scripts_can_still_compare_versions():
    rules = Rules((1, 9, 7), "community", "spread")
    assert (rules.since(1, 9), rules.since(1, 10), rules.algorithm) == (True, False, "spread")


def test_a_version_is_read_from_the_start_of_a_build():
    assert list(map(parse_version, ["1.11.3+ent", "2.0.0-rc.1", "dev"])) == [
        (1, 11, 3),
        (2, 0, 0),
        None,
    ]
