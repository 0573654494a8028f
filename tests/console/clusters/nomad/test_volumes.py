from console.clusters.snapshot import SnapshotCluster, write_snapshot
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.node import CsiNodeInfo
from embedded_agent.model.volumes import CsiVolume
from embedded_agent.scheduler.planner import preview
from tests.support.build import draft
from tests.support.lab import wait_for
from tests.support.volumes import add_plugin, csi, mode, register_csi


def with_plugin(site, **plugin):
    return site.add_node(lambda node: add_plugin(node, site.name, "a", **plugin))


def find(cluster, name, namespace="default"):
    return cluster.state.volumes.find_csi(namespace, name)


def test_volumes_are_read_in_a_few_requests_however_many_there_are(site, proxy):
    node_id = with_plugin(site, most=3, region="here")
    for number in range(20):
        register_csi(site.lab, f"{site.name}-{number}", site.name, ["a"])
    reader = [mode("multi-node-reader-only")]
    register_csi(site.lab, site.name, site.name, modes=reader, namespace="other")
    cluster = site.cluster(proxy)

    assert len([each for each in proxy.received if each.path.startswith("/v1/volume")]) == 3
    assert find(cluster, f"{site.name}-7") == CsiVolume(site.name, ({"zone": "a"},))
    assert find(cluster, site.name, "other") == CsiVolume(site.name, writable=False)
    info = CsiNodeInfo(3, {"zone": "a", "region": "here"})
    assert cluster.state.nodes[node_id].csi_info == {site.name: info}


def test_a_new_volume_and_its_plugins_health_are_followed(site):
    node_id = with_plugin(site)
    cluster = site.cluster()
    cluster.watch(lambda: None)
    register_csi(site.lab, site.name, site.name)
    assert wait_for(lambda: find(cluster, site.name), "the volume").schedulable
    site.lab.api("POST", f"/v1/node/{node_id}/purge")
    wait_for(lambda: not find(cluster, site.name).schedulable, "the plugin's end")


def test_a_token_that_cannot_list_volumes_leaves_the_fit_in_doubt(site, proxy):
    with_plugin(site)
    register_csi(site.lab, site.name, site.name)
    proxy.fault = lambda r: (403, b"Permission denied") if r.path == "/v1/volumes" else None
    staged = draft(admit(site.job(group=csi(site.name))))
    assert preview(site.cluster().state, staged).verdict == "fits"
    plan = preview(site.cluster(proxy).state, staged)
    assert [each.code for each in plan.notices if each.decides] == ["csi-volume"]


def test_a_snapshot_keeps_volumes(site, tmp_path):
    with_plugin(site)
    register_csi(site.lab, site.name, site.name, ["b"])
    cluster, path = site.cluster(), str(tmp_path / "cluster.json.gz")
    write_snapshot(path, cluster)
    state = SnapshotCluster(path).load()
    assert state.volumes == cluster.state.volumes
    (failure,) = preview(state, draft(admit(site.job(group=csi(site.name))))).failures
    assert f"the topology of the CSI volume {site.name} (zone=b)" in failure.reason
