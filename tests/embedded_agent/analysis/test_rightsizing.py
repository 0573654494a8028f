import pytest
from hypothesis import given
from hypothesis import strategies as st

from embedded_agent.analysis.rightsizing.freed_nodes import spare_around
from embedded_agent.analysis.rightsizing.history import Curve, History, TaskKey
from embedded_agent.analysis.rightsizing.rule import DAY, HOUR, BadSetting, Rule
from embedded_agent.analysis.rightsizing.survey import draft_of, survey
from embedded_agent.model.draft import RunJob
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler.planner import preview
from tests.support.build import cluster, job, node

STEP_S, STEPS = 3 * HOUR, 112
OVERSUBSCRIBED = Rules(oversubscription=True)


def used(mhz=400, megabytes=1000, steps=STEPS, **more):
    memory = megabytes if isinstance(megabytes, list) else [megabytes] * steps
    gap = (None,) * (STEPS - len(memory))
    cpu = tuple(mhz if each else None for each in memory)
    curves = Curve(gap + cpu, STEP_S), Curve(gap + tuple(memory), STEP_S)
    return History(*curves, mhz, **{"samples": 1000} | more)


def surveyed(jobs, histories, state=None, **settings):
    keyed = {TaskKey(j.key, "app", "main"): h for j, h in zip(jobs, histories, strict=True)}
    state = state or cluster([node("n")])
    return survey(state, jobs, keyed, Rule().with_settings(settings), "a test")


def edits(history, rules=None, settings=None, **resources):
    web = job("web", **resources)
    found = surveyed([web], [history], cluster([node("n")], rules=rules), **settings or {})
    draft = draft_of(found.tasks, {web.key: RunJob(web)}, rules or Rules())
    return {edit.field.name: edit.value for run in draft.jobs for edit in run.edits}


def test_cpu_is_the_percentile_and_memory_the_peak_with_a_margin():
    assert edits(used(), CPU=2000, MemoryMB=4096) == {"cpu": 400, "memory": 1150}
    assert edits(used(), CPU=100, MemoryMB=1001) == {"cpu": 400, "memory": 1150}
    assert edits(used(), settings={"memory_margin": "10%"}, CPU=400) == {"memory": 1100}


def test_a_small_change_is_not_worth_a_restart():
    assert edits(used(), CPU=440, MemoryMB=1100) == {}
    assert edits(used(), CPU=370, MemoryMB=1070) == {"memory": 1150}
    assert edits(used(15, 20), CPU=30, MemoryMB=50) == {}
    assert edits(used(), settings={"min_change": 0}, CPU=401, MemoryMB=1150) == {"cpu": 400}


def test_an_idle_task_keeps_a_little_and_is_not_raised_to_that():
    assert edits(used(0, 1), CPU=500, MemoryMB=500) == {"cpu": 20, "memory": 32}
    assert edits(used(0, 1), CPU=5, MemoryMB=10) == {}
    assert edits(used(0, 1), CPU=5, MemoryMB=500, SecretsMB=100) == {"memory": 100}


@pytest.mark.parametrize(
    ("history", "reason"),
    [
        (History(), "no history"),
        (used(steps=4), "less than 24 h of history"),
        (used(megabytes=[1000, *[None] * 50, 1000]), "less than 24 h of history"),
        (used(samples=9), "only 9 samples"),
        (used(fault="it is NaN"), "it is NaN"),
    ],
)
def test_too_little_history_gives_no_suggestion(history, reason):
    (task,) = surveyed([job("web", CPU=2000)], [history]).tasks
    assert (task.cpu.suggested, task.memory.suggested, task.withheld) == (None, None, reason)


def test_batch_work_is_judged_by_the_span_of_its_runs():
    nightly = used(megabytes=[1000, *[None] * 7] * 3)
    assert edits(nightly, job={"Type": "batch"}, CPU=400) == {"memory": 1150}
    assert edits(nightly, CPU=400) == {}


def test_a_killed_task_gets_more_than_it_had_and_only_once():
    killed = used(megabytes=200, killed_at_mb=1000)
    assert edits(killed, CPU=400, MemoryMB=1000) == {"memory": 1250}
    assert edits(killed, settings={"min_change": 50}, CPU=400, MemoryMB=1000) == {"memory": 1250}
    assert edits(killed, CPU=400, MemoryMB=1250) == {}
    assert edits(killed, CPU=400, MemoryMB=8000) == {"memory": 1250}
    assert edits(History(killed_at_mb=0), CPU=400, MemoryMB=1000) == {"memory": 1250}


def test_an_unknown_limit_at_a_kill_is_the_clusters_and_not_the_files():
    state = cluster([node("n")], job("web", MemoryMB=1000))
    (task,) = surveyed([job("web", MemoryMB=1250)], [used(killed_at_mb=0)], state).tasks
    assert task.memory.suggested == 1250


def test_page_cache_may_earn_a_cut_but_no_raise():
    assert edits(used(rss_peak_mb=0), CPU=400, MemoryMB=4096) == {"memory": 1150}
    assert edits(used(rss_peak_mb=0), CPU=400, MemoryMB=1000) == {}
    assert edits(used(rss_peak_mb=980), CPU=400, MemoryMB=1000) == {"memory": 1127}


@pytest.mark.parametrize(("mhz", "cores"), [(10, 1), (1700, 2), (3000, 4), (3990, 5)])
def test_cores_stay_cores_and_full_ones_get_another(mhz, cores):
    assert edits(used(mhz), Cores=4, MemoryMB=1150).get("cores", 4) == cores


