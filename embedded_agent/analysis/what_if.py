"""The cluster that a question is about, once the staged changes have been made."""

from typing import NamedTuple

from embedded_agent.model.draft import Draft
from embedded_agent.model.notice import Notice, texts
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.planner import preview
from embedded_agent.scheduler.simulation import ShouldStop


class Supposed(NamedTuple):
    state: ClusterState
    before: ClusterState | None = None  # if there are changes
    problem: str = ""  # if they do not fit themselves

    @property
    def notices(self) -> tuple[Notice, ...]:
        if not self.problem:
            return self.state.notices
        return Notice("changes-do-not-fit", self.problem, decides=True), *self.state.notices

    @property
    def warnings(self) -> tuple[str, ...]:
        return texts(self.notices)


def supposing(state: ClusterState, draft: Draft, should_stop: ShouldStop | None = None) -> Supposed:
    if not draft.changes:
        return Supposed(state)
    plan = preview(state, draft, should_stop)
    if plan.verdict == "fits":
        return Supposed(plan.after, state)
    verb = "may not" if plan.verdict == "may-not-fit" else "do not"
    return Supposed(plan.after, state, f"The changes themselves {verb} fit. {plan.headline}.")
