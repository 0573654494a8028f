"""What no proof covers is never taken on trust."""

import pytest

from embedded_agent.jobspec.admission import admit
from embedded_agent.jobspec.schema import KINDS
from embedded_agent.model.draft import DrainNode, StopJob
from embedded_agent.model.rules import Rules
from embedded_agent.scheduler.planner import plan, preview
from embedded_agent.scheduler.verdict.proofs import features, known_fields
from tests.differential.case import SYSTEM
from tests.support.build import cluster, draft, job, node
from tests.support.lab import make_job

FUTURE = Rules(version=(9, 0, 0))


def future_job(**request):
    return admit(make_job("web", 1, **request), rules=FUTURE)


@pytest.mark.parametrize(
    ("request_", "path"),
    [
        ({"job": {"Gang": True}}, "Gang"),
        ({"group": {"Update": {"Surge": 2}}}, "TaskGroups.Update.Surge"),
        ({"HugePages": 4}, "TaskGroups.Tasks.Resources.HugePages"),
        ({"job": SYSTEM, "Devices": [{"Name": "gpu", "Share": 0.5}]}, "Devices.Share"),
    ],
)
def test_a_field_of_a_newer_server_makes_the_fit_doubtful(request_, path):
    found = preview(cluster([node("n", gpus=1)], rules=FUTURE), draft(future_job(**request_)))
    assert found.verdict == "may-not-fit"
    assert [each.code for each in found.notices if path in each.text] == ["unknown-field"]
    assert found.actions and not any(each.certain for each in found.actions)


def test_an_unknown_field_counts_in_an_update_and_a_drain_but_not_in_a_stop():
    state = cluster([node("a")], future_job(HugePages=4), rules=FUTURE).derive(nodes=[node("b")])
    (key,) = state.jobs
    assert preview(state, draft(future_job(HugePages=8))).verdict == "may-not-fit"
    assert preview(state, draft(DrainNode("a"))).verdict == "may-not-fit"
    assert preview(state, draft(StopJob(key))).verdict == "fits"
    assert preview(state, draft(job("other"))).verdict == "fits"


def test_an_unknown_field_that_is_unset_or_that_the_server_drops_is_no_doubt():
    unset = draft(future_job(HugePages=0))
    assert preview(cluster([node("n")], rules=FUTURE), unset).verdict == "fits"
    assert preview(cluster([node("n")]), draft(job("web", HugePages=4))).verdict == "fits"


def test_every_field_that_a_job_file_can_set_has_been_considered():
    def unlisted(kind, block):
        for name, field in KINDS[kind].fields.items():
            if name not in block.fields:
                yield f"{kind}.{name}"
            elif name in block.inner:
                yield from unlisted(field.item, block.inner[name])

    assert list(unlisted("Job", known_fields.JOB)) == []


@pytest.mark.parametrize("kind", [{}, SYSTEM])
def test_a_feature_that_no_proof_names_is_sampled_and_never_certain(monkeypatch, kind):
    state, staged = cluster([node("n")]), draft(job("web", job=kind))
    proved = plan(state, staged)
    assert not proved.checking and all(each.certain for each in proved.actions)
    monkeypatch.setattr(features, "asked_for", lambda placer: ["something new"])
    sampled = preview(state, staged)
    assert (sampled.verdict, sampled.runs > 1) == ("fits", True)
    assert not any(each.certain for each in sampled.actions)
