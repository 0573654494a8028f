"""What a plan comes to, in a badge and a line or two."""

from collections import Counter
from typing import get_args

from embedded_agent.model.plan import ActionKind, Plan
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.lines import Gauge, Line, Span, fit, muted
from widgets.rows import joined

_MARKS = {"fits": UNICODE.good, "may-not-fit": UNICODE.doubtful, "does-not-fit": UNICODE.bad}
_AWAITING = "The canaries then wait for promotion. The verdict covers what follows"


class Alarm(Gauge, frozen=True):
    """A band across the whole line."""

    text: str

    def draw(self, width: int) -> list[Span]:
        return [Span(span.text, "badge error") for span in fit(self.text.center(width), width)]


def badge(plan: Plan) -> Span:
    if plan.checking:
        return Span(f" {UNICODE.busy} checking ", "badge muted")
    if plan.outages and plan.may_go_ahead:
        return Span(f" {UNICODE.warning} OUTAGE ", "badge error")
    if plan.verdict == "unverified":
        return Span(f" {UNICODE.doubtful} UNVERIFIED ", "badge warning")
    words = plan.verdict.replace("-", " ").upper()
    return Span(f" {_MARKS[plan.verdict]} {words} ", f"badge {plan.verdict}")


def summary(plan: Plan) -> list[Line]:
    """The lines under the badge, worst news first. A plan that fits needs only its tally."""
    return [*_outage_alarm(plan), *_verdict_lines(plan)]


def _verdict_lines(plan: Plan) -> list[Line]:
    if plan.state.unseen_nodes:
        return [Span(plan.headline, "foreground" if plan.may_go_ahead else plan.verdict, True)]
    if plan.checking or (plan.lost and plan.verdict == "does-not-fit"):
        return [*_loss_alarm(plan), tally(plan)]
    if plan.verdict != "fits":
        return [*_loss_alarm(plan), Span(plan.headline, plan.verdict, True), tally(plan)]
    if not plan.actions:
        return [Span(plan.headline, bold=True)]
    if any(group.awaiting_promotion for group in plan.outcome):
        return [tally(plan), Span(_AWAITING, "accent")]
    return [tally(plan)]


def _outage_alarm(plan: Plan) -> list[Line]:
    if not plan.outages:
        return []
    if len(plan.outages) == 1:
        words = plan.outages[0].text.removesuffix(".")
    else:
        words = f"{len(plan.outages):,} services go down: no instance is left running"
    return [Alarm(f"{UNICODE.warning}  {words.upper()}  {UNICODE.warning}")]


def _loss_alarm(plan: Plan) -> list[Line]:
    if not plan.lost:
        return []
    words = f"{plural(plan.lost, 'running allocation')} lost".upper()
    sure = plan.verdict == "does-not-fit"
    if not any(each.lost for each in plan.immediate_failures):
        words += " ONCE PROMOTED"
    words += ", WITH NOWHERE TO GO" if sure else " IN THIS RUN"
    return [Alarm(f"{UNICODE.bad}  {words}  {UNICODE.bad}")]


def tally(plan: Plan) -> Line:
    counts = Counter(action.kind for action in plan.actions)
    parts: list[Line] = [
        Span(f"{getattr(UNICODE, kind)} {counts[kind]:,} {kind}", kind)
        for kind in get_args(ActionKind)
        if counts[kind]
    ]
    return joined([_disruption(plan), *parts], Span(f" {UNICODE.dot} ", "faint"))


def _disruption(plan: Plan) -> Span:
    """What happens to running work. It reassures only if nothing stops either."""
    if plan.restarts:
        return Span(_running(plan.restarts, "restart"), "replace", True)
    stops = sum(each.kind in ("stop", "evict") and each.allocation.live for each in plan.actions)
    if stops:
        return Span(_running(stops, "stop"), "stop", True)
    return muted("nothing restarts")


def _running(count: int, verb: str) -> str:
    return f"{plural(count, 'running allocation')} {verb}{'s' if count == 1 else ''}"
