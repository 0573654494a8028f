"""The inventory's views on real servers with ACLs."""

import logging
from itertools import count

import pytest
from textual import events

from console.clusters.nomad.evidence import has_landed
from console.clusters.specs import preview_on
from console.committing import journal
from embedded_agent.model.draft import ConfigureScheduler, DeleteVariable, Draft, PutVariable
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.variables import VariableKey
from tests.support.commits import commit
from tests.support.console import console_on, running, screen_text, type_text
from tests.support.lab import Lab, find_nomad, make_job, make_node
from tests.support.tasks import cluster_of, lab_with_client, shell_job, wait_until_running
from tests.support.views import body, first_cells, go, pick, press, until
from tests.support.volumes import (
    WRITER,
    add_plugin,
    claim_csi,
    csi,
    host,
    register_csi,
    register_dynamic,
)

SECRET, NEW_SECRET = "hunter2-SECRET", "swordfish-SECRET"
SCHEDULER = "/v1/operator/scheduler/configuration"
_numbers = count()

pytestmark = pytest.mark.usefixtures("quick_plans")


def furnish(lab):
    node = make_node("n1", host_volumes=("certs",))
    add_plugin(node, "ebs", "a")
    lab.add_node(node)
    lab.api("PUT", "/v1/namespace/shop", {"Name": "shop", "Description": "What we sell"})
    register_csi(lab, "data", "ebs", zones=["a"])
    here = {"Datacenters": ["dc1"]}
    scaling = {"Scaling": {"Min": 1, "Max": 7, "Enabled": True, "Policy": {"cooldown": "1m"}}}
    scaling["Update"] = {"MaxParallel": 0}  # a deployment would hold up the scaling
    web = make_job("web", job=here, group=host("certs", ReadOnly=True) | scaling)
    template = {"EmbeddedTmpl": '{{ with nomadVar "nomad/jobs/web" }}{{ end }}', "DestPath": "a"}
    web["TaskGroups"][0]["Tasks"][0]["Templates"] = [template]
    lab.run(web)
    lab.run(make_job("db", job=here, group=csi("data")))
    lab.settle()
    claim_csi(lab, "data", "db")
    scale = {"Target": {"Group": "app"}, "Count": 2, "Message": "busy evening"}
    lab.api("POST", "/v1/job/web/scale", scale)
    lab.settle()


@pytest.fixture(scope="module")
def lab():
    with Lab(acl=True) as lab:
        furnish(lab)
        lab.api("PUT", "/v1/node/pool/gpu", {"Name": "gpu", "Description": "For models"})
        put(lab, "nomad/jobs/web", password=SECRET, user="app")
        yield lab


def put(lab, path, **items):
    return lab.api("PUT", f"/v1/var/{path}", {"Items": items})["ModifyIndex"]


def items_of(lab, path, **query):
    return lab.api("GET", f"/v1/var/{path}", **query)["Items"]


def set_policy(lab, name, rules):
    lab.api("PUT", f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules})


def cluster_with(lab, rules, name=""):
    name = name or f"policy-{next(_numbers)}"
    set_policy(lab, name, rules)
    token = lab.api("PUT", "/v1/acl/token", {"Type": "client", "Policies": [name]})
    return cluster_of(lab, token=token["SecretID"])


def words(app):
    """The screen with its wrapped lines joined."""
    return " ".join(body(app).replace("│", " ").split())


async def says(pilot, *texts):
    await until(pilot, lambda: all(text in words(pilot.app) for text in texts))


async def confirm(pilot, outcome="DONE"):
    await until(pilot, "y  Commit")
    await press(pilot, "y")
    await says(pilot, outcome)
    await press(pilot, "escape")


async def walk_what_every_version_has(pilot):
    await go(pilot, "volumes")
    await says(pilot, "static host - ● ready 2 readers n1", "csi default ● ready 1 writer")
    await pick(pilot, "data")
    await press(pilot, "enter")
    await says(pilot, "zone=a", "db.app[0]", "write")
    await press(pilot, "enter")
    await says(pilot, "Tasks")
    await go(pilot, "servers")
    await says(pilot, "leads, 1 of 1 server up, none can be lost", "◆ leader ● healthy")
    await go(pilot, "namespaces")
    await says(pilot, "What we sell", "default 2 3")
    await go(pilot, "scaling", "web")
    await says(pilot, "● enabled 1 2 7", 'cooldown "1m"')
    await press(pilot, "enter")
    await says(pilot, "1 → 2 busy evening")
    await go(pilot, "services")
    await says(pilot, "No service has")
    await go(pilot, "scheduler", "oversubscription")
    await press(pilot, "e")
    await confirm(pilot)
    await says(pilot, "Memory oversubscription ● on")
    assert pilot.app.workspace.cluster.state.rules.oversubscription


