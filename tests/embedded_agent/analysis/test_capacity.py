from decimal import Decimal
from itertools import product

import pytest

from embedded_agent.analysis.capacity.judge import Margins
from embedded_agent.analysis.capacity.scales import parse_scales, with_scales
from embedded_agent.analysis.capacity.shapes import built, parse_shapes
from embedded_agent.analysis.capacity.sizing import capacity
from embedded_agent.analysis.resilience import losses
from embedded_agent.model.draft import AddNode, LaunchJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.scheduler.planner import Stopped, preview
from tests.support.build import cluster, draft, job, node

ALONE = {"Constraints": [{"Operand": "distinct_hosts", "RTarget": "true"}]}
SYSTEM = {"Type": "system"}


def ask(state, *changes, scale=(), shape=(), **margins):
    asked = parse_scales(scale), parse_shapes(shape)
    return capacity(state, draft(*changes), *asked, Margins(**margins))


def bought(found):
    return {each.shape: each.count for each in found.additions}


def needs(left, right):
    return {"Constraints": [{"LTarget": left, "Operand": "=", "RTarget": right}]}


def two_nodes(*jobs):
    """Each has 8 cores of 1,000 MHz, and 8 GiB."""
    return cluster([node("a"), node("b")], *jobs)


@pytest.mark.parametrize(("survive", "count"), [(0, 1), (1, 2), (2, 3)])
def test_each_loss_to_survive_takes_one_more_node(survive, count):
    found = ask(two_nodes(job("web", 4, MemoryMB=2048)), scale=["web=3x"], survive=survive)
    assert (found.verdict, bought(found)) == ("fits", {"like a": count})
    assert (found.additions[0].binds, found.price) == ("memory", None)
    assert found.losses_tried == found.losses_possible


def test_the_answer_agrees_with_plan_and_resilience():
    state = two_nodes(job("web", 2, CPU=1500, MemoryMB=1000), job("db", 2, Cores=2, MemoryMB=3000))
    grown = job("web", 9, CPU=1500, MemoryMB=1000), job("db", 5, Cores=2, MemoryMB=3000)
    count = ask(state, *grown).count

    def survives(more):
        plan = preview(state, draft(AddNode("a", more), *grown))
        return plan.verdict == "fits" and all(each.safe for each in losses(plan.after))

    assert (survives(count), survives(count - 1)) == (True, False)


def test_a_cluster_with_room_needs_nothing():
    found = ask(two_nodes(job("web", 2)), scale=["web=2x"])
    assert (found.verdict, found.additions) == ("fits", ())
    assert ask(two_nodes(), shape=["m:like=a,price=2"]).price == 0


def test_a_batch_job_is_sized_as_one_launch():
    report = job("report", 4, job={"Type": "batch", "ParameterizedJob": {}}, Cores=8)
    assert ask(two_nodes(), report).count == 3
    assert ask(two_nodes(report), LaunchJob(report.key)).count == 3


@pytest.mark.parametrize(
    ("asked", "binds"),
    [
        ({"Cores": 5}, "cores"),
        ({"CPU": 5000}, "cpu"),
        ({"group": {"EphemeralDisk": {"SizeMB": 60_000}}}, "disk"),
        ({"group": {"Networks": [{"ReservedPorts": [{"Label": "a", "Value": 80}]}]}}, "ports"),
        ({"group": ALONE}, "distinct_hosts"),
    ],
)
def test_it_names_what_binds(asked, binds):
    (addition,) = ask(two_nodes(), job("web", 5, **asked), survive=0).additions
    assert (addition.count, addition.binds) == (3, binds)
    assert addition.failing_futures == addition.futures > 0


def test_system_jobs_take_their_share_of_each_new_node():
    web, agent = job("web", 12, MemoryMB=2048), job("agent", job=SYSTEM, MemoryMB=3000)
    assert ask(two_nodes(), web, survive=0).count == 1
    assert ask(two_nodes(agent), web, survive=0).count == 4
    assert ask(two_nodes(), web, agent, survive=0).count == 4


def test_a_shape_that_cannot_hold_the_system_jobs_is_left_out():
    state = two_nodes(job("agent", job=SYSTEM, MemoryMB=3000))
    shapes = "tiny:cores=64,memory=2GiB,price=1", "fair:cores=8,memory=8GiB,price=9"
    found = ask(state, job("web", 3, CPU=7000), shape=shapes, survive=0)
    assert bought(found) == {"fair": 1}
    assert [each.code for each in found.notices] == ["shape-too-small"]


