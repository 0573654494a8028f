import itertools
import json

import pytest
from msgspec import structs

from console.clusters.job_changes import failing
from console.clusters.nomad import sending
from console.clusters.nomad.api import Api
from console.clusters.nomad.connection import Connection
from console.clusters.protocol import Unsupported
from console.committing.change_records import from_records, to_records
from console.committing.expectation import PlanChanged
from embedded_agent.jobspec.admission import admit
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.sources import load_source
from embedded_agent.model.draft import (
    CancelDrain,
    Draft,
    DrainNode,
    EvaluateJob,
    LaunchJob,
    LoseNode,
    PromoteJob,
    RepairNode,
    RescheduleAllocation,
    RunJob,
    SetEligibility,
    StopJob,
)
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Drain
from embedded_agent.scheduler.planner import preview
from tests.support.cli import job_file, nomadtui
from tests.support.commits import commit
from tests.support.lab import wait_for
from tests.support.site import BRISK

CANARY = {"Update": {"Canary": 1}}
PARAMETERIZED = {"Type": "batch", "ParameterizedJob": {"MetaRequired": ["who"]}}
PERIODIC = {"Type": "batch", "Periodic": {"Spec": "0 0 1 1 *", "SpecType": "cron"}}
HCL = """# the owner's comment
variable "memory" { default = 100 }
variable "tag" { type = string }
variable "note" { default = "" }
job "NAME" {
  datacenters = ["NAME"]
  group "app" {
    task "main" {
      driver = "raw_exec"
      config { command = "/bin/true" }
      env {
        TAG  = var.tag
        NOTE = var.note
      }
      resources { memory = var.memory }
    }
  }
}
"""


def run(spec):
    return RunJob(admit(spec))


def planned(cluster, *changes):
    draft = Draft(changes)
    return draft, preview(cluster.load(), draft)


def carry_out(site, *changes, cluster=None):
    cluster = cluster or site.cluster()
    draft, plan = planned(cluster, *changes)
    receipt = commit(cluster, draft, plan)
    assert (receipt.not_done, receipt.error) == ((), "")
    return site.follow(cluster, receipt, plan)


def live(site):
    return [each for each in site.get("/allocations") if each["DesiredStatus"] == "run"]


def test_a_job_is_resized_and_lands_where_the_preview_said(site):
    site.add_node(cores=8)
    site.deploy(site.job(2, Cores=1))
    rules = 'node { policy = "read" }\noperator { policy = "read" }\n'
    token = site.token(rules + 'namespace "*" { policy = "write" }')["SecretID"]
    cluster = site.cluster(token=token)
    opened = RunJob(cluster.state.jobs[site.key])
    draft, plan = planned(
        cluster, *apply_settings([opened], ["app/main.cores=2"], cluster.state.rules)
    )
    assert cluster.review(draft, plan).disagreements == ()

    rollout = site.follow(cluster, commit(cluster, draft, plan), plan)
    assert (rollout.status, rollout.summary) == (
        "successful",
        f"{site.name}: deployed, 2 of 2 healthy",
    )
    assert [(each.name, each.cores) for each in rollout.landed] == [
        (action.new.name, action.cores) for action in plan.actions
    ]
    sent = site.get("/submission", version=1)
    assert json.loads(sent["Source"])["Job"]["TaskGroups"][0]["Tasks"][0]["Resources"]["Cores"] == 2