async def test_each_view_shows_what_the_server_holds(lab):
    async with running(console_on(cluster_of(lab)), (120, 30)) as pilot:
        await walk_what_every_version_has(pilot)
        await go(pilot, "pools", "default")
        await says(pilot, "For models", "default 1/1 2")
        await press(pilot, "enter")
        await until(pilot, lambda: first_cells(pilot.app) == ["n1"])


async def test_an_old_server_has_neither_variables_nor_pools():
    with Lab(nomad=find_nomad("1.3.14")) as lab:
        furnish(lab)
        async with running(console_on(cluster_of(lab)), (120, 30)) as pilot:
            await walk_what_every_version_has(pilot)
            for view, version in (("variables", "1.4"), ("pools", "1.6")):
                await go(pilot, view)
                await says(pilot, "too old", f"came in {version}")


async def test_a_view_names_the_right_that_the_token_lacks(lab):
    """The last four take a token that loses its rights, as no console starts without them."""
    cluster = cluster_with(lab, 'namespace "default" { policy = "read" }', "dwindling")
    async with running(console_on(cluster), (200, 24)) as pilot:

        async def lacks(**rights):
            for view, right in rights.items():
                await go(pilot, view)
                await says(pilot, f"the ACL token lacks {right}")

        await lacks(variables='"list" on any path of variables', servers="node:read")
        await lacks(pools="node_pool:read", scheduler="operator:read")
        set_policy(lab, "dwindling", 'agent { policy = "read" }')
        await lacks(namespaces="a capability in any namespace", services="read-job")
        await lacks(scaling="list-scaling-policies", volumes="csi-list-volume")


def test_host_volumes_take_a_right_of_their_own(lab):
    rules = 'namespace "default" { capabilities = ["list-jobs", "read-job"] }'
    inventory = cluster_with(lab, rules).inventory()
    assert [each.id for each in inventory.csi_volumes("*")] == ["data"]
    with pytest.raises(NomadtuiError, match="lacks host-volume-read"):
        inventory.dynamic_host_volumes("*")


async def test_a_token_that_may_list_is_told_of_an_empty_list_and_of_what_it_may_not_read(lab):
    grant = 'variables { path "%s" { capabilities = ["list"] } }'
    rules = 'namespace "default" {\n policy = "read"\n %s\n}'
    assert cluster_with(lab, rules % grant % "other/*").inventory().variables("*") == []
    async with running(console_on(cluster_with(lab, rules % grant % "*")), (160, 24)) as pilot:
        await go(pilot, "variables", "nomad/jobs/web")
        await press(pilot, "enter")
        await says(pilot, 'lacks "read" on the variable nomad/jobs/web')


async def test_a_value_is_nowhere_until_it_is_asked_for(lab, home, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "console")
    async with running(console_on(cluster_of(lab))) as pilot:
        app, seen = pilot.app, []
        await go(pilot, "variables", "nomad/jobs/web")
        for number, wanted in enumerate(("nomad/jobs/web", "password")):
            await pick(pilot, wanted)
            await press(pilot, "Y")
            seen += [screen_text(app), app.clipboard]
            app.screen.action_raw()
            await until(pilot, f': "{wanted}"' if number else f'"path": "{wanted}"')
            seen.append(screen_text(app))
            await press(pilot, "escape", "ctrl+e", "ctrl+u")
            await type_text(pilot, f"{tmp_path}/{number}.json\n")
            await until(pilot, (tmp_path / f"{number}.json").exists)
            app.clear_notifications()
            await press(pilot, "e" if number else "enter")
        await type_text(pilot, NEW_SECRET)
        seen.append(screen_text(app))
        await press(pilot, "enter")
        await says(pilot, "set password", "web reads nomad/jobs/web", "those tasks restart")
        seen.append(screen_text(app))
        await confirm(pilot)
        assert items_of(lab, "nomad/jobs/web") == {"password": NEW_SECRET, "user": "app"}
        index = lab.api("GET", "/v1/var/nomad/jobs/web")["ModifyIndex"]
        await until(pilot, f"index {index}")
        await pick(pilot, "password")
        await until(pilot, lambda: app.screen.table.current.variable.stub.index == index)
        await press(pilot, "v")
        await until(pilot, NEW_SECRET)
    seen += [path.read_text() for path in tmp_path.rglob("*.json")]
    assert "set password" in journal.saved()[0].read_text()
    assert "SECRET" not in "".join(seen) + caplog.text


async def test_a_variable_is_created_with_a_pasted_certificate_and_deleted(lab):
    async with running(console_on(cluster_of(lab))) as pilot:
        await go(pilot, "variables")
        await press(pilot, "A")
        await type_text(pilot, "tls/front@shop\ncert\n")
        await until(pilot, "Value of cert")
        pilot.app.post_message(events.Paste("BEGIN\r日本語\rEND\r"))
        await confirm(pilot)
        assert items_of(lab, "tls/front", namespace="shop") == {"cert": "BEGIN\n日本語\nEND\n"}
        await pick(pilot, "tls/front")
        await press(pilot, "X")
        await confirm(pilot)
        assert lab.api("GET", "/v1/vars", namespace="shop") == []