def test_canaries_need_room_in_the_next_rollout():
    blue_green = {"Update": {"MaxParallel": 1, "Canary": 6}}
    state = two_nodes(job("web", 6, MemoryMB=2048, group=blue_green))
    (addition,) = ask(state, survive=0).additions
    assert (addition.count, addition.with_one_fewer.kind) == (1, "rollout")
    assert ask(state, survive=0, canaries=False).count == 0
    larger = job("web", 6, MemoryMB=4096, group=blue_green)
    assert ask(state, larger, survive=0, canaries=False).count == 3


def test_work_that_waits_for_room_counts_unless_no_node_would_take_it():
    found = ask(two_nodes(job("web", 5, Cores=8), job("typo", group=needs("${meta.x}", "y"))))
    assert (found.verdict, found.count) == ("fits", 4)
    assert [(each.setback.failure.job.id, each.decides) for each in found.beyond_help] == [
        ("typo", False)
    ]


@pytest.mark.parametrize("prices", [(5, 3, 1), (6, 3, 2), (20, 7, 4), (4, 4, 1)])
def test_the_mix_is_the_cheapest_there_is(prices):
    slots = 7, 4, 1
    shapes = [
        f"s{each}:cores={each},memory=64GiB,price={price}"
        for each, price in zip(slots, prices, strict=True)
    ]
    found = ask(cluster([node("a", 1)]), job("web", 20, Cores=1), shape=shapes, survive=0)
    cheapest = min(
        sum(map(int.__mul__, counts, prices))
        for counts in product(range(20), repeat=3)
        if sum(map(int.__mul__, counts, slots)) >= 19
    )
    assert (found.price, found.is_cheapest) == (Decimal(cheapest), True)


def test_a_large_node_is_a_large_loss():
    shapes = "big:cores=16,memory=64GiB,price=3", "small:cores=4,memory=64GiB,price=1"
    state, web = cluster([node("a", 1)]), job("web", 17, Cores=1)
    assert bought(ask(state, web, shape=shapes, survive=0)) == {"big": 1}
    assert bought(ask(state, web, shape=shapes)) == {"small": 5}


def test_each_pool_and_datacenter_gets_its_own_nodes():
    nodes = [node("a"), node("b", datacenter="dc2"), node("c", pool="batch")]
    jobs = (
        job("east", 3, job={"Datacenters": ["dc2"]}, Cores=8),
        job("crunch", 2, job={"NodePool": "batch"}, Cores=8),
    )
    found = ask(cluster(nodes), *jobs, shape=["m:like=a"], survive=0)
    assert [(each.pool, each.datacenter, each.count) for each in found.additions] == [
        ("batch", "dc1", 1),
        ("default", "dc2", 2),
    ]


def test_a_shape_can_open_a_datacenter():
    far = job("far", job={"Datacenters": ["dc9"]})
    assert "be in the datacenter dc9" in ask(two_nodes(), far).beyond_help[0].why
    assert bought(ask(two_nodes(), far, shape=["m:like=a,datacenter=dc9"])) == {"m": 2}


@pytest.mark.parametrize("shape", [[], ["m:like=a"], ["m:cores=8,memory=8GiB"]])
def test_to_survive_a_rack_the_nodes_go_in_the_others(shape):
    racks = {"a": "r1", "b": "r1", "c": "r1", "d": "r2"}
    nodes = [node(name, meta={"rack": rack}) for name, rack in racks.items()]
    found = ask(cluster(nodes, job("web", 3, Cores=8)), shape=shape, by="rack")
    assert [(each.within, each.count) for each in found.additions] == [("r2", 2)]


def test_nodes_with_gpus_are_bought_only_for_work_that_needs_them():
    state = cluster([node("plain"), node("gpu", 32, gpus=2)])
    assert bought(ask(state, job("web", 9, Cores=8), survive=0)) == {"like plain": 4}
    learn = job("learn", 5, Devices=[{"Name": "gpu", "Count": 1}])
    assert bought(ask(state, learn, survive=0)) == {"like gpu": 2}
    assert bought(ask(state, learn, shape=["g:cores=8,memory=8G,gpus=4"], survive=0)) == {"g": 1}


@pytest.mark.parametrize(
    ("stuck", "margins", "why"),
    [
        (job("x", Cores=9), {}, "needs 9 free cores, and an empty new node has at most 8"),
        (job("x", group=needs("${node.class}", "big")), {}, "would meet ${node.class} = big"),
        (job("x", group=needs("${node.unique.name}", "a")), {}, "would meet ${node.unique.name}"),
        (job("x", job=SYSTEM, MemoryMB=7000), {"survive": 0}, "a system job needs its room"),
        (job("x"), {"by": "datacenter"}, "would be lost as well"),
    ],
)
def test_it_says_when_no_number_of_nodes_would_help(stuck, margins, why):
    found = ask(two_nodes(job("old", MemoryMB=2048)), stuck, **margins)
    assert (found.verdict, found.count) == ("does-not-fit", 0)
    assert all(why in each.why for each in found.beyond_help)


