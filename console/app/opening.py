"""Loading a cluster and making the first draft on it, at the start or for another context."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from console.app.options import Launch
from console.clusters.choice import ClusterChoice
from console.clusters.jobs import read_run
from console.clusters.protocol import Cluster
from console.committing import history
from console.committing.saved_plan import SavedPlan
from console.proposing.request import DraftRequest
from console.reports.changes import describe
from console.screens.protocol import Console
from console.session.drafting.rebase import carried_over
from console.session.drafting.recovery import Recovery
from embedded_agent.model.draft import Draft, JobSource
from embedded_agent.model.errors import NomadtuiError


def open_launch(
    app: Console, launch: Launch, recovery: Recovery, fail: Callable[[NomadtuiError], None]
) -> None:
    workspace = app.workspace
    cluster = workspace.cluster

    def first_draft(sources: Sequence[JobSource]) -> Draft:
        if launch.plan_file:
            saved = SavedPlan(launch.plan_file)
            draft = saved.draft_on(cluster)
            workspace.saved_plan = saved, draft
            return draft
        return DraftRequest(launch.job_ids, launch.settings).draft(cluster, sources)

    def opened(draft: Draft) -> None:
        if not launch.plan_file:
            app.sources.watch(run.source for run in draft.jobs if run.source)
        workspace.connect(cluster, draft)
        app.refresh_bindings()
        recovery.start()
        _settle(app)

    app.background(
        lambda: cluster.load_lists(workspace.report_progress, workspace.show_early),
        lambda _: app.sources.read(launch.sources, first_draft, opened, fail),
        fail,
    )


def _settle(app: Console) -> None:
    def tell(findings: list[str]) -> None:
        for finding in findings:
            app.tell(finding, "warning")

    app.background(partial(history.settle, app.workspace.cluster), tell)


def switch_context(app: Console, choice: ClusterChoice) -> None:
    """Job files come along with their edits. The rest of the draft is about the old cluster."""
    workspace = app.workspace
    files = [run for run in workspace.draft.jobs if run.source]

    def load() -> tuple[Cluster, Draft, list[str]]:
        cluster, draft = choice.open(), Draft()
        problems: list[str] = []
        try:
            cluster.load_lists(workspace.report_progress)
            for run in files:
                assert run.source
                moved, dropped = carried_over(
                    read_run(run.source, cluster), run.edits, cluster.state.rules
                )
                draft, problems = draft.stage(moved), problems + dropped
        except NomadtuiError:
            cluster.close()
            raise
        return cluster, draft, problems

    def loaded(result: tuple[Cluster, Draft, list[str]]) -> None:
        cluster, draft, problems = result
        app.go("plan")
        app.background(workspace.cluster.close)
        workspace.saved_plan = None
        workspace.connect(cluster, draft)
        app.refresh_bindings()
        _settle(app)
        for problem in problems:
            app.tell(problem, "warning")

    def failed(error: NomadtuiError) -> None:
        workspace.set_progress(None)
        app.refresh_bindings()
        app.tell_error(error)

    def switch() -> None:
        workspace.set_progress((f"opening {choice.context}", 0, 0))
        app.background(load, loaded, failed)

    if dropped := [each for each in app.sources.unsaved() if each not in files]:
        lines = [describe(each, workspace.state) for each in dropped]
        app.confirm("Switch, and drop these changes?", lines, "Switch", switch)
    else:
        switch()
