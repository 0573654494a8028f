"""Advice beside the plan: what would make it fit, how far each value can go, and what is used."""

from __future__ import annotations

from functools import partial

from msgspec import structs
from textual.binding import Binding
from textual.timer import Timer

from console.clusters.specs import answer_about
from console.session.drafting.sources import Sources
from console.session.usage import UsageWatch
from console.session.workspace import Workspace
from console.shell.latest import Channel, Latest
from console.shell.services import Services
from embedded_agent.analysis.editor_limits import editor_limits
from embedded_agent.analysis.suggestions.nearest_fit import Suggestion, smallest_first, suggestions
from embedded_agent.model.draft import Draft, JobField, RunJob
from embedded_agent.model.plan import Plan
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.rows import joined

PAUSE_S = 0.3  # so that it does not compete with a run of keys
# On a busy cluster, advising again for others' changes takes at most a tenth of the time.
LEAST_REST_S, REST_PER_SECOND = 5, 9
NAMED_IN_THE_PLAN = 3

# The keys that the advice names.
WHY = Binding("w", "app.go('why')", "why", id="plan.why",
              tooltip="why it fits or not, node by node, and what would make it fit")  # fmt: skip
NEAREST_FIT = Binding("f", "nearest_fit", "fit", id="plan.nearest_fit",
                      tooltip="stage the nearest change that makes it fit")  # fmt: skip


class Advisor:
    """Used from the UI loop alone."""

    def __init__(
        self, app: Services, workspace: Workspace, sources: Sources, usage: UsageWatch
    ) -> None:
        self._app, self._workspace, self._sources = app, workspace, sources
        self._latest = Latest(app, self._planned)
        self.usage = usage
        self._timer: Timer | None = None
        self._advised: Plan | None = None  # of the draft as it is now
        self.suggestions: list[Suggestion] = []
        self.searching = False  # for more of them

    @property
    def busy(self) -> bool:
        """Whether the first advice on this draft is still to come, or under way."""
        workspace = self._workspace
        due = workspace.planning or (workspace.plan is not None and self._advised is None)
        return due or self._latest.channel is not None or self.usage.is_awaited

    def start(self) -> None:
        self._workspace.draft_changed.subscribe(self._app, self._forget, immediate=True)
        self._workspace.plan_changed.subscribe(self._app, self._planned, immediate=True)
        self.usage.start()

    def stop(self) -> None:
        self._latest.stop()
        if self._timer:
            self._timer.stop()
        self._timer = None

    def stage(self, suggestion: Suggestion) -> None:
        if self._sources.broken:
            self._app.tell("The job's source has a mistake. Mend it or undo it first.", "warning")
            return
        self._workspace.stage(*suggestion.changes)
        self._app.tell(f"Staged {suggestion.words}")

    def stage_nearest(self) -> None:
        if self.suggestions:
            self.stage(self.suggestions[0])

    def _forget(self, _: None = None) -> None:
        self.stop()
        self._advised, self.suggestions, self.searching = None, [], False
        self._advise(limits={}, lines=())
        self.usage.show()
        self._planned()

    def _planned(self, _: None = None) -> None:
        plan = self._workspace.plan
        if self._workspace.planning or not plan or plan.checking or plan is self._advised:
            return
        overturned = self._advised is None or self._advised.verdict != plan.verdict
        if overturned and self._advised:
            self._forget()
        elif not (self._timer or self._latest.channel):
            rest = max(LEAST_REST_S, REST_PER_SECOND * self._latest.took_s)
            self._timer = self._app.set_timer(PAUSE_S if overturned else rest, self._begin)

    def _begin(self) -> None:
        workspace, self._timer = self._workspace, None
        if workspace.planning or not (plan := workspace.plan) or plan.checking:
            return
        afresh, self._advised = self._advised is None, plan
        cluster, draft = workspace.cluster, workspace.previewed
        run = next((each for each in draft.jobs if each is workspace.run), None)
        if (plan.failed_runs or run) and not plan.state.unseen_nodes:
            if afresh:
                self._suggest([], searching=bool(plan.failed_runs))

            def work(channel: Channel) -> None:
                advise = partial(self._work, draft=draft, run=run, afresh=afresh, channel=channel)
                answer_about(cluster, plan, draft, advise)

            self._latest.start(work)

    def _work(
        self, plan: Plan, draft: Draft, run: RunJob | None, afresh: bool, channel: Channel
    ) -> None:
        """First advice is shown piece by piece. Later advice replaces it whole, with no flicker."""
        found: list[Suggestion] = []
        for suggestion in suggestions(plan, draft, channel.should_stop):
            found.append(suggestion)
            if afresh:
                channel.send(self._suggest, list(found), True)
        channel.send(self._suggest, smallest_first(found), False)
        if run is None:
            return
        limits: dict[JobField, str] = {}
        for field, most, planned in editor_limits(plan, draft, run, channel.should_stop):
            limits[field] = f"{UNICODE.at_most} {'' if planned else '~'}{most}"
            if afresh:
                channel.send(partial(self._advise, limits=dict(limits)))
        channel.send(partial(self._advise, limits=limits))

    def _suggest(self, found: list[Suggestion], searching: bool) -> None:
        self.suggestions, self.searching = found, searching
        failing = self._advised is not None and self._advised.failed_runs > 0
        self._advise(lines=(self._line(),) if failing else ())

    def _line(self) -> Line:
        if not self.suggestions and self.searching:
            return muted(f"{UNICODE.busy} Looking for what would fit{UNICODE.ellipsis}")
        if not self.suggestions:
            return muted("No single change is sure to make it fit.")
        named: list[Line] = [
            [
                Span(each.words, "success", True),
                muted(f" (evicts {len(each.evicted):,})" if each.evicted else ""),
            ]
            for each in self.suggestions[:NAMED_IN_THE_PLAN]
        ]
        return [
            Span(f"{UNICODE.good} ", "success", True),
            "It fits with ",
            *joined(named, ", or with "),
            UNICODE.ellipsis if self.searching else ".",
            muted(f"  {self._key(NEAREST_FIT)} stages the first, {self._key(WHY)} tells why"),
        ]

    def _key(self, binding: Binding) -> str:
        return self._app.keymap.get(binding.id or "", binding.key).partition(",")[0]

    def _advise(self, **parts: object) -> None:
        advice = structs.replace(self._workspace.advice, **parts)
        if advice != self._workspace.advice:
            self._workspace.advise(advice)
