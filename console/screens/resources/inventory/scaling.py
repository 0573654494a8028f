"""Scaling policies, and what has scaled their groups."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from console.clusters.inventory.records import ScalingEvent, ScalingPolicy
from console.clusters.jobs import job_in
from console.screens.listing import cells
from console.screens.listing.view import NEWEST_FIRST, Action, Page, Panel, Source, View
from console.screens.protocol import Console
from console.screens.resources.allocations import allocations_view
from console.screens.resources.job_actions import ask_count
from console.screens.resources.job_rows import SHOW_JOB
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.facts import Fact, Facts
from widgets.gauges import Meter
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column

EVERY_S = 10


class PolicyRow(NamedTuple):
    policy: ScalingPolicy
    running: int

    @property
    def job(self) -> JobKey:
        return self.policy.job

    @property
    def target(self) -> str:
        return ".".join(filter(None, (self.job.id, self.policy.group, self.policy.task)))

    @property
    def status(self) -> str:
        if not self.policy.enabled:
            return "disabled"
        is_full = self.policy.type == "horizontal" and self.running >= self.policy.most
        return "at its max" if is_full else "enabled"


def _allocations(state: ClusterState, policy: ScalingPolicy) -> list[Allocation]:
    return [each for each in state.allocations_of(policy.job) if each.group == policy.group]


def _row(state: ClusterState, policy: ScalingPolicy) -> PolicyRow:
    own = _allocations(state, policy)
    return PolicyRow(policy, sum(each.live and each.status == "running" for each in own))


def _rows(source: Source) -> Iterator[PolicyRow]:
    inventory, namespace = source.inventory, source.namespace
    policies = source.ask("policies", lambda: inventory.scaling_policies(namespace), EVERY_S)
    return (_row(source.state, each) for each in policies.get())


def _share(row: PolicyRow) -> float:
    """The limits of a vertical policy are no counts."""
    is_counted = row.policy.type == "horizontal" and row.policy.most
    return min(1, row.running / row.policy.most) if is_counted else 0


def _terms(row: PolicyRow) -> list[Line]:
    terms = {key: json.dumps(value, ensure_ascii=False) for key, value in row.policy.policy.items()}
    return cells.meta_lines(terms) or [muted("It has no policy block for an autoscaler.")]


def _facts(row: PolicyRow) -> list[Fact]:
    return [
        Fact("status", cells.status(row.status)),
        Fact("running", f"{row.running:,}"),
        Fact("type", row.policy.type),
        Fact("allowed", f"{row.policy.least:,} to {row.policy.most:,}"),
    ]


def _change(event: ScalingEvent) -> Line:
    if event.is_error:
        return Span(f"{UNICODE.bad} error", "error")
    if event.count is None:
        return cells.NOTHING
    role = "gain" if event.count > event.previous else "loss"
    return Span(f"{event.previous:,} {UNICODE.arrow} {event.count:,}", role, bold=True)


def _change_in_words(event: ScalingEvent) -> str:
    if event.count is None:
        return "error" if event.is_error else ""
    return f"{event.previous} to {event.count}"


EVENT_COLUMNS: list[Column[ScalingEvent]] = [
    cells.time_column("Time", lambda event: event.time),
    Column("Count", _change_in_words, _change),
    Column("Message", lambda event: event.message),
]


def _page(row: PolicyRow) -> Page[PolicyRow]:
    policy = row.policy
    events = View(
        "Events",
        EVENT_COLUMNS,
        lambda source: source.ask("events", lambda: source.inventory.scaling_events(policy)).get(),
        key=lambda event: event.time,
        empty="Nothing has scaled this group.",
        order=NEWEST_FIRST,
        raw=lambda _, event: event,
    )
    allocations = allocations_view(lambda source: _allocations(source.state, policy))
    panel = Panel(row.target, Facts, lambda source: _facts(_row(source.state, policy)))
    return Page(row.target, [events, allocations], [panel], lambda _: row, POLICY_ACTIONS)


def _scale(app: Console, rows: Sequence[PolicyRow]) -> None:
    jobs = [(job_in(app.workspace.state, row.job), row.policy.group) for row in rows]
    ask_count(app, [(job, group) for job, name in jobs if (group := job.group(name))])


POLICY_ACTIONS: tuple[Action[PolicyRow], ...] = (
    Action("scaling.scale", "S", "scale", "scale the policy's group", _scale, True),
    SHOW_JOB,
)
COLUMNS: list[Column[PolicyRow]] = [
    cells.name_column("Group", lambda row: row.target),
    cells.namespace_column(lambda row: row.job, spare=2),
    cells.status_column(lambda row: row.status),
    cells.count_column("Min", lambda row: row.policy.least),
    cells.count_column("Running", lambda row: row.running),
    cells.count_column("Max", lambda row: row.policy.most),
    Column("Of max", _share, lambda row: [Meter(_share(row))], searched=False, spare=1),
    cells.text_column("Type", lambda row: row.policy.type, spare=3),
]


def all_policies() -> View[PolicyRow]:
    return View(
        "Scaling",
        COLUMNS,
        _rows,
        key=lambda row: (row.job, row.target, row.policy.type),
        empty="No group has a scaling block.",
        opens=_page,
        actions=POLICY_ACTIONS,
        detail=_terms,
        detail_title="Policy",
        raw=lambda _, row: row.policy,
    )
