import json
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from console.clusters.nomad import node_cache
from console.clusters.nomad.nodes import NO_LAYOUT, NodeRecord
from console.clusters.nomad.survey import ASSUMED, PARTIAL
from console.clusters.nomad.transport import CONNECTIONS
from console.clusters.protocol import Unsupported
from console.clusters.snapshot import SnapshotCluster, write_snapshot
from embedded_agent.model import cpuset
from embedded_agent.model.node import Drain
from tests.support.lab import Lab, make_node, wait_for

SAMPLE = Path(__file__).parents[3] / "samples" / "node-cache-v1.json"
NODES = 'node { policy = "read" }\n'


def details_fetched(proxy):
    return [
        each.path
        for each in proxy.received
        if each.path.startswith("/v1/node/") and each.path != "/v1/node/pools"
    ]


def test_loading_reports_progress_and_stays_under_the_connection_limit(site, proxy):
    for _ in range(60):
        site.add_node(cores=2)
    reports = []
    state = site.connect(proxy).load(lambda *report: reports.append(report))
    assert len(state.nodes) == 60
    assert ("reading nodes", 50, 60) in reports
    assert 1 < proxy.most_connections <= CONNECTIONS


def test_like_nodes_share_a_topology(site):
    first, second = site.add_node(), site.add_node()
    for _ in ("from the server", "from the cache"):
        nodes = site.cluster().state.nodes
        assert nodes[first].topology is nodes[second].topology


def test_a_second_start_fetches_only_the_nodes_that_changed(site, proxy, home):
    kept, changed = site.add_node(gpus=1, reserved_cores=(1,)), site.add_node()
    first = site.cluster(proxy).state
    site.lab.api("POST", f"/v1/node/{changed}/eligibility", {"Eligibility": "ineligible"})
    proxy.received.clear()
    second = site.cluster(proxy).state

    assert details_fetched(proxy) == [f"/v1/node/{changed}"]
    assert second.nodes[kept] == first.nodes[kept]
    assert not second.nodes[changed].eligible
    (file,) = (home / "cache").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b'"format_version":1', b'"format_version":2'),
        lambda data: data.replace(b'"nodes":[[0', b'"nodes":[[7'),
        lambda data: b"\xff" + data,
    ],
)
def test_a_cache_that_cannot_be_trusted_is_fetched_again(site, proxy, home, damage):
    node_id = site.add_node()
    expected = site.cluster(proxy).state.nodes
    (file,) = (home / "cache").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    proxy.received.clear()
    assert site.cluster(proxy).state.nodes == expected
    assert details_fetched(proxy) == [f"/v1/node/{node_id}"]


def test_a_home_that_cannot_be_written_costs_only_the_cache(site, home):
    site.add_node()
    shutil.rmtree(home, ignore_errors=True)
    home.write_text("a file, where a folder should be")
    assert len(site.cluster().state.nodes) == 1


def test_the_first_cache_format_opens():
    (node,) = node_cache.read_nodes(SAMPLE).values()
    assert (node.name, cpuset.show(node.topology.usable)) == ("node-1", "1-3")
    assert node.devices[0].model == "A100"


def test_nodes_that_were_cached_with_other_fields_are_fetched_again(site, proxy, home):
    node_id = site.add_node()
    site.cluster(proxy)
    (file,) = (home / "cache").iterdir()
    file.write_bytes(file.read_bytes().replace(b',"csi_info"', b""))
    proxy.received.clear()
    site.cluster(proxy)
    assert details_fetched(proxy) == [f"/v1/node/{node_id}"]


def test_the_schedulers_settings_and_pools_are_read(site):
    site.lab.api("PUT", "/v1/node/pool/fast", {"Name": "fast"})
    cluster = site.cluster()
    cluster.watch(lambda: None)
    before = site.lab.api("GET", "/v1/operator/scheduler/configuration")["SchedulerConfig"]
    site.lab.preemption(algorithm="spread")
    try:
        wait_for(lambda: cluster.state.rules.algorithm == "spread", "new settings")
        assert cluster.state.rules.preempting == ("service", "batch", "system", "sysbatch")
        assert set(cluster.state.rules.pools) >= {"all", "default", "fast"}
    finally:
        site.lab.api("PUT", "/v1/operator/scheduler/configuration", before)


