"""What a plan comes to, in a badge and a line or two."""

from collections import Counter
from dataclasses import dataclass
from typing import get_args

from embedded_agent.model.plan import ActionKind, Plan
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.lines import Gauge, Line, Span, fit, muted
from widgets.rows import joined

_MARKS = {"fits": UNICODE.good, "may-not-fit": UNICODE.doubtful, "does-not-fit": UNICODE.bad}
_AWAITING = "The canaries then wait for promotion. The verdict covers what follows"


@dataclass(frozen=True)
class Alarm(Gauge):
    """A band across the whole line."""

    text: str

    def draw(self, width: int) -> list[Span]:
        return [Span(span.text, "badge error") for span in fit(self.text.center(width), width)]


def badge(plan: Plan) -> Span:
    if plan.checking:
        return Span(f" {UNICODE.busy} checking ", "badge muted")
    if plan.verdict == "unverified":
        return Span(f" {UNICODE.doubtful} UNVERIFIED ", "badge warning")
    words = plan.verdict.replace("-", " ").upper()
    return Span(f" {_MARKS[plan.verdict]} {words} ", f"badge {plan.verdict}")


def summary(plan: Plan) -> list[Line]:
    """The lines under the badge, worst news first. A plan that fits needs only its tally."""
    if plan.state.unseen_nodes:
        return [Span(plan.headline, "foreground" if plan.may_go_ahead else plan.verdict, True)]
    if plan.checking or (plan.lost and plan.verdict == "does-not-fit"):
        return [*_alarm(plan), tally(plan)]
    if plan.verdict != "fits":
        return [*_alarm(plan), Span(plan.headline, plan.verdict, True), tally(plan)]
    if not plan.actions:
        return [Span(plan.headline, bold=True)]
    if any(group.awaiting_promotion for group in plan.outcome):
        return [tally(plan), Span(_AWAITING, "accent")]
    return [tally(plan)]


def _alarm(plan: Plan) -> list[Line]:
    if not plan.lost:
        return []
    words = f"{plural(plan.lost, 'running allocation')} lost".upper()
    sure = plan.verdict == "does-not-fit"
    if not any(each.lost for each in plan.immediate_failures):
        words += " ONCE PROMOTED"
    words += ", WITH NOWHERE TO GO" if sure else " IN THIS RUN"
    return [Alarm(f"{UNICODE.bad}  {words}  {UNICODE.bad}")]


def tally(plan: Plan) -> Line:
    verb = "restarts" if plan.restarts == 1 else "restart"
    restarts = f"{plural(plan.restarts, 'running allocation')} {verb}"
    counts = Counter(action.kind for action in plan.actions)
    parts: list[Line] = [
        Span(restarts, "replace", True) if plan.restarts else muted("nothing restarts"),
        *(
            Span(f"{getattr(UNICODE, kind)} {counts[kind]:,} {kind}", kind)
            for kind in get_args(ActionKind)
            if counts[kind]
        ),
    ]
    return joined(parts, Span(f" {UNICODE.dot} ", "faint"))
