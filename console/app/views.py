"""The views that `:`, the tabs and the palette lead to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from textual.binding import Binding

from console.screens.analyses.headroom import HeadroomScreen
from console.screens.analyses.maintenance import MaintenanceScreen
from console.screens.analyses.pinning import PinningScreen
from console.screens.analyses.resilience import ResilienceScreen
from console.screens.analyses.why import WhyScreen
from console.screens.cores import CoresScreen
from console.screens.fleet import FleetView
from console.screens.frame import Frame
from console.screens.links import AllocationLink, JobLink, Link, NodeLink
from console.screens.listing.screen import screen_for
from console.screens.listing.view import Action, Page, View
from console.screens.resources.allocation_actions import ALLOCATION_ACTIONS
from console.screens.resources.allocation_page import allocation_page
from console.screens.resources.allocations import all_allocations
from console.screens.resources.commits import all_commits
from console.screens.resources.deployments import DEPLOYMENT_ACTIONS, all_deployments
from console.screens.resources.drift import DRIFT_ACTIONS, drift_view
from console.screens.resources.evaluations import all_evaluations
from console.screens.resources.events import event_stream
from console.screens.resources.job_actions import JOB_ACTIONS
from console.screens.resources.job_page import GROUP_ACTIONS, job_page
from console.screens.resources.job_rows import SHOW_JOB
from console.screens.resources.jobs import all_jobs
from console.screens.resources.node_actions import NODE_ACTIONS
from console.screens.resources.node_page import node_page
from console.screens.resources.nodes import all_nodes
from console.screens.resources.overview import overview
from console.screens.resources.services import all_services
from console.screens.resources.versions import VERSION_ACTIONS


class Entry(NamedTuple):
    name: str
    title: str
    aliases: tuple[str, ...]
    make: Callable[[], View[Any] | Page[Any] | Frame]

    def open(self) -> Frame:
        return screen_for(self.make())


VIEWS = (
    Entry("nodes", "Nodes", ("node", "no", "clients"), all_nodes),
    Entry("jobs", "Jobs", ("job",), all_jobs),
    Entry("allocs", "Allocs", ("allocations", "alloc"), all_allocations),
    Entry("events", "Events", ("event", "ev"), event_stream),
    Entry("overview", "Overview", ("home", "top"), overview),
    Entry("fleet", "Fleet", ("map",), FleetView),
    Entry("deployments", "Deploys", ("deploys", "dp"), all_deployments),
    Entry("evaluations", "Evals", ("evals",), all_evaluations),
    Entry("services", "Services", ("service", "svc"), all_services),
    Entry("history", "History", ("commits",), all_commits),
    Entry("drift", "Drift", ("files", "repository"), drift_view),
    Entry("cores", "Cores", ("numa",), CoresScreen),
    Entry("pinning", "Pinning", ("cores --problems", "audit"), PinningScreen),
    Entry("why", "Why", (), WhyScreen),
    Entry("headroom", "Headroom", ("capacity",), HeadroomScreen),
    Entry("resilience", "Resilience", (), ResilienceScreen),
    Entry("maintenance", "Maintenance", (), MaintenanceScreen),
)


def page_for(link: Link) -> Frame:
    match link:
        case JobLink():
            return screen_for(job_page(*link))
        case AllocationLink():
            return screen_for(allocation_page(*link))
        case NodeLink():
            return screen_for(node_page(*link))


def bindings() -> list[Binding]:
    """Those of every action. Views hold them, so no screen's class lists them."""
    actions: tuple[Action[Any], ...] = (
        *JOB_ACTIONS,
        *GROUP_ACTIONS,
        *VERSION_ACTIONS,
        *DEPLOYMENT_ACTIONS,
        *ALLOCATION_ACTIONS,
        *NODE_ACTIONS,
        *DRIFT_ACTIONS,
        SHOW_JOB,
    )
    return [action.binding for action in actions]
