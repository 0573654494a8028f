"""What must hold on every version of Nomad that we support."""

import pytest
from msgspec import structs

from console.clusters.nomad.survey import ASSUMED, PARTIAL
from console.committing.expectation import PlanChanged
from embedded_agent.jobspec.admission import admit, stored_job
from embedded_agent.jobspec.edits import apply_settings
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.sources import load_source
from embedded_agent.model import cpuset
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.node import Address, DeviceAttribute, HostVolume
from embedded_agent.scheduler.planner import preview
from tests.support.cli import EXAMPLES
from tests.support.commits import commit
from tests.support.lab import wait_for
from tests.support.site import converged

READ_NODES = 'node { policy = "read" }\n'


def task(name, hook="", sidecar=False, **resources):
    lifecycle = {"Hook": hook, "Sidecar": sidecar} if hook else None
    return {"Name": name, "Driver": "raw_exec", "Resources": resources, "Lifecycle": lifecycle}


def test_a_node_is_read_as_it_registered(each_site):
    def sicken(node):
        node["Drivers"]["exec"]["Healthy"] = False
        node["Attributes"]["driver.qemu"] = "1"

    node_id = each_site.add_node(
        sicken,
        cores=8,
        reserved_cores=(0,),
        reserved_memory_mb=512,
        reserved_ports="22,80-90",
        gpus=2,
        host_volumes=("data",),
        meta={"rack": "r1"},
    )
    state, version = each_site.cluster().state, each_site.lab.version
    node = state.nodes[node_id]

    assert (state.rules.version[:2], state.rules.edition) == (version, "community")
    assert (state.partial, state.caveats) == (False, ())
    assert ("default" in state.rules.pools) == (version >= (1, 6))
    assert cpuset.show(node.topology.usable) == "1-7"
    assert node.topology.by_id[0].state == "reserved"
    assert len(node.topology.numa_cores) == (2 if version >= (1, 7) else 1)
    assert bool(node.topology.pseudo) == (version < (1, 7))
    assert node.drivers == {"docker": True, "raw_exec": True, "exec": False, "qemu": True}
    assert (node.meta, node.pool, node.accepts_work) == ({"rack": "r1"}, "default", True)
    assert (node.reserved_memory_mb, node.reserved_ports) == (512, "22,80-90")
    assert node.addresses == (Address("127.0.0.1", "default", "lo", "127.0.0.1/32", 1000),)
    assert node.network_modes == ("host", "bridge")
    assert node.host_volumes == {"data": HostVolume("/srv/data")}
    (gpus,) = node.devices
    assert (gpus.vendor, gpus.model, len(gpus.instances)) == ("nvidia", "A100", 2)
    assert gpus.attributes == {"memory": DeviceAttribute(40960, "MiB")}


def test_the_room_left_is_exactly_what_the_scheduler_finds(each_site):
    site = each_site
    node_id = site.add_node(
        cores=8, reserved_cores=(0,), reserved_cpu=500, reserved_memory_mb=99, gpus=2
    )
    tasks = [
        task("main", Cores=2, MemoryMB=500, Devices=[{"Name": "gpu"}]),
        task("setup", "prestart", CPU=900, MemoryMB=2000),
        task("proxy", "prestart", True, CPU=70, MemoryMB=30),
        task("warm", "poststart", CPU=300, MemoryMB=1700),
        task("tidy", "poststop", CPU=100, MemoryMB=100),
    ]
    ports = {"ReservedPorts": [{"Label": "db", "Value": 5432}]}
    site.run(site.job(group={"Tasks": tasks, "Networks": [ports]}))
    usage = site.cluster().state.usage(node_id)

    def fits(**resources):
        return not site.lab.plan(site.job(suffix="-more", **resources))["FailedTGAllocs"]

    assert fits(CPU=usage.free_mhz, MemoryMB=usage.free_memory_mb)
    assert not fits(CPU=usage.free_mhz + 1)
    assert not fits(MemoryMB=usage.free_memory_mb + 1)
    (allocation,) = usage.allocations
    assert (cpuset.show(allocation.cores), allocation.disk_mb) == ("1-2", 300)
    assert allocation.ports == (("127.0.0.1", 5432, "db"),)
    assert len(allocation.devices) == 1


def test_events_lead_to_the_state_that_a_fresh_start_finds(each_site):
    site, lab = each_site, each_site.lab
    cluster = site.cluster()
    cluster.watch(lambda: None)
    first, _ = site.add_node(), site.add_node()
    site.deploy(site.job(2, group={"Update": {"Canary": 1}}))
    site.run(site.job(2, group={"Update": {"Canary": 1}}, MemoryMB=400))
    converged(site, cluster)

    state = cluster.state
    (canary,) = (each for each in state.allocations_of(site.key) if each.canary)
    old = [each for each in state.allocations_of(site.key) if not each.canary]
    assert (canary.job_version, canary.healthy, canary.memory_mb) == (1, True, 400)
    assert [state.job_of(each).version for each in old] == [0, 0]
    assert state.deployments[site.key].groups["app"].canaries == 1

    lab.api("POST", f"/v1/allocation/{old[0].id}/stop")
    lab.api("POST", f"/v1/node/{first}/eligibility", {"Eligibility": "ineligible"})
    lab.settle(quiet=0.1)
    converged(site, cluster)
    replaced = [each.id for each in cluster.state.allocations_of(site.key) if each.replaced]
    assert old[0].id in replaced
    assert not cluster.state.nodes[first].eligible

    lab.api("DELETE", f"/v1/job/{site.name}", purge=True)
    wait_for(lambda: site.key not in cluster.state.jobs, "purge")


