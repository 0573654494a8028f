"""Plans the newest draft, one run at a time, and reports nothing about an older one."""

import time
from collections.abc import Callable

from textual.app import App

from console.shell.background import in_background, on_ui
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState

# Simulated runs would compete with painting the plan that they check, and with the next key.
PAUSE_BEFORE_CHECK_S = 0.08
# When the cluster changes faster than it can be planned on, planning rests between runs.
REST_PER_SECOND_PLANNED, LONGEST_REST_S = 4, 3


class Replanner:
    def __init__(self, app: App[int], report: Callable[[Plan | NomadtuiError], None]) -> None:
        self._app, self._report = app, report
        self._revision = 0
        self._draft, self._state = Draft(), ClusterState()
        self._busy = False

    def plan(self, state: ClusterState, draft: Draft) -> None:
        """At once, giving up whatever is under way."""
        self._state, self._draft = state, draft
        self._start(interim=True)

    def refresh(self, state: ClusterState) -> None:
        """The run under way ends first, or a cluster that never rests would never get a plan."""
        self._state = state
        if not self._busy:
            self._start(interim=False)

    def stop(self) -> None:
        self._revision += 1

    def _start(self, *, interim: bool) -> None:
        self.stop()
        self._busy = True
        revision, state, draft, began = self._revision, self._state, self._draft, time.monotonic()

        def outdated() -> bool:
            return revision != self._revision

        def report(result: Plan | NomadtuiError | None) -> None:
            if result is not None and not outdated():
                self._report(result)

        def work() -> Plan | None:
            from embedded_agent.scheduler import planner

            try:
                plan = planner.plan(state, draft, should_stop=outdated)
                if plan.checking and interim:
                    on_ui(self._app, report, plan)
                    time.sleep(PAUSE_BEFORE_CHECK_S)
                return planner.check(plan, draft, should_stop=outdated) if plan.checking else plan
            except planner.Stopped:
                return None

        def rested() -> None:
            if not outdated():
                self._busy = False
                if self._state is not state:
                    self._start(interim=False)

        def finish(result: Plan | NomadtuiError | None) -> None:
            report(result)
            if interim or self._state is state:
                rested()
            else:
                rest = min(LONGEST_REST_S, REST_PER_SECOND_PLANNED * (time.monotonic() - began))
                self._app.set_timer(rest, rested)

        if draft.changes:
            in_background(self._app, work, finish, finish)
        else:
            finish(Plan(state, "fits", "Nothing is staged"))
