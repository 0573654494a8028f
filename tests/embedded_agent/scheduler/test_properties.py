"""What holds of every plan, on generated clusters and drafts."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from embedded_agent.model import draft as changes
from embedded_agent.model.rules import EMBEDDED_RULES, Rules
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.planner import plan
from tests.differential.case import ONE_PER_NODE, constraint, static_port
from tests.support.build import draft, job, node

KINDS = {"a": "service", "b": "service", "c": "batch", "d": "system"}
RULES = [
    Rules(),
    Rules(version=(1, 7, 7)),
    Rules(preempting=EMBEDDED_RULES.preempting),
    EMBEDDED_RULES,
]
GROUPS = [
    {},
    {},
    ONE_PER_NODE,
    static_port(80),
    {"Networks": [{"DynamicPorts": [{"Label": "a"}, {"Label": "b"}]}]},
    {"Constraints": [constraint("${meta.rack}", "=", "0")]},
    {"Constraints": [constraint("${meta.rack}", "distinct_property", "2")]},
]
UPDATES = [
    {},
    {"MaxParallel": 2},
    {"MaxParallel": 0},
    {"Canary": 1},
    {"Canary": 1, "AutoPromote": True},
]


@st.composite
def nodes(draw):
    found = []
    for number in range(draw(st.integers(1, 4))):
        cores = draw(st.sampled_from([4, 6, 8]))
        shape = {
            "mhz": draw(st.sampled_from([1000, ([1000, 2000] * 4)[:cores]])),
            "reserved": draw(st.sampled_from([(), (0,), (1, 3)])),
            "memory_mb": draw(st.sampled_from([2048, 4096, 16384])),
            "gpus": draw(st.sampled_from([0, 2])),
        }
        meta = {"rack": str(number % 2)}
        found.append(
            node(f"n{number}", cores, numa_nodes=2, meta=meta, dynamic_ports=(1, 5), **shape)
        )
    return found


@st.composite
def jobs(draw):
    name = draw(st.sampled_from(list(KINDS)))
    group = dict(draw(st.sampled_from(GROUPS)))
    if KINDS[name] == "service":
        group["Update"] = draw(st.sampled_from(UPDATES))
    size = draw(st.sampled_from([{"CPU": 100}, {"CPU": 2500}, {"Cores": 1}, {"Cores": 3}]))
    return job(
        name,
        1 if KINDS[name] == "system" else draw(st.integers(0, 5)),
        job={"Type": KINDS[name], "Priority": draw(st.sampled_from([20, 50, 80]))},
        group=group,
        MemoryMB=draw(st.sampled_from([128, 700, 1500])),
        Devices=draw(st.sampled_from([[], [], [], [{"Name": "gpu"}]])),
        **size,
    )


@st.composite
def situations(draw):
    state = ClusterState(draw(st.sampled_from(RULES))).derive(nodes=draw(nodes()))
    for each in draw(st.lists(jobs(), max_size=4)):
        state = plan(state, draft(each)).after
    on_node = st.sampled_from([changes.DrainNode, changes.LoseNode, changes.AddNode])
    choices = [
        jobs().map(changes.RunJob),
        jobs().map(changes.RunJob),
        st.builds(lambda kind, name: kind(name), on_node, st.sampled_from(list(state.nodes))),
        *[st.sampled_from(list(state.jobs)).map(changes.StopJob) for _ in list(state.jobs)[:1]],
    ]
    staged = draft()
    for change in draw(st.lists(st.one_of(choices), min_size=1, max_size=2)):
        staged = staged.stage(change)
    return state, staged


@settings(max_examples=150)
@given(situations(), st.integers(0, 9))
def test_nothing_is_given_twice_and_no_node_is_overfilled(situation, seed):
    after = plan(*situation, seed).after
    for each in after.nodes.values():
        usage = after.usage(each.id)
        assert min(usage.free_mhz, usage.free_memory_mb, usage.free_disk_mb) >= 0
        cores = 0
        for holder in usage.allocations:
            assert not holder.cores & (cores | ~each.topology.usable)
            cores |= holder.cores
        held = [port[:2] for holder in usage.allocations for port in holder.ports]
        held += [device for holder in usage.allocations for device in holder.devices]
        assert len(held) == len(set(held))


@settings(max_examples=150)
@given(situations())
def test_the_actions_lead_to_the_outcome(situation):
    found = plan(*situation)
    running = {each.id: each for each in found.state.allocations()}
    for action in found.actions:
        if action.old:
            del running[action.old.id]
        if action.new:
            running[action.new.id] = action.new
    assert running.keys() == {each.id for each in found.after.allocations()}
    counts = Counter((each.job, each.group) for each in running.values())
    assert all(counts[each.job, each.group] == each.running for each in found.outcome)
    if not found.failures:
        counted = [each for each in found.outcome if KINDS[each.job.id] != "system"]
        assert all(each.running >= min(each.wanted, each.before) for each in counted)


@settings(max_examples=150)
@given(situations())
def test_what_is_proved_holds_for_every_seed(situation):
    def spots(found):
        return [(a.allocation.name, a.new and (a.node.id, a.cores)) for a in found.actions]

    first = plan(*situation)
    certain = {spot for spot, a in zip(spots(first), first.actions, strict=True) if a.certain}
    for seed in range(1, 9):
        other = plan(*situation, seed)
        assert certain <= set(spots(other))
        if not first.checking:
            assert bool(other.failures) == bool(first.failures)


@given(situations())
def test_a_seed_gives_one_plan_and_leaves_the_state_alone(situation):
    before = list(situation[0].allocations())
    assert plan(*situation, 5).actions == plan(*situation, 5).actions
    assert list(situation[0].allocations()) == before