@pytest.fixture
def cluster(lab):
    cluster = cluster_of(lab)
    cluster.load_lists()
    yield cluster
    cluster.close()


def committed(cluster, change):
    draft = Draft((change,))
    return commit(cluster, draft, preview_on(cluster, draft))


def test_nobodys_change_to_a_variable_is_overwritten_or_quoted(lab, cluster):
    key, index = VariableKey("default", "raced"), put(lab, "raced", a="first")
    put(lab, "raced", a=SECRET)
    for change, why in (
        (PutVariable(key, {"a": "mine"}, index, ("a",)), "has changed since it was read"),
        (PutVariable(key, {"a": "mine"}), "exists already"),
        (DeleteVariable(key, index), "has changed since it was listed"),
    ):
        receipt = committed(cluster, change)
        assert (receipt.not_done, why in receipt.error) == ((change,), True)
    assert items_of(lab, "raced") == {"a": SECRET}
    assert [SECRET in path.read_text() for path in journal.saved()] == [False] * 3


def test_a_write_in_doubt_is_recognised_only_by_its_sender(lab, cluster):
    draft = Draft((PutVariable(VariableKey("default", "doubt"), {"a": SECRET}),))
    plan = preview_on(cluster, draft)
    (write,) = cluster.prepare(draft, plan)
    assert cluster.has_landed(write.evidence) is False
    cluster.send(write, plan)
    assert cluster.has_landed(write.evidence) is None
    assert has_landed(cluster._api, write.evidence, write.request) is True


def test_nobodys_change_to_the_settings_is_overwritten(lab, cluster):
    was, index = cluster.inventory().scheduler()
    draft = Draft((ConfigureScheduler(was.toggled("algorithm"), was, index),))
    plan = preview_on(cluster, draft)
    (write,) = cluster.prepare(draft, plan)
    lab.api("PUT", SCHEDULER, lab.api("GET", SCHEDULER)["SchedulerConfig"])
    for late in (lambda: cluster.send(write, plan), lambda: cluster.prepare(draft, plan)):
        with pytest.raises(NomadtuiError, match="have changed since they were read"):
            late()
    assert cluster.inventory().scheduler().settings == was


def test_turning_on_preemption_previews_what_a_blocked_job_then_does():
    with Lab() as lab:
        lab.add_node(make_node("n1", memory_mb=4096))
        lab.run(make_job("low", 2, job={"Priority": 10}, MemoryMB=1800))
        lab.settle()
        lab.run(make_job("high", job={"Priority": 90}, MemoryMB=1800))
        lab.run(make_job("huge", job={"Priority": 90}, MemoryMB=9000))
        lab.settle()
        cluster = cluster_of(lab)
        cluster.load_lists()
        was, index = cluster.inventory().scheduler()
        draft = Draft((ConfigureScheduler(was.toggled("preempt_service"), was, index),))
        plan = preview_on(cluster, draft)
        actions = sorted((each.kind, each.allocation.job.id) for each in plan.actions)
        assert actions == [("evict", "low"), ("place", "high")]
        assert (plan.verdict, plan.lost, plan.state) == ("does-not-fit", 1, cluster.state)
        assert not any(each.certain for each in plan.actions)
        notices = {each.code: each.text for each in plan.notices}
        assert "next-evaluation" in notices
        assert notices["stays-blocked"].endswith("no room for huge.")

        def running_jobs():
            lab.settle()
            allocations = lab.api("GET", "/v1/allocations")
            return sorted(each["JobID"] for each in allocations if each["DesiredStatus"] == "run")

        assert commit(cluster, draft, plan).done == draft.changes
        cluster.close()
        assert running_jobs() == ["low", "low"]
        lab.api("POST", "/v1/job/high/evaluate", {"JobID": "high"})
        assert running_jobs() == ["high", "low"]


async def test_a_real_tasks_service_and_its_dynamic_host_volume_lead_to_it():
    service = {"Name": "shop", "Provider": "nomad", "PortLabel": "http", "Tags": ["blue"]}
    group = {"Services": [service], "Networks": [{"DynamicPorts": [{"Label": "http"}]}]}
    job = shell_job("web", group=group | host("uploads", Sticky=True, **WRITER))
    with lab_with_client() as lab:
        register_dynamic(lab, "uploads", lab.client_id)
        lab.run(job)
        wait_until_running(lab, job)
        async with running(console_on(cluster_of(lab)), (140, 24)) as pilot:
            await go(pilot, "services")
            await says(pilot, "shop 127.0.0.1:", "web default real blue")
            await press(pilot, "enter")
            await says(pilot, "web.app[0]")
            await go(pilot, "volumes")
            await says(pilot, "uploads dynamic host default ● ready 1 sticky real", str(lab.home))
            await press(pilot, "enter")
            await says(pilot, "web.app[0]", "sticky ● running real")
            await press(pilot, "n")
            await until(pilot, lambda: pilot.app.screen.crumb == "real")
