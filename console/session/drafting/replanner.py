"""Keeps the draft's plan current as the draft and the cluster change."""

import time
from collections.abc import Callable
from functools import partial

from textual.timer import Timer

from console.clusters.protocol import Cluster
from console.clusters.specs import answer_on
from console.shell.latest import Channel, Latest
from console.shell.services import Services
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler import planner

# Simulated runs would compete with painting the plan that they check, and with the next key.
PAUSE_BEFORE_CHECK_S = 0.08
# Where the server has to plan for us, a run of keys is one request.
PAUSE_BEFORE_ASKING_S = 0.25
# When the cluster changes faster than it can be planned on, planning rests between runs.
REST_PER_SECOND_PLANNED, LONGEST_REST_S = 4, 3


class Replanner:
    def __init__(
        self, app: Services, cluster: Cluster, report: Callable[[Plan | NomadtuiError], None]
    ) -> None:
        self._app, self.cluster, self._report = app, cluster, report
        self._latest = Latest(app, self._ended)
        self._waiting: tuple[ClusterState, Draft] | None = None  # for the run under way to end
        self._rest: Timer | None = None
        self._for_an_edit = False

    def plan(self, state: ClusterState, draft: Draft) -> None:
        """Plan an edited draft at once, and give up any planning that is under way."""
        self._start(state, draft, for_an_edit=True)

    def refresh(self, state: ClusterState, draft: Draft) -> None:
        """Plan again because the cluster has changed.

        Planning that is under way ends first, or a busy cluster would never get a plan.
        """
        if self._latest.channel or self._rest:
            self._waiting = state, draft
        else:
            self._start(state, draft, for_an_edit=False)

    def stop(self) -> None:
        self._latest.stop()
        if self._rest:
            self._rest.stop()
        self._waiting = self._rest = None

    def _start(self, state: ClusterState, draft: Draft, *, for_an_edit: bool) -> None:
        self.stop()
        self._for_an_edit = for_an_edit
        if draft.changes:
            self._latest.start(partial(self._work, self.cluster, state, draft, for_an_edit))
        else:
            self._report(Plan(state, "fits", "Nothing is staged"))

    def _work(
        self,
        cluster: Cluster,
        state: ClusterState,
        draft: Draft,
        show_early: bool,
        channel: Channel,
    ) -> None:
        def make_plan(state: ClusterState) -> Plan:
            if state.unseen_nodes:
                time.sleep(PAUSE_BEFORE_ASKING_S)
                if channel.should_stop():
                    raise planner.Stopped
                return cluster.own_plan(state, draft)
            plan = planner.plan(state, draft, should_stop=channel.should_stop)
            if plan.checking and show_early:
                channel.send(self._report, plan)
                time.sleep(PAUSE_BEFORE_CHECK_S)
            if plan.checking:
                plan = planner.check(plan, draft, should_stop=channel.should_stop)
            return plan

        try:
            channel.send(self._report, answer_on(cluster, make_plan, draft, first=state))
        except NomadtuiError as error:
            channel.send(self._report, error)

    def _ended(self) -> None:
        if self._waiting and self._for_an_edit:
            self._start_waiting()
        elif self._waiting:
            rest_s = min(LONGEST_REST_S, REST_PER_SECOND_PLANNED * self._latest.took_s)
            self._rest = self._app.set_timer(rest_s, self._start_waiting)

    def _start_waiting(self) -> None:
        if self._waiting:
            self._start(*self._waiting, for_an_edit=False)
