"""Nomad's own scale and revert endpoints, and the promotion of some groups, on real servers."""

import pytest

from console.clusters.job_changes import NothingToDo, promoting, reverting, scaling
from console.committing.change_records import from_records, to_records
from console.committing.expectation import PlanChanged
from console.committing.review import review
from console.committing.service import Commit
from embedded_agent.model.draft import Draft, PromoteJob, ScaleGroup
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.scheduler.planner import preview
from tests.support.cli import job_file, nomadtui

# Before 1.8.2 a scale has no guard, and before 1.9.4 none is for a system job.
ON_NEW_AND_OLD = pytest.mark.parametrize("each_lab", ["current", "1.7.7"], indirect=True)
SIGHT = 'node { policy = "read" }\n'


def token_with(site, *capabilities):
    names = ", ".join(f'"{each}"' for each in ("list-jobs", "read-job", *capabilities))
    return site.token(f'{SIGHT}namespace "*" {{ capabilities = [{names}] }}')["SecretID"]


def reviewed(cluster, *changes):
    draft = Draft(changes)
    return review(cluster, draft, preview(cluster.load(), draft))


def carry_out(site, cluster, *changes):
    commit = Commit(cluster, reviewed(cluster, *changes))
    assert commit.run().error == ""
    return commit.plan, site.follow(cluster, commit.receipt, commit.plan)


def counts(site):
    return [group["Count"] for group in site.get()["TaskGroups"]]


def two_groups(site, memory, **group):
    spec = site.job(2, group=group, MemoryMB=memory)
    spec["TaskGroups"].append(spec["TaskGroups"][0] | {"Name": "side"})
    return spec


@ON_NEW_AND_OLD
def test_a_token_that_may_only_scale_scales_and_each_write_is_recognised(each_site):
    site = each_site
    site.add_node()
    site.deploy(site.job(1))
    cluster = site.cluster(token=token_with(site, "scale-job"))
    change = ScaleGroup(site.key, "app", 3)
    shown = reviewed(cluster, change)
    assert "no plan of its own" in shown.review.note
    (write,) = cluster.prepare(shown.draft, shown.plan)
    assert cluster.has_landed(write.evidence) is False

    plan, rollout = carry_out(site, cluster, change)
    assert sorted(each.kind for each in plan.actions) == ["place", "place", "update"]
    assert (rollout.summary, counts(site)) == (f"{site.name}: deployed, 3 of 3 healthy", [3])
    assert cluster.has_landed(write.evidence) is True

    site.deploy(site.job(1))
    cluster = site.cluster()
    revert = reverting(cluster.state.jobs[site.key], None, cluster)
    shown = reviewed(cluster, revert)
    assert (revert.back_to.version, shown.review.disagreements) == (1, ())
    (write,) = cluster.prepare(shown.draft, shown.plan)
    assert cluster.has_landed(write.evidence) is False
    assert carry_out(site, cluster, revert)[1].status == "successful"
    assert (counts(site), cluster.has_landed(write.evidence)) == ([3], True)


def test_scale_and_revert_keep_the_source_that_was_submitted(site, tmp_path):
    site.add_node()
    texts = []
    for memory in (100, 200):
        where = f'datacenters = ["{site.name}"]'
        path = job_file(tmp_path, site.name, 1, f"memory = {memory}", job=where)
        flags = "--address", site.lab.address, "--token", site.lab.token
        assert nomadtui("apply", path, "--yes", "--detach", *flags).code == 0
        texts.append(path.read_text())
        site.deploy(site.get())
    cluster = site.cluster(token=token_with(site, "scale-job", "revert-job"))
    carry_out(site, cluster, ScaleGroup(site.key, "g", 2))
    assert site.get("/submission", version=2)["Source"] == texts[1]

    revert = reverting(cluster.state.jobs[site.key], 0, cluster)
    (saved,) = from_records(to_records([revert]), cluster.state.rules)
    carry_out(site, cluster, saved)
    assert site.get("/submission", version=3)["Source"] == texts[0]
    with pytest.raises(NothingToDo, match="just as it was at version 0"):
        reverting(cluster.state.jobs[site.key], 0, cluster)


@ON_NEW_AND_OLD
def test_the_preview_refuses_a_scale_just_when_nomad_does(each_site):
    site = each_site
    site.add_node()
    site.deploy(site.job(2, group={"Scaling": {"Min": 2, "Max": 4}}))
    site.run(site.job(suffix="-everywhere", job={"Type": "system"}))
    site.lab.run(site.job(suffix="-deploying", Cores=500))
    site.lab.settle(quiet=0.1)
    state = site.cluster().state
    cases = [("", 1), ("", 5), ("-everywhere", 2), ("-everywhere", 0), ("-deploying", 2), ("", 4)]
    ours, theirs = [], []
    for suffix, count in cases:
        key = site.key._replace(id=site.name + suffix)
        try:
            preview(state, Draft((ScaleGroup(key, "app", count),)))
        except NomadtuiError as refusal:
            ours.append(str(refusal))
        else:
            ours.append("")
        body = {"Target": {"Group": "app"}, "Count": count}
        theirs.append(site.lab.http.post(f"/v1/job/{key.id}/scale", json=body).is_error)
    site.lab.settle(quiet=0.1)
    assert list(map(bool, ours)) == theirs
    assert "its scaling block allows from 2 to 4" in ours[0]
    assert "during a deployment" in ours[4]


@pytest.mark.parametrize("kind", ["scale", "revert"])
def test_a_change_that_comes_between_the_check_and_the_write_is_not_overwritten(
    site, monkeypatch, kind
):
    batch = {"Type": "batch"}
    site.run(site.job(1, job=batch))
    site.run(site.job(2, job=batch))
    cluster = site.cluster()
    job = cluster.state.jobs[site.key]
    change = scaling(job, None, 5) if kind == "scale" else reverting(job, 0, cluster)
    commit, send = Commit(cluster, reviewed(cluster, change), force=True), cluster.send

    def overtaken(write, plan):
        site.lab.run(site.job(9, job=batch))
        return send(write, plan)

    monkeypatch.setattr(cluster, "send", overtaken)
    with pytest.raises(PlanChanged):
        commit.run()
    site.lab.settle(quiet=0.1)
    assert counts(site) == [9]


def test_one_group_is_promoted_while_the_other_waits(site):
    site.add_node()
    site.deploy(two_groups(site, 100, Update={"Canary": 1}))
    site.run(two_groups(site, 200, Update={"Canary": 1}))
    cluster = site.cluster()
    job = cluster.state.jobs[site.key]
    plan, rollout = carry_out(site, cluster, promoting(job, ["side"], cluster.state))
    assert rollout.status == "awaiting-promotion"

    def versions(state):
        live = [each for each in state.allocations_of(site.key) if each.live]
        return sorted((each.group, each.job_version) for each in live)

    expected = [("app", 0), ("app", 0), ("app", 1), ("side", 1), ("side", 1)]
    assert versions(plan.after) == versions(cluster.load()) == expected
    with pytest.raises(NothingToDo):
        promoting(job, ["side"], cluster.state)

    rest = reviewed(cluster, PromoteJob(site.key))
    (write,) = cluster.prepare(rest.draft, rest.plan)
    assert cluster.has_landed(write.evidence) is False
    assert carry_out(site, cluster, PromoteJob(site.key))[1].status == "successful"
    assert cluster.has_landed(write.evidence) is True
