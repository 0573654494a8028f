import pytest

from embedded_agent.analysis.why.explanation import alike, explain
from embedded_agent.model.draft import DrainNode
from embedded_agent.model.rules import EMBEDDED_RULES
from embedded_agent.scheduler.planner import preview
from tests.support.build import cluster, draft, job, node

HTTPS = {"Networks": [{"ReservedPorts": [{"Label": "https", "Value": 443}]}]}
GPU = [{"Name": "gpu", "Count": 1}]


def where(left, right="", operator="="):
    return {"Constraints": [{"LTarget": left, "Operand": operator, "RTarget": right}]}


def why(state, *changes):
    staged = draft(*changes)
    return explain(preview(state, staged), staged)[0]


def obstacles(found):
    return {each.node.name: list(map(str, each.obstacles)) for each in found.misses}


def test_a_node_names_all_its_obstacles_at_once_with_who_holds_what():
    state = cluster(
        [node("one", 16, reserved=(0, 1), meta={"rack": "b"}, eligible=True)],
        job("db", 1, Cores=7, MemoryMB=4096),
        job("cache", 2, Cores=2, MemoryMB=1024),
        job("proxy", CPU=100, MemoryMB=512, group=HTTPS),
    )
    wanted = job("new", Cores=4, MemoryMB=2048, group=HTTPS | where("${meta.rack}", "a"))
    assert obstacles(why(state, wanted))["one"] == [
        '${meta.rack} is "b", wanted "a"',
        "port 443 is held by proxy.app[0]",
        "needs 4 free cores, has 3; 2 are reserved and 11 held by db.app[0] and 2 more",
        "needs 2 GiB of memory, has 1.5 GiB; 6.5 GiB held by db.app[0] and 3 more",
    ]


@pytest.mark.parametrize(
    ("fields", "asked", "words"),
    [
        ({"status": "down"}, {}, "is down"),
        ({"eligible": False}, {}, "is ineligible"),
        ({"pool": "gpu"}, {}, 'its node pool is "gpu", wanted "default"'),
        ({}, {"job": {"Datacenters": ["eu"]}}, 'its datacenter is "dc1", wanted "eu"'),
        ({"drivers": {}}, {}, "lacks a healthy raw_exec driver"),
        ({}, {"Devices": GPU}, "lacks 1 gpu"),
        ({"addresses": ()}, {"group": HTTPS}, "lacks the host network default"),
        ({"reserved_ports": "443"}, {"group": HTTPS}, "port 443 is reserved by the node"),
        (
            {},
            {"group": where("${meta.ssd}", "", "is_set")},
            "${meta.ssd} is not set, wanted any value",
        ),
        (
            {"meta": {"v": "3"}},
            {"group": where("${meta.v}", "4", ">=")},
            '${meta.v} is "3", wanted >= "4"',
        ),
        (
            {"memory_mb": 65535},
            {"MemoryMB": 65536},
            "needs 65,536 MiB of memory, has 65,535 MiB; that is all it has",
        ),
    ],
)
def test_each_kind_of_obstacle_is_named_once(fields, asked, words):
    assert obstacles(why(cluster([node("one", **fields)]), job("new", **asked))) == {"one": [words]}


def test_devices_and_distinct_hosts_name_their_holders():
    state = cluster([node("one", gpus=2)], job("train", Devices=GPU))
    found = why(state, job("new", 2, Devices=GPU, group=where("", "true", "distinct_hosts")))
    assert obstacles(found)["one"] == [
        "distinct_hosts; it has new.app[0]",
        "needs 1 free gpu, has 0; 2 held by train.app[0] and new.app[0]",
    ]


def test_cores_that_must_share_a_numa_node_are_counted_so():
    state = cluster([node("one", 8, numa_nodes=2, simulated=True)], rules=EMBEDDED_RULES)
    found = why(state, job("new", Cores=5, NUMA={"Affinity": "require"}))
    assert (
        found.misses[0].obstacles[0].gist == "needs 5 free cores on one NUMA node, has 4 (8 in all)"
    )


