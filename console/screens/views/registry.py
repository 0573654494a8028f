"""The views that `:`, the tabs and the palette lead to. Each is imported when it is opened."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from textual.binding import Binding

    from console.screens.frame import Frame
    from console.screens.views.view import Action


class Entry(NamedTuple):
    name: str
    title: str
    aliases: tuple[str, ...]
    maker: str  # below `console.screens`: what returns a `View`, or a screen of its own

    def open(self) -> Frame:
        from console.screens.views.listing import screen_for

        return screen_for(resolve_name(f"console.screens.{self.maker}")())


VIEWS = (
    Entry("nodes", "Nodes", ("node", "no", "clients"), "views.nodes:all_nodes"),
    Entry("jobs", "Jobs", ("job",), "views.jobs:all_jobs"),
    Entry("allocs", "Allocs", ("allocations", "alloc"), "views.allocations:all_allocations"),
    Entry("events", "Events", ("event", "ev"), "views.events:event_stream"),
    Entry("overview", "Overview", ("home", "top"), "views.overview:overview"),
    Entry("fleet", "Fleet", ("map",), "fleet:FleetView"),
    Entry("deployments", "Deploys", ("deploys", "dp"), "views.deployments:all_deployments"),
    Entry("evaluations", "Evals", ("evals",), "views.evaluations:all_evaluations"),
    Entry("services", "Services", ("service", "svc"), "views.services:all_services"),
    Entry("history", "History", ("commits",), "views.commits:all_commits"),
    Entry("why", "Why", (), "answers.why:WhyScreen"),
    Entry("headroom", "Headroom", ("capacity",), "answers.headroom:HeadroomScreen"),
    Entry("resilience", "Resilience", (), "answers.resilience:ResilienceScreen"),
    Entry("maintenance", "Maintenance", (), "answers.maintenance:MaintenanceScreen"),
)


def bindings() -> list[Binding]:
    """Those of every action. Views hold them, so no screen's class lists them."""
    from console.screens.views import (
        allocation_actions,
        deployments,
        job_actions,
        job_page,
        links,
        node_actions,
        versions,
    )

    actions: tuple[Action[Any], ...] = (
        *job_actions.JOB_ACTIONS,
        *job_page.GROUP_ACTIONS,
        *versions.VERSION_ACTIONS,
        *deployments.DEPLOYMENT_ACTIONS,
        *allocation_actions.ALLOCATION_ACTIONS,
        *node_actions.NODE_ACTIONS,
        links.SHOW_JOB,
    )
    return [action.binding for action in actions]
