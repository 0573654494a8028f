import pytest

from console.clusters.demo import DemoCluster
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import Draft, RunJob, ScaleGroup, StopJob
from embedded_agent.model.job import JobKey
from embedded_agent.scheduler.planner import preview
from tests.support.cli import nomadtui

DB = JobKey("default", "db")


@pytest.mark.parametrize(
    ("change", "headline"),
    [
        (StopJob(DB), "Takes db.db down: 3 stopped"),
        (StopJob(DB, purge=True), "Takes db.db down: 3 stopped"),
        (ScaleGroup(DB, "db", 0), "Takes db.db down: 3 stopped"),
        (StopJob(JobKey("default", "metrics")), "Takes metrics.agent down: 12 stopped"),
        (ScaleGroup(DB, "db", 1), "1 updated in place, 2 stopped"),
        (StopJob(JobKey("analytics", "reports")), "1 stopped"),
    ],
)
def test_only_a_services_last_instance_is_an_outage(change, headline):
    plan = preview(DemoCluster().load(), Draft((change,)))
    assert (plan.verdict, plan.headline) == ("fits", headline)
    assert len(plan.outages) == headline.count("Takes")


def test_a_renamed_group_is_no_outage():
    state = DemoCluster().load()
    spec = state.jobs[JobKey("default", "auth")].spec
    renamed = spec | {"TaskGroups": [spec["TaskGroups"][0] | {"Name": "web"}]}
    plan = preview(state, Draft((RunJob(admit(renamed, rules=state.rules)),)))
    assert {each.kind for each in plan.actions} == {"stop", "place"}
    assert not plan.outages


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_a_report_opens_and_closes_with_it(form):
    result = nomadtui("plan", "--demo", "--job", "db", "--set", "db.count=0", "--format", form)
    assert result.code == 1
    assert result.out.count("A SERVICE GOES DOWN") == 2
    assert result.out.index("all of its 3 instances stop") < result.out.index("FITS")


def test_json_keeps_the_verdict_and_adds_a_notice():
    plan = nomadtui("plan", "--demo", "--stop", "db", "--format", "json").json
    assert plan["verdict"] == "fits"
    assert [(each["code"], each["job"], each["group"]) for each in plan["notices"]] == [
        ("outage", "db", "db")
    ]