def test_the_funnel_narrows_to_none_and_the_nearest_misses_come_first_in_sets():
    nodes = [node("down", 8, status="down"), node("far", 8, datacenter="dc2"), node("near", 3)]
    nodes += [node(f"small-{number}", 1) for number in (10, 2, 1)]
    found = why(cluster(nodes), job("new", Cores=4, job={"Datacenters": ["dc1"]}))
    assert found.funnel == (
        ("all nodes", 6),
        ("ready and eligible", 5),
        ("the datacenter dc1", 4),
        ("enough free cores", 0),
    )
    assert [[each.node.name for each in like] for like in alike(found.misses)] == [
        ["near"],
        ["small-1", "small-2", "small-10"],
        ["down"],
        ["far"],
    ]


def test_many_different_numbers_fold_into_one_set():
    nodes = [node(f"n{number}", memory_mb=1000 + number) for number in range(100)]
    sets = alike(why(cluster(nodes), job("new", MemoryMB=5000)).misses)
    assert [len(each) for each in sets] == [1] * 12 + [88]
    assert sets[0][0].node.name == "n99"


def test_a_node_that_takes_the_group_has_no_obstacle_and_the_scores_say_why():
    found = why(cluster([node("tight", 4), node("roomy", 16), node("small", 2)]), job("a", Cores=4))
    assert found.failure is None
    assert [name for name, each in obstacles(found).items() if each] == ["small"]
    assert [each.node.name for each in found.placements[0].scores] == ["tight", "roomy"]
    assert [each.node.name for each in found.about("small").misses] == ["small"]
    assert not found.about("small").placements


def test_a_replacement_counts_its_predecessor_as_gone():
    state = cluster([node("one", 8)], job("other", Cores=3), job("db", Cores=2))
    assert obstacles(why(state, job("db", Cores=6)))["one"][0].startswith(
        "needs 6 free cores, has 5; 3 held by other.app[0]"
    )


def test_what_a_drain_strands_is_explained():
    state = cluster([node("one", 4), node("two", 2)], job("db", Cores=3))
    found = why(state, DrainNode("one"))
    assert (found.job.id, obstacles(found)["one"]) == ("db", ["is draining"])


@pytest.mark.parametrize(
    ("asked", "hint"),
    [
        ({"group": where("${meta.rakc}", "a")}, "did you mean ${meta.rack}?"),
        ({"group": where("${attr.rack}", "a")}, "did you mean ${meta.rack}?"),
        ({"group": where("${attr.class}", "big")}, "did you mean ${node.class}?"),
        ({"group": where("${attr.kernal.name}", "linux")}, "did you mean ${attr.kernel.name}?"),
        ({"group": where("meta.rack", "a")}, 'did you mean "${meta.rack}"?'),
        ({"group": where("${attr.kernel.name}", "Linux")}, 'did you mean "linux"?'),
        ({"job": {"Datacenters": ["eu-wets"]}}, 'did you mean "eu-west"?'),
    ],
)
def test_a_misspelling_is_noticed(asked, hint):
    one = node("one", datacenter="eu-west", meta={"rack": "a"}, attributes={"kernel.name": "linux"})
    [found] = why(cluster([one]), job("new", **asked)).hints
    assert found.endswith(hint)


def test_what_is_spelt_right_gets_no_hint():
    state = cluster([node("one", meta={"rack": "a"})])
    right = job("new", Cores=99, job={"Datacenters": ["dc*"]}, group=where("${meta.rack}", "a"))
    assert why(state, right).hints == ()


@pytest.mark.parametrize(
    ("count", "cores", "kind"),
    [(1, 4, "fragmentation"), (3, 4, "shortage"), (1, 9, "too-large")],
)
def test_fragmentation_is_told_from_shortage(count, cores, kind):
    state = cluster([node(name, 8) for name in "abc"], job("old", 3, Cores=5))
    assert why(state, job("new", count, Cores=cores)).scarcity.kind == kind


def test_nodes_whose_port_is_taken_count_for_no_scarcity():
    state = cluster([node("a", 4)], job("proxy", Cores=3, group=HTTPS))
    assert why(state, job("new", Cores=2, group=HTTPS)).scarcity is None


def test_room_of_two_kinds_on_different_nodes_is_fragmentation():
    state = cluster(
        [node("a", 8), node("b", 8)], job("x", Cores=7), job("y", Cores=2, MemoryMB=7000)
    )
    found = why(state, job("new", Cores=2, MemoryMB=4000)).scarcity
    assert found.text.endswith("but not on the same one.")