def test_a_version_that_the_jobs_history_has_dropped_is_still_known(site):
    site.add_node()
    canary = {"Update": {"Canary": 1}}
    site.deploy(site.job(group=canary, MemoryMB=100))
    for memory in range(101, 110):
        site.lab.run(site.job(group=canary, MemoryMB=memory))
    state = site.cluster().state
    (oldest,) = (each for each in state.allocations_of(site.key) if each.job_version == 0)
    assert state.job_of(oldest).groups[0].tasks[0].resources.memory_mb == 100


def test_the_last_promoted_version_is_known_though_nothing_runs_it(site, tmp_path):
    site.add_node(memory_mb=1000)
    site.deploy(site.job(MemoryMB=100))
    site.run(site.job(MemoryMB=2000))
    for memory in (200, 300):
        site.run(site.job(group={"Update": {"Canary": 1}}, MemoryMB=memory))
    site.run(site.job(suffix="-big", MemoryMB=2000))
    cluster, path = site.cluster(), str(tmp_path / "cluster.snap")
    write_snapshot(path, cluster)
    for state in (cluster.state, SnapshotCluster(path).load()):
        assert state.deployments[site.key].promoted_version("app") == 1
        assert state.job_at(site.key, 1).groups[0].tasks[0].resources.memory_mb == 2000
        assert ("default", f"{site.name}-big") in state.blocked


def test_a_drain_is_read_with_its_deadline(site):
    node_id = site.add_node()
    site.run(site.job(job={"Type": "batch"}))
    spec = {"Deadline": 600 * 10**9, "IgnoreSystemJobs": True}
    site.lab.api("POST", f"/v1/node/{node_id}/drain", {"DrainSpec": spec})
    assert site.cluster().state.nodes[node_id].drain == Drain(600, ignore_system=True)


def test_odd_job_ids_break_nothing_and_their_allocations_are_counted(site):
    odd, beyond_the_api = ["a/b", "50%?#&", "日本語"], ["a/allocations", "a/plan", "..", "a//b"]
    with Lab() as lab:  # of its own, since nothing could remove those jobs again
        cluster = site.cluster(lab)
        cluster.watch(lambda: None)
        node_id = lab.add_node(make_node("n", datacenter=site.name))
        for name in (*odd, *beyond_the_api):
            lab.run(site.job(job={"ID": name, "Name": "odd"}))
        wait_for(lambda: len(list(cluster.state.allocations_on(node_id))) == 7, "allocations", 20)
        for state in (cluster.state, site.cluster(lab).state):
            assert {key.id for key in state.jobs} == set(odd)
            assert len(state.usage(node_id).allocations) == 7


@pytest.mark.parametrize(
    ("policies", "caveats"),
    [
        (['namespace "*" { policy = "read" }\noperator { policy = "read" }'], ()),
        (['{"namespace": {"*": {"capabilities": ["list-jobs", "read-job"]}}}'], (ASSUMED,)),
        (['namespace "*" { policy = "write" }', 'namespace "a*" { policy = "read" }'], (ASSUMED,)),
        (
            ['namespace "*" { policy = "read" }', 'namespace "other" { policy = "deny" }'],
            (PARTIAL, ASSUMED),
        ),
        (
            ['namespace "*" { policy = "read" }\nnamespace "o*" { capabilities = ["list-jobs"] }'],
            (PARTIAL, ASSUMED),
        ),
    ],
)
def test_policies_decide_whether_the_view_is_whole(site, policies, caveats):
    site.lab.run(site.job(job={"Namespace": "other"}))
    state = site.cluster(token=site.token(NODES, *policies)["SecretID"]).state
    assert state.caveats == caveats
    assert state.partial == (PARTIAL in caveats) == (not state.jobs)


