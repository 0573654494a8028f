import random
import subprocess
import time

import pytest
from msgspec import structs

from console.clusters.nomad import api, backoff, reads
from tests.support.lab import Lab, make_node, wait_for
from tests.support.proxy import FAULTS
from tests.support.site import BRISK, Site, converged

NEVER = 1000


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(api, "ANSWER_TIMEOUT_S", 1.5)
    monkeypatch.setattr(api, "RETRY_PAUSES_S", (0.01, 0.01))
    monkeypatch.setattr(reads, "PROBE_PATIENCE_S", 0.5)
    monkeypatch.setattr(backoff, "PATIENCE_S", 0.3)


def watching(site, proxy, **pace):
    """A cluster that follows the stream, and each freshness that it has announced."""
    cluster, announced = site.cluster(proxy, structs.replace(BRISK, **pace)), []
    checks = len(probes(proxy))
    cluster.watch(lambda: announced.append(cluster.freshness))
    wait_for(lambda: len(probes(proxy)) >= checks + 4, "start")
    return cluster, announced


def probes(proxy):
    return [each for each in proxy.received if "per_page" in each.query]


def full_lists(proxy):
    paths = [f"/v1/{table}" for table in reads.TABLES]
    return [each for each in proxy.received if each.path in paths and "per_page" not in each.query]


def test_changes_arrive_and_no_list_is_read_again(site, proxy):
    cluster, announced = watching(site, proxy, greeting_s=NEVER, lag_s=NEVER)
    proxy.received.clear()
    node_id = site.add_node()
    site.deploy(site.job(2))
    site.deploy(site.job(3))  # in place, which changes only the version
    converged(site, cluster)
    assert {each.job_version for each in cluster.state.allocations_of(site.key)} == {1}
    assert {each.status for each in announced} == {"live"}
    assert not full_lists(proxy)

    proxy.received.clear()
    site.lab.report(site.get("/allocations")[0], "pending")
    converged(site, cluster)
    assert not [each for each in proxy.received if node_id in each.path]
    site.lab.api("POST", f"/v1/node/{node_id}/purge")
    wait_for(lambda: not cluster.state.nodes, "purge")
    assert not full_lists(proxy)


def test_a_job_is_blocked_until_room_appears(site, proxy):
    cluster, _ = watching(site, proxy, greeting_s=NEVER, lag_s=NEVER)
    site.run(site.job(job={"Priority": 70}))
    assert wait_for(lambda: cluster.state.blocked.get(site.key), "blocked job").priority == 70
    converged(site, cluster)
    site.add_node()
    wait_for(lambda: site.key not in cluster.state.blocked, "placement")


@pytest.mark.parametrize("stream", ["allowed", "denied"])
def test_evaluations_that_may_not_be_read_are_left_unknown(site, proxy, stream):
    denied = ["/v1/evaluations", "/v1/event/stream" if stream == "denied" else ""]
    proxy.fault = lambda request: (403, b"Permission denied") if request.path in denied else None
    cluster, announced = watching(site, proxy)
    site.run(site.job())
    wait_for(lambda: site.key in cluster.state.jobs, "job")
    assert cluster.state.blocked is None
    assert {each.status for each in announced} == {"live"}


@pytest.mark.parametrize("stream", ["allowed", "denied"])
def test_an_idle_cluster_costs_no_list_and_no_repaint(site, proxy, stream):
    site.add_node()
    site.deploy(site.job())
    proxy.fault = lambda request: "silence" if request.is_stream and stream == "denied" else None
    cluster, calls = site.cluster(proxy), []
    state = cluster.state
    proxy.received.clear()
    cluster.watch(lambda: calls.append(1))
    wait_for(lambda: len(probes(proxy)) >= 24, "several checks")
    assert (full_lists(proxy), calls) == ([], [])
    assert cluster.state is state


def test_without_a_stream_blocking_queries_bring_the_changes(site, proxy):
    proxy.fault = lambda request: (403, b"Permission denied") if request.is_stream else None
    cluster = site.cluster(proxy, structs.replace(BRISK, check_s=NEVER, stale_s=NEVER))
    cluster.watch(lambda: None)
    wait_for(lambda: any("wait" in each.query for each in proxy.received), "blocking query")
    site.add_node()
    site.deploy(site.job())
    converged(site, cluster)


