import pytest

from console.clusters.demo import DemoCluster
from console.clusters.embedded import EmbeddedCluster
from console.clusters.protocol import Review
from console.clusters.writes import Adopted, Sent, Write
from console.committing import journal
from embedded_agent.jobspec.edits import edited
from embedded_agent.model.draft import Draft, DrainNode, Edit, JobField, LoseNode, RunJob, StopJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.scheduler.planner import preview
from tests.support.commits import commit
from tests.support.console import (
    EXAMPLES,
    console_on,
    edits_of,
    job_file,
    running,
    screen_text,
    type_text,
    until,
)

pytestmark = pytest.mark.usefixtures("quick_plans")

SHOP, AUTH = JobKey("default", "shop"), JobKey("default", "auth")


async def confirm(pilot):
    await pilot.press("c")
    await until(pilot, "y  Commit")
    await pilot.press("y")


@pytest.mark.parametrize("key, status", [("P", "successful"), ("F", "failed")])
async def test_waiting_canaries_are_promoted_or_failed_from_the_dialog(tmp_path, key, status):
    cluster = DemoCluster()
    app = console_on(cluster, job_file(tmp_path, job="update { canary = 1 }"))
    async with running(app) as pilot:
        await confirm(pilot)
        await until(pilot, "DONE")
        await pilot.press(key)  # nothing waits yet
        assert "Promote" not in screen_text(app)
        await pilot.press("escape")
        await type_text(pilot, "j\n600\n")
        await confirm(pilot)
        await until(pilot, "F  Fail   P  Promote")
        await pilot.press(key)
        await until(pilot, "y  Commit")
        assert cluster.state.deployments[SHOP].awaits_promotion
        await pilot.press("y")
        await until(pilot, lambda: cluster.state.deployments[SHOP].status == status)


async def test_what_is_committed_on_this_host_is_there_at_the_next_start():
    web = EXAMPLES / "web.nomad.hcl"
    async with running(console_on(EmbeddedCluster((), None), web)) as pilot:
        await type_text(pilot, "jjj+")
        await confirm(pilot)
        await until(pilot, "DONE")
        assert "Preview" in screen_text(pilot.app)
        pilot.app.recovery.discard()
    app = console_on(EmbeddedCluster((), None))
    async with running(app, (120, 40)) as pilot:
        await until(pilot, "web.web[0]")
        assert [each.memory_mb for each in app.workspace.state.allocations()] == [384]
    assert journal.read(journal.saved()[0]).changes("done") == ["run web with web/app.memory=384"]


async def test_enter_cancels_and_a_yes_typed_before_the_preview_is_not_taken(tmp_path):
    cluster = DemoCluster()
    async with running(console_on(cluster, job_file(tmp_path))) as pilot:
        await type_text(pilot, "cy")
        await until(pilot, "y  Commit")
        assert "shop.app[1]" in screen_text(pilot.app)
        await pilot.press("enter")
        await until(pilot, lambda: len(pilot.app.screen_stack) == 1)
    assert SHOP not in cluster.state.jobs


async def test_a_supposed_loss_and_a_read_only_cluster_cannot_be_committed():
    for read_only, change in ((True, DrainNode), (False, LoseNode)):
        cluster = DemoCluster(read_only=read_only)
        async with running(console_on(cluster)) as pilot:
            before = cluster.state
            pilot.app.workspace.stage(change(next(iter(before.nodes))))
            await pilot.press("c")
            await until(pilot, "Cannot be committed")
            await pilot.press("y")
            pilot.app.recovery.discard()
        assert cluster.state is before


async def test_a_colleagues_change_is_shown_kept_and_confirmed_again():
    cluster = DemoCluster()
    app = console_on(cluster, job_ids=("auth",))
    async with running(app, (120, 40)) as pilot:
        await pilot.press("plus", "c")
        count = edits_of(app)["app.count"]
        await until(pilot, "y  Commit")
        state = cluster.state
        theirs = Draft((edited(RunJob(state.jobs[AUTH]), Edit(JobField("priority"), 71)),))
        commit(cluster, theirs, preview(state, theirs))
        await pilot.press("y")
        await until(pilot, "NOTHING WAS COMMITTED")
        assert "changed in auth: Priority" in screen_text(app)
        await pilot.press("y")
        await until(pilot, "DONE")
        assert edits_of(app) == {}
    assert (cluster.state.jobs[AUTH].priority, cluster.state.jobs[AUTH].groups[0].count) == (
        71,
        count,
    )


async def test_a_proposal_commits_alone_or_joins_the_draft(tmp_path):
    cluster = DemoCluster()
    app = console_on(cluster, job_file(tmp_path))
    async with running(app) as pilot:
        app.propose(StopJob(AUTH))
        await until(pilot, "y  Commit")
        await pilot.press("y")
        await until(pilot, "DONE")
        assert cluster.state.jobs[AUTH].stopped
        assert SHOP not in cluster.state.jobs
        await pilot.press("escape")
        app.propose(StopJob(JobKey("default", "api")))
        await until(pilot, "y  Commit")
        await pilot.press("a")
        await until(pilot, "Staged: 2")


async def test_a_disagreement_is_said_plainly_and_a_failure_lists_what_was_not_done(tmp_path):
    class Contrary(DemoCluster):
        def review(self, draft, plan):
            return Review(("+ Job: one",), ("deprecated",), ("Nomad places 1, and not 2",))

        def prepare(self, draft, plan):
            return [Write((each,), Adopted(0, "")) for each in draft.changes]

        def send(self, write, plan):
            if write.changes[0].job.id != "one":
                raise NomadtuiError("permission denied")
            return Sent(1)

    files = [job_file(tmp_path, name=name) for name in ("one", "two", "three")]
    async with running(console_on(Contrary(), *files), (120, 40)) as pilot:
        await pilot.press("c")
        await until(pilot, "Commit anyway")
        for words in ("DISAGREES", "Nomad places 1", "Nomad warns: deprecated", "+ Job: one"):
            assert words in screen_text(pilot.app)
        await pilot.press("y")
        await until(pilot, "Partly committed")
        for words in ("✓ run one", "permission denied", "not committed: run three"):
            assert words in screen_text(pilot.app)