def test_a_role_counts_as_its_policies(site):
    (policy,) = site.token(NODES + 'namespace "*" { policy = "read" }')["Policies"]
    role = site.lab.api("POST", "/v1/acl/role", {"Name": site.name, "Policies": [{"Name": policy}]})
    token = site.token(Roles=[{"ID": role["ID"]}])
    assert not site.cluster(token=token["SecretID"]).state.partial


def test_an_enterprise_cluster_in_mid_upgrade_is_recognised(site, proxy):
    builds = [("global", "2.2.1+ent"), ("global", "2.1.4+ent"), ("far", "1.3.0")]
    members = [{"Status": "alive", "Tags": {"region": r, "build": build}} for r, build in builds]
    answers = {
        "/v1/agent/members": {"ServerRegion": "global", "Members": members},
        "/v1/namespaces": [{"Name": "default", "Quota": ""}, {"Name": "other", "Quota": "small"}],
        "/v1/node/pools": [
            {"Name": "gpu", "SchedulerConfiguration": {"SchedulerAlgorithm": "spread"}}
        ],
    }
    proxy.fault = lambda r: (
        (200, json.dumps(answers[r.path]).encode()) if r.path in answers else None
    )
    state = site.cluster(proxy).state
    assert (state.rules.version, state.rules.edition) == ((2, 1, 4), "enterprise")
    assert (state.rules.without_quota, state.rules.algorithm_in("gpu")) == (("default",), "spread")
    mixed, newer = state.caveats
    assert "2.1.4 to 2.2.1" in mixed
    assert "newer than 2.0" in newer


def test_the_node_limit_of_nomad_2_is_read(site, proxy):
    body = json.dumps({"SchedulerConfig": {"NodeLimitForFeasibilityChecks": 7}}).encode()
    assert site.cluster(proxy).state.rules.node_limit == 100
    proxy.fault = lambda r: (200, body) if r.path.endswith("/scheduler/configuration") else None
    assert site.cluster(proxy).state.rules.node_limit == 7


def test_a_real_client_has_its_own_figures_and_reports_the_load_of_its_cores(site):
    with Lab() as lab:
        sent = lab.add_client("real", client_config="reserved { cpu = 100 }")
        cluster = site.cluster(lab, token="")
        node = cluster.state.nodes[sent["ID"]]
        assert len(node.topology.cores) == int(node.attributes["cpu.numcores"])
        assert node.topology.total_mhz == int(node.attributes["cpu.totalcompute"])
        assert node.topology.withheld_mhz == 100

        def load():
            with suppress(Unsupported):  # until the client has connected and measured
                return cluster.core_load(node.id)

        shares = wait_for(load, "load")
        assert shares.keys() == node.topology.by_id.keys()
        assert all(0 <= share <= 1 for share in shares.values())


def topology_of(**sent):
    node = {"ID": "n", "Name": "n", "Status": "ready", "ModifyIndex": 1}
    node["NodeResources"] = {"Processors": {"Topology": sent}}
    return msgspec.json.decode(json.dumps(node), type=NodeRecord).model().topology


def test_the_blank_record_of_an_offline_cpu_is_dropped():
    cores = [{"ID": 0, "MaxSpeed": 3000}, {"ID": 1, "GuessSpeed": 2000}, {"ID": 0}]
    topology = topology_of(Cores=cores, Distances=None)
    assert [(core.id, core.mhz) for core in topology.cores] == [(0, 3000), (1, 2000)]
    assert [core.grade for core in topology.cores] == ["performance", "efficiency"]
    assert topology.pseudo == NO_LAYOUT


def test_distances_are_by_position_and_numa_ids_may_have_gaps():
    cores = [{"ID": 0, "NodeID": 0}, {"ID": 1, "NodeID": 8, "Disable": True}]
    topology = topology_of(Cores=cores, Nodes=[0, 8], Distances=[[10, 40], [40, 10]])
    assert topology.distances == {0: {0: 10, 8: 40}, 8: {0: 40, 8: 10}}
    assert topology.by_id[1].state == "not-reservable"
