"""A preview refuses the jobs that the server refuses, and no others: live, and from a snapshot."""

import gzip
import json

import pytest
from msgspec.structs import replace

from console.clusters.nomad.survey import BROKER_PAUSED, REGISTRATION_REJECTED
from console.committing.review import review
from console.committing.service import Commit
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.scheduler.planner import preview
from tests.support.cli import nomadtui
from tests.support.lab import Lab, make_job, make_node
from tests.support.proxy import Proxy
from tests.support.site import Site

SECRET = "s3cr3t-of-the-agent"
CONFIG = f"""
server {{
  job_max_priority     = 200
  job_default_priority = 60
  job_max_count        = 20
  job_max_source_size  = "2KiB"
}}
http_api_response_headers {{ X-Key = "{SECRET}" }}
"""
NODES = 'node { policy = "read" }\noperator { policy = "read" }\n'
CAPABILITIES = {
    "locked": {"DisabledTaskDrivers": ["raw_exec"]},
    "containers": {"EnabledTaskDrivers": ["docker"]},
    "bridged": {"EnabledNetworkModes": ["bridge"]},
}


def job(count=1, *, task=None, group=None, **settings):
    spec = make_job("web", count, job=settings, group=group)
    spec["TaskGroups"][0]["Tasks"][0] |= task or {}
    return spec


REFUSED = {
    'nonexistent namespace "lockd"; did you mean "locked"': job(Namespace="lockd"),
    '"raw_exec" is not allowed in namespace "locked"': job(Namespace="locked"),
    '"raw_exec" is not allowed in namespace "containers"': job(Namespace="containers"),
    '"host" is not allowed in namespace': job(Namespace="bridged", group={"Networks": [{}]}),
    'No path to region "north"': job(Region="north"),
    'Vault "default" not enabled but used in the job': job(task={"Vault": {"Role": "web"}}),
    "job priority must be between [1, 200]": job(Priority=201),
    "job_max_count": job(21),
    "multiregion requires": job(Multiregion={"Regions": [{"Name": "global"}]}),
    "schedule requires": job(task={"Schedule": {"Cron": {"Start": "0 9 * * * *", "End": "0 17"}}}),
    "Consul cluster requires": job(group={"Consul": {"Cluster": "other"}}),
}
ADMITTED = [job(Priority=150), job(20), job(Namespace="bridged"), job(Region="global")]


@pytest.fixture(scope="module")
def lab():
    with Lab(acl=True, config=CONFIG) as lab:
        lab.add_node(make_node("n1"))
        for name, capabilities in CAPABILITIES.items():
            lab.api("POST", f"/v1/namespace/{name}", {"Name": name, "Capabilities": capabilities})
        yield lab


def flags(lab, rules=""):
    token = Site(lab).token(NODES + rules)["SecretID"] if rules else lab.token
    return ["--address", lab.address, "--token", token]


def plan(spec, *cluster, command=("plan",)):
    return nomadtui(*command, "-", *cluster, "--format", "json", stdin=json.dumps({"Job": spec}))


def test_the_server_agrees_with_the_cases(lab):
    def admits(spec):
        return lab.http.post("/v1/job/web/plan", json={"Job": spec}).is_success

    assert [reason for reason, spec in REFUSED.items() if admits(spec)] == []
    assert all(map(admits, ADMITTED))


@pytest.mark.parametrize("rules", ["", 'namespace "*" { policy = "read" }'], ids=["root", "reader"])
def test_plan_gives_the_servers_reason_live_and_from_a_snapshot(lab, rules, tmp_path):
    live, path = flags(lab, rules), tmp_path / "cluster.snapshot"
    assert nomadtui("snapshot", path, *live).code == 0
    assert SECRET in json.dumps(lab.api("GET", "/v1/agent/self"))
    assert SECRET.encode() not in gzip.decompress(path.read_bytes())
    for cluster in (live, ["--snapshot", path]):
        for reason, spec in REFUSED.items():
            assert reason in plan(spec, *cluster).error
        for spec in ADMITTED:
            assert plan(spec, *cluster).json["verdict"] == "fits"


def test_apply_refuses_before_it_writes(lab):
    refused = plan(job(Namespace="locked"), *flags(lab), command=("apply", "--yes"))
    assert "not allowed in namespace" in refused.error


def test_what_a_token_cannot_read_causes_no_refusal(lab):
    narrow = flags(lab, 'namespace "locked" { capabilities = ["list-jobs", "read-job"] }')
    assert plan(job(Namespace="bridged", Priority=150), *narrow).json["verdict"] == "may-not-fit"
    assert "not allowed in namespace" in plan(job(Namespace="locked"), *narrow).error


def test_a_gateway_that_bars_the_agents_configuration_hides_no_limit(lab):
    with Proxy(lab.address) as proxy:
        proxy.fault = lambda r: (403, b"<html>no</html>") if r.path == "/v1/agent/self" else None
        gateway = ["--address", proxy.address, "--token", lab.token]
        assert "between [1, 200]" in plan(job(Priority=201), *gateway).error


@pytest.mark.parametrize(("given", "stored"), [(0, 60), (None, 50)])
def test_only_a_priority_of_zero_gets_the_servers_default(lab, given, stored):
    site = Site(lab)
    spec, cluster = site.job(0) | {"Priority": given}, site.cluster()
    cluster.close()
    lab.run(spec)
    assert admit(spec, rules=cluster.state.rules).priority == site.get()["Priority"] == stored


def test_a_scripts_typed_edit_is_committed_as_it_was_previewed(lab):
    site = Site(lab)
    site.add_node()
    site.deploy(site.job(1))
    cluster = site.cluster()
    held = cluster.state.jobs[site.key]
    derived = replace(held, priority=150, groups=(replace(held.groups[0], count=3),))
    draft = Draft((RunJob(derived),))
    plan = preview(cluster.state, draft)
    assert [each.wanted for each in plan.outcome] == [3]
    Commit(cluster, review(cluster, draft, plan), force=True).run()
    assert (site.get()["Priority"], site.get()["TaskGroups"][0]["Count"]) == (150, 3)
    cluster.close()


def test_a_source_that_the_server_would_discard_is_warned_of(lab):
    def warnings(padding):
        draft = Draft((RunJob(admit(job(Meta={"padding": "x" * padding}))),))
        return " ".join(cluster.review(draft, preview(cluster.state, draft)).warnings)

    cluster = Site(lab).cluster()
    assert "job_max_source_size is 2,048" in warnings(2048)
    assert "job_max_source_size" not in warnings(1)
    cluster.close()
    (notice,) = plan(job(Meta={"padding": "x" * 2048}), *flags(lab)).json["notices"]
    assert notice["code"] == "source-too-large"


def test_a_cluster_that_takes_no_work_says_so_and_the_token_is_not_blamed(lab):
    path, writer = "/v1/operator/scheduler/configuration", 'namespace "*" { policy = "write" }'
    before = lab.api("GET", path)["SchedulerConfig"]
    lab.api("POST", path, before | {"PauseEvalBroker": True, "RejectJobRegistration": True})
    try:
        assert plan(job(), *flags(lab)).json["warnings"] == [BROKER_PAUSED]
        assert REGISTRATION_REJECTED in plan(job(), *flags(lab, writer)).json["warnings"]
        refused = plan(job(), *flags(lab, writer), command=("apply", "--yes"))
    finally:
        lab.api("POST", path, before)
    assert refused.code == 255
    assert "an operator lifts that with" in refused.out + refused.err
    assert "token lacks" not in refused.out + refused.err