def test_a_token_that_sees_one_namespace_is_told_so_and_stays_current(each_site):
    site = each_site
    token = site.token(READ_NODES + 'namespace "default" { policy = "read" }')["SecretID"]
    site.add_node()
    site.run(site.job(suffix="-hidden", job={"Namespace": "other"}))
    cluster = site.cluster(token=token)
    assert (cluster.state.partial, cluster.state.caveats) == (True, (PARTIAL, ASSUMED))
    assert not cluster.state.jobs

    cluster.watch(lambda: None)
    site.lab.run(site.job(2))
    wait_for(lambda: len(list(cluster.state.allocations_of(site.key))) == 2, "allocations")
    plan = preview(cluster.state, Draft((RunJob(admit(site.job(3), rules=cluster.state.rules)),)))
    assert PARTIAL in plan.warnings
    assert not any(action.certain for action in plan.actions)


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        ("", "needs an ACL token with read-job in any namespace: set NOMAD_TOKEN"),
        ("0b9f1c1e-0000-4000-8000-000000000001", "does not accept the ACL token"),
        ("nonsense", "does not accept the ACL token"),
    ],
)
def test_no_token_and_a_wrong_one_are_told_apart(each_site, token, cause):
    with pytest.raises(NomadtuiError, match=cause):
        each_site.cluster(token=token)


def test_a_job_from_the_cluster_keeps_all_that_is_not_modelled(each_site):
    site, lab = each_site, each_site.lab
    check = {"Type": "http", "Path": "/ok", "Interval": 10**10, "Timeout": 10**9}
    check |= {"Header": {"X-Key": ["k"]}, "CheckRestart": {"Limit": 3}}
    upstream = {"DestinationName": "db", "LocalBindPort": 5432}
    proxy = {"Upstreams": [upstream], "Config": {"protocol": "http", "limit": 3}}
    services = [
        {"Name": "web", "PortLabel": "http", "Tags": ["a"], "Checks": [check], "Meta": {"m": "1"}},
        {"Name": "mesh", "PortLabel": "9000", "Connect": {"SidecarService": {"Proxy": proxy}}},
    ]
    spec = site.job(
        job={"Meta": {"team": "a"}},
        group={
            "Networks": [{"Mode": "bridge", "DynamicPorts": [{"Label": "http", "To": 80}]}],
            "Services": services,
            "Scaling": {"Min": 1, "Max": 9, "Policy": {"cooldown": "1m"}},
        },
        MemoryMB=256,
    )
    spec["TaskGroups"][0]["Tasks"][0] |= {
        "Env": {"A": "${NOMAD_ALLOC_ID}"},
        "KillSignal": "SIGINT",
        "Artifacts": [{"GetterSource": "https://example.com/a.tgz"}],
        "Templates": [
            {"EmbeddedTmpl": '{{ key "a" }}\r\né', "DestPath": "local/a", "Envvars": True},
            {
                "EmbeddedTmpl": "b",
                "DestPath": "b",
                "ChangeMode": "signal",
                "ChangeSignal": "SIGHUP",
            },
        ],
    }
    if lab.version < (1, 7):
        spec["TaskGroups"][0]["Tasks"][0]["Vault"] = {"Policies": ["web"]}
    else:
        spec["TaskGroups"][0]["Tasks"][0] |= {
            "Vault": {"Role": "web", "ChangeMode": "restart"},
            "Identities": [
                {"Name": "vault_default", "Audience": ["vault.io"], "TTL": 3600 * 10**9}
            ],
        }
    lab.run(spec)
    cluster = site.cluster()
    state = cluster.state
    (run,) = apply_settings([RunJob(state.jobs[site.key])], ["app/main.memory=512"], state.rules)
    draft = Draft((run,))
    plan = preview(state, draft)

    assert cluster.review(draft, plan).diff == (
        f'~ job "{site.name}"',
        '~   group "app"',
        '~     task "main" (forces create/destroy update)',
        '~       Resources.MemoryMB: "256" → "512"',
    )
    assert commit(cluster, draft, plan).done == draft.changes
    after, before = (stored_job(each).stored for each in site.get("/versions")["Versions"])
    before["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"] = 512
    assert after["TaskGroups"] == before["TaskGroups"]
    assert after["Meta"] == before["Meta"]

    with pytest.raises(PlanChanged, match=r"at version 1.*main.*MemoryMB"):
        commit(cluster, draft, plan)


@pytest.mark.parametrize("example", ["shop", "web"])
def test_a_registration_is_recognised_by_its_evidence(each_site, example):
    cluster = each_site.cluster()
    spec = read_job(load_source(str(EXAMPLES / f"{example}.nomad.hcl"))).spec
    run = RunJob(admit(spec | {"Datacenters": ["dc1"]}, rules=cluster.state.rules))
    draft = Draft((run,))
    plan = preview(cluster.state, draft)
    [write] = cluster.prepare(draft, plan)
    assert cluster.has_landed(write.evidence) is False
    cluster.send(write, plan)
    assert cluster.has_landed(write.evidence) is True
    assert cluster.has_landed(structs.replace(write.evidence, digest="another")) is None