def test_a_stream_that_falls_silent_is_noticed(site, proxy):
    cluster, _ = watching(site, proxy)
    proxy.mute_streams = True
    site.add_node()
    site.run(site.job())
    converged(site, cluster)


def test_a_namespace_made_since_the_stream_began_is_followed_too(site, proxy):
    cluster, _ = watching(site, proxy, lag_s=0)
    site.lab.api("POST", f"/v1/namespace/{site.name}", {"Name": site.name})
    wait_for(lambda: sum(each.is_stream for each in proxy.forwarded) > 1, "new stream")
    site.lab.run(site.job(job={"Namespace": site.name}))
    converged(site, cluster)


def test_a_dropped_stream_is_opened_again_and_nothing_is_missed(site, proxy):
    cluster, announced = watching(site, proxy)
    proxy.fault = lambda request: "reset"
    proxy.drop_connections()
    for _ in range(120):  # more than the server remembers
        site.add_node(cores=1)
    wait_for(lambda: announced, "news")
    proxy.fault = lambda request: None
    converged(site, cluster)
    assert announced[0].status == "reconnecting"


def test_what_is_collected_as_garbage_goes_although_no_event_says_so(site, proxy):
    site.add_node()
    site.run(site.job(job={"Type": "batch"}))
    cluster, _ = watching(site, proxy)
    (allocation,) = site.get("/allocations")
    site.lab.report(allocation, "complete")
    wait_for(lambda: site.get()["Status"] == "dead", "end of the job")
    site.lab.api("PUT", "/v1/system/gc")
    wait_for(lambda: not cluster.state.jobs and not cluster.state.allocations_of(site.key), "gc")


def test_a_purged_node_goes_although_only_other_events_follow(site, proxy):
    node_id = site.add_node()
    cluster, _ = watching(site, proxy)
    site.lab.api("POST", f"/v1/node/{node_id}/purge")
    site.lab.run(site.job())
    wait_for(lambda: not cluster.state.nodes, "purge")


@pytest.mark.parametrize("fault", [each for each in FAULTS if each != "delay"])
def test_an_outage_is_announced_and_survived(site, proxy, impatient, fault):
    site.add_node()
    cluster, _ = watching(site, proxy, stale_s=1.5)
    proxy.fault, proxy.mute_streams, began = lambda request: fault, True, time.time()
    wait_for(lambda: cluster.freshness.status == "stale", "staleness")
    assert began - 30 < cluster.freshness.since < time.time()
    assert cluster.freshness.detail
    assert len(cluster.state.nodes) == 1

    site.lab.run(site.job())
    proxy.fault, proxy.mute_streams = lambda request: None, False
    converged(site, cluster)
    assert site.key in cluster.state.jobs


def test_it_converges_through_a_mixture_of_faults(site, proxy, impatient):
    nodes, dice = [site.add_node() for _ in range(3)], random.Random(1)
    cluster, _ = watching(site, proxy)
    proxy.fault = lambda request: dice.choice(FAULTS) if dice.random() < 0.25 else None
    for step in range(12):
        site.run(site.job(1 + step % 4, suffix=f"-{step % 3}", MemoryMB=100 + step))
        eligibility = {"Eligibility": "ineligible" if step % 2 else "eligible"}
        site.lab.api("POST", f"/v1/node/{nodes[0]}/eligibility", eligibility)
        if step % 4 == 0:
            proxy.drop_connections()
    proxy.fault = lambda request: None
    converged(site, cluster)


def test_it_survives_a_restart_of_the_server():
    with Lab() as lab:
        site = Site(lab)
        lab.add_node(make_node("n", datacenter=site.name))
        cluster = site.cluster()
        cluster.watch(lambda: None)
        (agent,) = lab._agents
        agent.kill()
        agent.wait()
        wait_for(lambda: "refused the connection" in cluster.freshness.detail, "staleness")
        assert len(cluster.state.nodes) == 1

        lab._agents.append(subprocess.Popen(agent.args, stdout=subprocess.DEVNULL, env={}))
        wait_for(lambda: lab.run(site.job()), "restart")
        wait_for(lambda: cluster.state.allocations_of(site.key), "allocation")
        converged(site, cluster)
        site.close()
