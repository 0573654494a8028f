"""Loading a cluster and making the first draft on it, at the start or for another context."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from console.app.options import Launch
from console.clusters.choice import ClusterChoice
from console.clusters.jobs import read_run
from console.clusters.protocol import Cluster
from console.committing import history
from console.committing.runs import unfinished
from console.committing.saved_plan import SavedPlan
from console.proposing.repository.drafting import draft_of
from console.proposing.repository.gathering import Repository
from console.proposing.request import DraftRequest
from console.reports.changes import describe
from console.reports.document import capped
from console.screens.protocol import Console
from console.session.drafting.rebase import carried_over
from console.session.drafting.recovery import Recovery
from console.session.drift_watch import DriftWatch
from console.shell.pacing import FrameHold
from embedded_agent.analysis.drift import file_state
from embedded_agent.model.draft import Draft, JobSource, RunJob
from embedded_agent.model.errors import NomadtuiError

MOST_WARNINGS = 2  # on opening a folder
# A quick start goes straight to the job, with no flash of "Loading…".
HOLD_FIRST_FRAME_S = 0.15


def open_launch(
    app: Console, launch: Launch, recovery: Recovery, fail: Callable[[NomadtuiError], None]
) -> None:
    workspace = app.workspace
    cluster, workspace.repository = workspace.cluster, launch.repository
    is_a_repository = not launch.repository.is_one_by_one
    hold = FrameHold(app)

    def first_draft(sources: Sequence[JobSource]) -> Draft:
        if launch.plan_file:
            saved = SavedPlan(launch.plan_file)
            draft = saved.draft_on(cluster)
            workspace.saved_plan = saved, draft
            return draft
        request = DraftRequest(launch.job_ids, launch.settings)
        if is_a_repository:
            return _changed_jobs(app, replace(launch.repository, sources=tuple(sources)), request)
        return request.draft(cluster, sources)

    def first_jobs(sources: Sequence[JobSource]) -> tuple[Draft, list[RunJob]]:
        draft = first_draft(sources)
        if launch.plan_file or is_a_repository:
            return draft, []
        return draft, _unchanged_files(draft, cluster)

    def opened(jobs: tuple[Draft, list[RunJob]]) -> None:
        draft, unchanged = jobs
        if not launch.plan_file:
            app.sources.watch(run.source for run in draft.jobs if run.source)
        workspace.connect(cluster, draft, unchanged)
        app.refresh_bindings()
        recovery.start()
        if is_a_repository:
            DriftWatch(app, workspace).start()
            if not draft.jobs:
                app.start_on("drift")
        hold.end()
        _settle(app)

    if launch.view:
        app.start_on(launch.view)
    else:
        hold.begin(HOLD_FIRST_FRAME_S)
    app.background(
        lambda: cluster.load_lists(workspace.report_progress, workspace.show_early),
        lambda _: app.sources.read(launch.sources, first_jobs, opened, fail),
        fail,
    )


def _unchanged_files(draft: Draft, cluster: Cluster) -> list[RunJob]:
    """The files that say just what the cluster has. They are opened, and not staged."""
    files = [run for run in draft.jobs if run.source and not run.edits]
    state = cluster.read_specs([run.job.key for run in files])
    return [run for run in files if file_state(run, state) == "unchanged"]


def _changed_jobs(app: Console, repository: Repository, request: DraftRequest) -> Draft:
    """This blocks. A broken file is left out, so that the rest can be looked at."""
    workspace = app.workspace
    draft, _, errors = draft_of(
        repository,
        request,
        workspace.cluster,
        despite_errors=True,
        progress=workspace.report_progress,
    )
    warnings = [each.text for each in draft.notices]
    warnings += (f"Left out {each.path}: {each.message}" for each in errors)
    for warning in capped(warnings, MOST_WARNINGS, lambda more: f"Warnings: {more}. See :drift"):
        app.on_ui(app.tell, warning, "warning")
    return Draft(draft.changes)  # what is said of it would not follow the edits to come


def _settle(app: Console) -> None:
    def tell(findings: list[str]) -> None:
        for finding in findings:
            app.tell(finding, "warning")

    def findings() -> list[str]:
        runs = unfinished.mentions(cluster, with_ways=False)
        return history.settle(cluster) + [f"See :run, as {each.text}." for each in runs]

    cluster = app.workspace.cluster
    app.background(findings, tell)


def switch_context(app: Console, choice: ClusterChoice, switched: Callable[[], None]) -> None:
    """Job files come along with their edits. The rest of the draft is about the old cluster."""
    workspace = app.workspace
    files = [run for run in workspace.runs.values() if run.source]
    only_open = [run.source for run in files if not workspace.is_staged(run)]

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
        app.start_on("plan" if draft.jobs else "overview")
        app.background(workspace.cluster.close)
        workspace.saved_plan = None
        switched()
        workspace.connect(cluster, draft, [run for run in draft.jobs if run.source in only_open])
        app.refresh_bindings()
        _settle(app)
        for problem in problems:
            app.tell(problem, "warning")

    def failed(error: NomadtuiError) -> None:
        workspace.set_progress(None)
        app.refresh_bindings()
        app.tell_error(error)

    def switch() -> None:
        workspace.set_progress((f"opening {choice.region or choice.context}", 0, 0))
        app.background(load, loaded, failed)

    if app.runs.is_active:
        app.tell("A run is under way on this cluster. Let it finish, or abort it.", "warning")
    elif dropped := [each for each in app.sources.unsaved() if each not in files]:
        lines = [describe(each, workspace.state) for each in dropped]
        app.confirm("Switch, and drop these changes?", lines, "Switch", switch)
    else:
        switch()