def test_cores_are_counted_at_the_speed_of_those_that_it_holds():
    nodes = [node("fast", mhz=4000), node("slow", mhz=1000, datacenter="dc2")]
    pinned = job("web", Cores=4, job={"Datacenters": ["dc1"]})
    (task,) = surveyed([pinned], [used(7000)], cluster(nodes, pinned)).tasks
    assert (task.cores.suggested, task.cpu.requested, task.cpu.suggested) == (2, 16_000, 8000)


def test_memory_max_takes_the_bursts():
    bursty = used(megabytes=[400] * 110 + [2000, 400])
    assert edits(bursty, OVERSUBSCRIBED, CPU=400, MemoryMB=500, MemoryMaxMB=4000) == {}
    assert edits(bursty, OVERSUBSCRIBED, CPU=400, MemoryMB=500, MemoryMaxMB=-1) == {}
    raised = edits(bursty, OVERSUBSCRIBED, CPU=400, MemoryMB=100, MemoryMaxMB=2000)
    assert raised == {"memory": 460, "memory_max": 2300}
    assert edits(bursty, OVERSUBSCRIBED, CPU=400, MemoryMB=6000, MemoryMaxMB=8000) == {
        "memory": 2300
    }
    killed = used(megabytes=400, killed_at_mb=2000)
    assert edits(killed, OVERSUBSCRIBED, CPU=400, MemoryMB=500, MemoryMaxMB=2000) == {
        "memory_max": 2500
    }


def test_without_oversubscription_memory_max_only_keeps_up():
    assert edits(used(), CPU=400, MemoryMB=1000, MemoryMaxMB=4000) == {"memory": 1150}
    both = edits(used(), CPU=400, MemoryMB=1000, MemoryMaxMB=1100)
    assert both == {"memory": 1150, "memory_max": 1150}


@given(
    st.lists(st.floats(1, 9000), min_size=1, max_size=20),
    st.integers(10, 5000),
    st.sampled_from([-1, 0, 1, 1.05, 3]),
    st.none() | st.integers(0, 6000),
    st.booleans(),
)
def test_a_suggestion_is_valid_safe_and_settles(peaks, memory, most, killed_at, oversubscribed):
    history, rules = (
        used(400, peaks, killed_at_mb=killed_at),
        Rules(oversubscription=oversubscribed),
    )
    asked = {"memory": memory, "memory_max": int(memory * most) if most > 0 else most}
    asked |= edits(history, rules, CPU=400, MemoryMB=memory, MemoryMaxMB=asked["memory_max"])
    limit = max(asked["memory"], asked["memory_max"] if oversubscribed else 0)
    assert limit > (killed_at or 0)
    if peaks[7:] and not (oversubscribed and most == -1):
        assert limit >= max(peaks)
    if killed_at != 0:
        again = {"MemoryMB": asked["memory"], "MemoryMaxMB": asked["memory_max"]}
        assert edits(history, rules, CPU=400, **again) == {}


def test_steady_growth_is_named_and_can_be_allowed_for():
    growing = used(megabytes=[1000 - 5 * steps_ago for steps_ago in reversed(range(STEPS))])
    (notice,) = surveyed([job("web", MemoryMB=4096)], [growing]).notices
    assert notice.code == "usage-growing"
    assert "4% a day, which leaves it about 4 days" in notice.text
    assert edits(growing, settings={"look_ahead": "10d"}, CPU=400) == {"memory": 1610}


@pytest.mark.parametrize(
    "daily", [[500] * 7 + [1000] * 7, [900, 950, 1000, 980, 990, 500, 500] * 2]
)
def test_a_jump_or_a_weekly_cycle_is_not_growth(daily):
    assert Curve(tuple(daily), DAY).growth_a_day() == 0


def test_tasks_are_ranked_by_the_waste_of_all_instances_and_by_risk():
    jobs = [
        job(name, count, CPU=1000, MemoryMB=2000)
        for name, count in {"a": 1, "b": 9, "c": 1, "d": 1}.items()
    ]
    histories = [used(100, 100), used(), used(990, 1990), used(900, 1500, killed_at_mb=2000)]
    found = surveyed(jobs, histories)
    assert [each.key.job.id for each in found.tasks] == ["b", "a", "d", "c"]
    assert [each.key.job.id for each in found.by_risk()] == ["d", "c", "b", "a"]


def test_what_shrinks_makes_room_for_what_grows_and_frees_nodes():
    jobs = [job("a", CPU=100, MemoryMB=1000), job("z", 3, CPU=100, MemoryMB=7000)]
    state = cluster([node(name) for name in "xyz"], *jobs)
    found = surveyed(jobs, [used(100, 1500), used(100, 800)], state)
    draft = draft_of(found.tasks, {each.key: RunJob(each) for each in jobs}, state.rules)
    assert [run.job.id for run in draft.jobs] == ["z", "a"]
    assert found.booked("memory") == (22_000, 1725 + 3 * 920)
    assert spare_around(preview(state, draft)).freed == 2


@pytest.mark.parametrize(
    "settings",
    [
        {"window": "14"},
        {"window": "1y"},
        {"window": "91d"},
        {"window": "-1d"},
        {"cpu_percentile": 0.95},
        {"cpu_percentile": "nan"},
        {"memory_margin": "inf"},
        {"oom_margin": 0},
        {"min_history": "15d"},
        {"windows": "1d"},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(BadSetting) as caught:
        Rule().with_settings(settings)
    assert caught.value.name in settings


def test_periods_add_up_and_a_short_window_needs_less_history():
    assert Rule().with_settings({"window": "1w1.5d"}).window == 8.5 * DAY
    assert Rule().with_settings({"window": "6h"}).least_history_s == 3 * HOUR