def test_the_rest_is_sized_beside_a_group_beyond_help():
    found = ask(two_nodes(), job("huge", Cores=9), job("web", 4, Cores=8))
    assert (found.verdict, found.count) == ("does-not-fit", 3)


def test_what_is_not_modelled_leaves_the_answer_in_doubt():
    modes = {"AccessMode": "multi-node-multi-writer", "AttachmentMode": "file-system"}
    volume = {"Volumes": {"d": {"Type": "csi", "Source": "d", **modes}}}
    state = cluster([node(name, csi_plugins=("p",)) for name in "ab"])
    assert ask(state, job("db", group=volume)).verdict == "may-not-fit"


def test_it_can_be_cancelled():
    with pytest.raises(Stopped):
        capacity(two_nodes(), draft(job("web", 9, Cores=8)), should_stop=lambda: True)


def scaling(most, enabled=True):
    return {"Scaling": {"Min": 1, "Max": most, "Enabled": enabled}}


@pytest.mark.parametrize(
    ("texts", "counts"),
    [
        ([], {"web-a": 9}),
        (["*=max"], {"web-a": 9}),
        (["web-*=1.5x"], {"web-a": 5, "web-b": 3}),
        (["*=2X", "default/db.app=+4"], {"web-a": 6, "web-b": 4, "db": 5}),
        (["db = 0"], {"db": 0}),
        (["*=1x"], {}),
    ],
)
def test_scales(texts, counts):
    state = two_nodes(
        job("web-a", 3, group=scaling(9)),
        job("web-b", 2, group=scaling(9, enabled=False)),
        job("db"),
        job("agent", job=SYSTEM),
    )
    grown, _ = with_scales(state, draft(), parse_scales(texts))
    assert {each.job.id: each.job.total_count for each in grown.jobs} == counts


def test_a_scale_applies_to_a_job_file_and_may_pass_its_maximum():
    found = ask(two_nodes(), job("web", 2, Cores=8, group=scaling(3)), scale=["web=2x"], survive=0)
    assert (found.count, [each.code for each in found.notices]) == (2, ["past-scaling-max"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *[
            (each, "expected PATTERN=AMOUNT")
            for each in ("web", "=2x", "web=", "web=-1", "web=nanx")
        ],
        ("wob=2x", 'did you mean "web"'),
        ("web=max", "has an enabled scaling block"),
        ("web=999999999x", "the limit is 100,000"),
    ],
)
def test_a_bad_scale_gets_a_message(text, message):
    with pytest.raises(NomadtuiError, match=message):
        ask(two_nodes(job("web")), scale=[text])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ("big", "expected NAME:KEY=VALUE"),
        ("cores=4,memory=8G", "expected NAME:KEY=VALUE"),
        ("big:cores=4", "needs both cores and memory"),
        ("big:cores=4,,memory=8G", "expected KEY=VALUE"),
        ("big:cores=4,memroy=8G", 'did you mean "memory"'),
        ("big:cores=4,cores=8", "cores is given twice"),
        ("big:cores=0,memory=8G", "cores=0: expected a whole number from 1"),
        ("big:cores=99999999,memory=8G", "from 1 to 4,096"),
        ("big:cores=4,memory=128", "write the unit"),
        ("big:cores=4,memory=lots", "memory=lots: expected a size"),
        ("big:like=a,mhz=3", "the speed of one core"),
        *[(f"big:like=a,price={each}", "a number above 0") for each in ("0", "-1", "nan", "$3")],
        ("big:like=nobody", 'the shape "big": there is no node "nobody"'),
        ("big:like=a big:like=b", '2 shapes are named "big"'),
        ("big:like=a,price=1 small:like=b", '"small" has no price'),
    ],
)
def test_a_bad_shape_gets_a_message(texts, message):
    with pytest.raises(NomadtuiError, match=message):
        ask(two_nodes(), shape=texts.split())


def test_a_shape_keeps_its_models_reservations():
    (shape,) = parse_shapes(["big: cores=32, memory=128GiB, mhz=2.5GHz, disk=1TiB"])
    made = built(shape, node("a", numa_nodes=2, reserved=(0, 4), reserved_memory_mb=512, gpus=1))
    assert (made.topology.usable.bit_count(), made.topology.total_mhz) == (30, 80_000)
    assert (made.memory_mb, made.reserved_memory_mb, made.disk_mb) == (131_072, 512, 1 << 20)
    assert (len(made.topology.numa_cores), made.devices) == (2, ())
    assert made.attributes["cpu.numcores"] == "32"