def from_file(site, tmp_path, monkeypatch):
    files = {
        "job.hcl": "\ufeff" + HCL.replace("NAME", site.name),
        "a.hcl": 'tag = "first"\nmemory = 200',
        "b.json": '{"tag": "${kept} é"}',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for name, value in {"tag": "beaten", "note": "used", "unrelated": "secret"}.items():
        monkeypatch.setenv(f"NOMAD_VAR_{name}", value)
    path, *variable_files = (str(tmp_path / name) for name in files)
    source = load_source(path, {}, variable_files)
    return RunJob(read_job(source), source=source)


def test_the_submission_reads_as_the_job_with_its_edits(site, tmp_path, monkeypatch):
    site.add_node()
    cluster = site.cluster()
    settings = ["app/main.memory=640", "app.count=2"]
    (edited,) = apply_settings(
        [from_file(site, tmp_path, monkeypatch)], settings, cluster.state.rules
    )
    commit(cluster, *planned(cluster, edited))

    sent = site.get("/submission", version=0)
    assert sent["Source"].startswith("# the owner's comment")
    assert sent["VariableFlags"] == {"note": "used"}
    request = {"JobHCL": sent["Source"], "Variables": sent["Variables"] + 'note = "used"'}
    assert site.lab.plan(site.lab.api("POST", "/v1/jobs/parse", request))["Diff"]["Type"] == "None"
    assert site.get()["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"] == 640


def test_nomads_parser_stands_in_with_the_same_variables(site, tmp_path, monkeypatch):
    source = structs.replace(
        from_file(site, tmp_path, monkeypatch).source, variables={"memory": "333"}
    )
    job = site.cluster(read_only=True).parse_job(source)
    (task,) = job.stored["TaskGroups"][0]["Tasks"]
    assert (task["Env"], task["Resources"]["MemoryMB"]) == (
        {"TAG": "${kept} é", "NOTE": "used"},
        333,
    )


def test_a_job_goes_to_its_own_namespace_and_never_to_another_region(site):
    cluster = site.cluster(namespace="default")
    commit(cluster, *planned(cluster, run(site.job(job={"Namespace": "other"}))))
    assert set(cluster.load().jobs) == {JobKey("other", site.name)}
    with pytest.raises(NomadtuiError, match='No path to region "far"'):
        planned(cluster, run(site.job(job={"Region": "far"})))


def test_a_tagged_version_can_be_edited(site):
    site.lab.run(site.job())
    site.lab.api("POST", f"/v1/job/{site.name}/versions/golden/tag", {"Version": 0})
    cluster = site.cluster()
    opened = RunJob(cluster.state.jobs[site.key])
    commit(
        cluster, *planned(cluster, *apply_settings([opened], ["app.count=2"], cluster.state.rules))
    )
    assert [bool(each["VersionTag"]) for each in site.get("/versions")["Versions"]] == [False, True]


def test_the_review_has_nomads_warnings_and_no_secret(site):
    def job(secret, **resources):
        spec = site.job(job={"Meta": {"key": secret}}, **resources)
        spec["TaskGroups"][0]["Tasks"][0] |= {
            "Env": {"PASSWORD": secret},
            "Config": {"command": secret, "args": [secret]},
            "Templates": [{"EmbeddedTmpl": secret, "DestPath": "a"}],
            "Artifacts": [
                {"GetterSource": f"https://example.com/{secret}", "GetterHeaders": {"A": secret}}
            ],
        }
        return spec

    site.lab.run(job("planted-old"))
    cluster = site.cluster(read_only=True)
    review = cluster.review(*planned(cluster, run(job("planted-new", MemoryMaxMB=900))))
    assert "planted" not in str(review)
    assert "~       Env[PASSWORD]: (hidden)" in review.diff
    assert any("oversubscription is not enabled" in each for each in review.warnings)


def test_a_disagreement_with_nomad_is_said_plainly(site):
    site.add_node(memory_mb=1000)
    cluster = site.cluster()
    draft, plan = planned(cluster, run(site.job(MemoryMB=600)))
    site.run(site.job(suffix="-rival", MemoryMB=600))
    assert cluster.review(draft, plan).disagreements == (
        f"Nomad finds no room for {site.name}.app (memory runs out on 1 node), "
        "but the preview does.",
    )
    draft, plan = planned(cluster, *draft.changes)
    assert cluster.review(draft, plan).disagreements == ()
    site.add_node()
    assert "Nomad finds room" in cluster.review(draft, plan).disagreements[0]


def test_evictions_are_compared_with_nomads(site):
    site.add_node(memory_mb=1000)
    cluster = site.cluster()
    urgent = run(site.job(job={"Type": "system", "Priority": 90}, MemoryMB=600))
    on_an_empty_node = planned(cluster, urgent)
    site.run(site.job(suffix="-low", job={"Priority": 10}, MemoryMB=600))
    assert cluster.review(*on_an_empty_node).disagreements == (
        f"Nomad would evict 1 allocation for {site.name}, but the preview evicts none.",
    )
    cluster.load()
    evicting = planned(cluster, urgent)
    assert cluster.review(*evicting).disagreements == ()
    site.lab.api("DELETE", f"/v1/job/{site.name}-low")
    site.lab.settle(quiet=0.1)
    assert "but Nomad would evict none" in cluster.review(*evicting).disagreements[0]


def test_nomad_agrees_with_the_first_wave_of_each_kind_of_change(site):
    site.add_node(), site.add_node()
    site.deploy(site.job(4))
    site.run(site.job(2, suffix="-batch", job={"Type": "batch"}))
    site.run(site.job(suffix="-system", job={"Type": "system"}))
    cluster = site.cluster()
    for spec in (
        site.job(4),
        site.job(6, MemoryMB=400, group={"Update": {"MaxParallel": 3}}),
        site.job(2, MemoryMB=400),
        site.job(4, MemoryMB=400, group=CANARY),
        site.job(6, MemoryMB=400, group=CANARY),
        site.job(4, job={"Priority": 60}),
        site.job(4, job={"Stop": True}),
        site.job(4, group={"Name": "renamed"}),
        site.job(3, suffix="-batch", job={"Type": "batch"}, MemoryMB=400),
        site.job(suffix="-system", job={"Type": "system"}, MemoryMB=400),
        site.job(suffix="-periodic", job=PERIODIC),
        site.job(suffix="-nowhere", job={"Type": "system", "Datacenters": ["nowhere"]}),
    ):
        assert cluster.review(*planned(cluster, run(spec))).disagreements == (), spec


@pytest.mark.parametrize("moment", ["before the commit", "between the check and the write"])
def test_a_colleagues_change_is_never_overwritten(site, proxy, moment):
    site.lab.run(site.job(1))
    cluster = site.cluster(proxy)
    draft, plan = planned(cluster, run(site.job(2)))
    if moment == "before the commit":
        site.lab.run(site.job(7))
    else:
        proxy.fault = lambda request: (
            site.lab.run(site.job(7)) and None if request.is_write else None
        )
    with pytest.raises(PlanChanged, match=r"at version 1.*Count"):
        commit(cluster, draft, plan)
    assert cluster.state.jobs[site.key].groups[0].count == site.get()["TaskGroups"][0]["Count"] == 7


def test_neither_a_stop_nor_a_first_run_overrides_a_colleague(site):
    cluster = site.cluster()
    first_run = planned(cluster, run(site.job()))
    site.lab.run(site.job(2))
    with pytest.raises(PlanChanged, match="registered by someone else"):
        commit(cluster, *first_run)
    stop = planned(cluster, StopJob(site.key))
    site.lab.run(site.job(3))
    with pytest.raises(PlanChanged):
        commit(cluster, *stop)
    assert not site.get()["Stop"]


def test_a_plan_that_has_waited_on_an_unwatched_state_is_checked_first(site):
    cluster = site.cluster(pace=structs.replace(BRISK, stale_s=0))
    draft, plan = planned(cluster, run(site.job()))
    node_id = site.add_node()
    with pytest.raises(PlanChanged, match="the verdict was does-not-fit"):
        commit(cluster, draft, plan)
    assert node_id in cluster.state.nodes


def test_changes_go_in_order_and_the_first_failure_stops_the_rest(site, proxy):
    node_id = site.add_node()
    cluster = site.cluster(
        proxy,
        token=site.token('node { policy = "read" }\nnamespace "*" { policy = "write" }')[
            "SecretID"
        ],
    )
    changes = run(site.job(suffix="-a")), DrainNode(node_id), run(site.job(suffix="-b"))
    receipt = commit(cluster, *planned(cluster, *changes))
    assert (receipt.done, receipt.not_done) == (changes[:1], changes[1:])
    assert "lacks node:write" in receipt.error
    assert [each.path for each in proxy.writes] == ["/v1/jobs", f"/v1/node/{node_id}/drain"]


def test_read_only_and_what_ifs_send_nothing(site, proxy):
    node_id = site.add_node()
    for cluster, change, reason in (
        (site.cluster(proxy, read_only=True), run(site.job()), "read-only"),
        (site.cluster(proxy), LoseNode(node_id), "what-if"),
    ):
        with pytest.raises(Unsupported, match=reason):
            commit(cluster, *planned(cluster, change))
    api = Api(Connection(proxy.address, site.lab.token, read_only=True))
    with pytest.raises(Unsupported, match="read-only"):
        api.write("POST", "/v1/jobs", {"Job": site.job()})
    with pytest.raises(Unsupported, match="read-only"):
        api.ask("/v1/jobs", {"Job": site.job()}, object)
    assert not [each for each in proxy.received if each.is_write]


def test_canaries_await_promotion_and_are_promoted(site):
    site.add_node()
    site.deploy(site.job(2, group=CANARY))
    rollout = carry_out(site, run(site.job(2, group=CANARY, MemoryMB=400)))
    assert (rollout.status, len(rollout.landed)) == ("awaiting-promotion", 1)
    assert carry_out(site, PromoteJob(site.key)).status == "successful"
    assert [each["JobVersion"] for each in live(site)] == [1, 1]


@pytest.mark.parametrize(("auto_revert", "version"), [(False, 0), (True, 2)])
def test_a_deployment_is_failed_and_what_follows_is_followed(site, auto_revert, version):
    site.add_node()
    group = {"Update": CANARY["Update"] | {"AutoRevert": auto_revert}}
    site.deploy(site.job(2, group=group))
    carry_out(site, run(site.job(2, group=group, MemoryMB=400)))
    cluster = site.cluster()
    change = failing(cluster.state.deployments[site.key], cluster)
    (stored,) = from_records(to_records([change]), cluster.state.rules)
    assert carry_out(site, stored).status == "successful"
    assert [each["JobVersion"] for each in live(site)] == [version] * 2


def test_a_rollout_that_stalls_is_blocked_with_nomads_reason(site):
    site.add_node(cores=5)
    site.deploy(site.job(2, Cores=2))
    rollout = carry_out(site, run(site.job(2, Cores=3)))
    assert (rollout.status, len(rollout.landed)) == ("blocked", 1)
    assert "no room for app (cores runs out on 1 node)" in rollout.summary


def test_waiting_for_a_stopped_job_to_leave_is_not_blocked(site):
    site.add_node(memory_mb=1000)
    site.run(site.job(suffix="-old", MemoryMB=800))
    cluster = site.cluster()
    draft, plan = planned(
        cluster, StopJob(JobKey("default", f"{site.name}-old")), run(site.job(MemoryMB=800))
    )
    receipt = commit(cluster, draft, plan)
    for rollout in itertools.islice(cluster.follow(receipt, plan), 6):
        assert rollout.status == "running"
    assert site.follow(cluster, receipt, plan).status == "successful"


def test_a_failure_is_not_hidden_by_the_revert_that_follows_it(site):
    site.add_node()
    reverting = {"Update": {"AutoRevert": True}}
    site.deploy(site.job(group=reverting))
    cluster = site.cluster()
    draft, plan = planned(cluster, run(site.job(group=reverting, MemoryMB=400)))
    receipt = commit(cluster, draft, plan)
    newest = wait_for(
        lambda: site.get("/deployments")[1:] and site.get("/deployment"), "deployment"
    )
    site.lab.api("POST", f"/v1/deployment/fail/{newest['ID']}", {})
    rollout = site.follow(cluster, receipt, plan)
    assert (rollout.status, site.get()["Version"]) == ("failed", 2)
    assert "rolling back" in rollout.summary


def test_a_drain_is_followed_to_its_end_and_undone(site):
    first = site.add_node()
    site.deploy(site.job(2))
    second = site.add_node()
    rollout = carry_out(site, DrainNode(first, Drain(600)))
    assert (rollout.status, {each.node_id for each in rollout.landed}) == (
        "successful",
        {second},
    )
    for change, eligible in ((CancelDrain(first), True), (SetEligibility(first, False), False)):
        assert carry_out(site, change).status == "successful"
        assert site.cluster().state.nodes[first].eligible == eligible


def test_a_repair_moves_only_what_has_lost_its_cores(site):
    node_id = site.add_node(cores=4)
    site.deploy(site.job(2, Cores=1))
    node = site.lab.nodes[node_id]
    node["NodeResources"]["Processors"]["Topology"]["Cores"][0]["Disable"] = True
    site.lab._rpc("Node.Register", node, Node=node)
    (moved,) = carry_out(site, RepairNode(node_id)).landed
    assert moved.cores == 0b100


def test_a_batch_allocation_is_rescheduled_and_a_job_is_purged(site):
    site.add_node()
    quickly = {"ReschedulePolicy": {"Attempts": 1, "Interval": 10**12, "Delay": 5 * 10**9}}
    site.run(site.job(job={"Type": "batch"}, group=quickly))
    (old,) = live(site)
    assert carry_out(site, RescheduleAllocation(site.key, old["ID"])).status == "successful"
    wait_for(lambda: [each for each in live(site) if each["ID"] != old["ID"]], "successor")
    assert carry_out(site, StopJob(site.key, purge=True)).summary == f"{site.name}: stopped"
    assert not site.cluster().state.jobs


@pytest.mark.parametrize("kind", [PARAMETERIZED, PERIODIC], ids=["dispatch", "periodic"])
def test_a_launch_is_followed_into_its_child(site, kind):
    site.add_node()
    site.lab.run(site.job(job=kind))
    launch = (
        LaunchJob(site.key, {"who": "me"}, b"\xff")
        if kind is PARAMETERIZED
        else LaunchJob(site.key)
    )
    (landed,) = carry_out(site, launch).landed
    child = site.cluster().state.jobs[landed.job]
    assert child.parent_id == site.name
    assert (child.stored["Meta"] or {}) == launch.meta


def test_a_launch_goes_ahead_on_a_cluster_that_has_moved_on(site):
    site.add_node()
    site.lab.run(site.job(job=PERIODIC))
    cluster = site.cluster()
    draft, plan = planned(cluster, LaunchJob(site.key))
    site.lab.run(site.job(0, suffix="-other"))
    cluster.load()
    assert commit(cluster, draft, plan).done == draft.changes


@pytest.fixture
def one_of_each(site, monkeypatch):
    """A change of every kind that has a request of its own."""
    monkeypatch.setattr(sending, "LOOK_PAUSES_S", (0, 0.05))
    node_id, spare = site.add_node(), site.add_node(pool="spare")
    keys = {name: JobKey("default", f"{site.name}-{name}") for name in "abcd"}
    site.lab.run(site.job(suffix="-a", job=PARAMETERIZED))
    site.lab.run(site.job(suffix="-b", job=PERIODIC))
    site.lab.run(site.job(suffix="-c", job={"Type": "batch"}))
    site.deploy(site.job(2, group=CANARY))
    old = live(site)[0]["ID"]
    site.run(site.job(2, group=CANARY, MemoryMB=400))
    return (
        run(site.job(suffix="-d")),
        LaunchJob(keys["a"], {"who": "me"}),
        LaunchJob(keys["b"]),
        EvaluateJob(keys["c"]),
        StopJob(keys["c"]),
        RescheduleAllocation(site.key, old),
        PromoteJob(site.key),
        DrainNode(spare),
        CancelDrain(spare),
        SetEligibility(node_id, False),
    )


@pytest.mark.parametrize("fault", ["lost", "cut"])
def test_a_write_whose_answer_was_lost_is_found_and_not_made_twice(site, proxy, one_of_each, fault):
    cluster = site.cluster(proxy)
    for change in one_of_each:
        draft, plan = planned(cluster, change)
        proxy.forwarded.clear()
        proxy.fail_once(fault, lambda request: request.is_write)
        receipt = commit(cluster, draft, plan)
        assert (receipt.done, receipt.error) == ((change,), "")
        assert len(proxy.writes) == 1
    state = cluster.load()
    assert sorted(job.parent_id[-1] for job in state.jobs.values() if job.parent_id) == ["a", "b"]
    assert site.get(suffix="-d")["Version"] == 0


def test_a_write_that_may_be_on_its_way_is_repeated_only_under_a_guard(site, proxy, one_of_each):
    cluster = site.cluster(proxy)
    for change in (*one_of_each[:-2], one_of_each[-1]):
        draft, plan = planned(cluster, change)
        proxy.forwarded.clear()
        proxy.fail_once("reset", lambda request: request.is_write)
        receipt = commit(cluster, draft, plan)
        if change in one_of_each[:2]:
            assert (receipt.done, len(proxy.writes)) == ((change,), 1)
        else:
            assert (receipt.unknown, proxy.writes) == ((change,), [])
            assert "not known whether this change was made" in receipt.error


def test_a_throttled_write_is_sent_again_and_a_refused_one_is_not(site, proxy):
    cluster = site.cluster(proxy)
    draft, plan = planned(cluster, run(site.job()))
    proxy.fail_once("500", lambda request: request.is_write)
    assert "have no leader" in commit(cluster, draft, plan).error
    proxy.fail_once("429", lambda request: request.is_write)
    assert commit(cluster, draft, plan).done == draft.changes
    assert len(proxy.writes) == 1


def test_a_registration_that_raced_with_another_is_reported(site, proxy):
    site.lab.run(site.job(1))
    cluster = site.cluster(proxy)
    draft, plan = planned(cluster, run(site.job(2)), run(site.job(suffix="-next")))

    def rival_is_accepted_too(request):
        if request.path.endswith("/versions"):
            site.lab.run(site.job(7))

    proxy.fault = rival_is_accepted_too
    receipt = commit(cluster, draft, plan)
    assert (receipt.done, receipt.not_done) == (draft.changes[:1], draft.changes[1:])
    assert "it replaced this one; compare versions 1 and 2" in receipt.error


def test_a_purge_waits_for_the_evaluations_of_a_job_that_was_just_registered(site, proxy):
    site.add_node()
    for _ in range(3):
        cluster = site.cluster(proxy)
        proxy.forwarded.clear()
        site.lab.run(site.job())
        receipt = commit(cluster, *planned(cluster, StopJob(site.key, purge=True)))
        assert receipt.done == (StopJob(site.key), StopJob(site.key, purge=True))
        assert [each.query["purge"] for each in proxy.writes] == [["false"], ["true"]]
        assert proxy.forwarded[-2].path.endswith("/evaluations")


def test_yes_alone_does_not_commit_what_nomad_disputes(site, proxy, tmp_path):
    site.add_node(memory_mb=1000)
    path = job_file(tmp_path, site.name, resources="memory = 600")

    def rival_takes_the_room(request):
        if request.path.endswith("/plan"):
            site.run(site.job(suffix="-rival", MemoryMB=600))

    proxy.fault = rival_takes_the_room
    result = nomadtui("apply", "-y", path, "--address", proxy.address, "--token", site.lab.token)
    assert (result.code, proxy.writes) == (2, [])
    assert "Nomad's own plan disagrees" in result.err


def test_following_goes_on_reporting_while_the_server_is_silent(site, proxy):
    site.add_node()
    cluster = site.cluster(proxy)
    draft, plan = planned(cluster, run(site.job()))
    receipt = commit(cluster, draft, plan)
    proxy.fault = lambda request: "silence"
    reports = cluster.follow(receipt, plan)
    assert [next(reports).status for _ in range(2)] == ["running", "running"]
    proxy.fault = lambda request: None
    proxy.drop_connections()
    assert site.follow(cluster, receipt, plan).status == "successful"


def test_what_a_token_cannot_see_is_not_taken_to_be_gone(site):
    site.run(site.job(0))
    cluster = site.cluster()
    (_, purge) = cluster.prepare(*planned(cluster, StopJob(site.key, purge=True)))
    blind = site.connect(token=site.token('namespace "other" { policy = "read" }')["SecretID"])
    assert cluster.has_landed(purge.evidence) is False
    with pytest.raises(Unsupported, match="read-job"):
        blind.has_landed(purge.evidence)


def test_a_drain_is_not_mistaken_for_another_change_to_an_ineligible_node(site):
    node_id = site.add_node()
    cluster = site.cluster()
    (drain,) = cluster.prepare(*planned(cluster, DrainNode(node_id)))
    carry_out(site, SetEligibility(node_id, False))
    assert cluster.has_landed(drain.evidence) is False
    cluster.send(drain, planned(cluster, DrainNode(node_id))[1])
    wait_for(lambda: not site.lab.api("GET", f"/v1/node/{node_id}")["Drain"], "end of the drain")
    assert cluster.has_landed(drain.evidence) is True


def test_a_launch_is_committed_although_the_cluster_has_moved_on(site):
    site.add_node()
    site.run(site.job(job=PERIODIC))
    cluster = site.cluster()
    draft, plan = planned(cluster, LaunchJob(site.key))
    site.run(site.job(0, suffix="-other"))
    cluster.load()
    assert commit(cluster, draft, plan).launched
    site.lab.settle(quiet=0.1)
