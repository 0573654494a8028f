"""The views that `:`, the tabs and the palette lead to, and the pages and dialogs behind keys.

Each is named as MODULE:FUNCTION below `console.screens`, and is imported when it is first opened.
"""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from console.screens.frame import Frame
from console.screens.links import AllocationLink, CoresLink, JobLink, Link, NodeLink

PACKAGE = "console.screens"


class Entry(NamedTuple):
    name: str
    title: str
    aliases: tuple[str, ...]
    maker: str  # it gives a View, a Page or a screen

    @property
    def is_a_list(self) -> bool:
        return self.maker.startswith("resources.")

    def open(self) -> Frame:
        return _screen(self.maker)


VIEWS = (
    Entry("nodes", "Nodes", ("node", "no", "clients"), "resources.nodes:all_nodes"),
    Entry("jobs", "Jobs", ("job",), "resources.jobs:all_jobs"),
    Entry("allocs", "Allocs", ("allocations", "alloc"), "resources.allocations:all_allocations"),
    Entry("overview", "Overview", ("home", "top", "problems"), "resources.overview:Overview"),
    Entry("events", "Events", ("event", "ev"), "resources.events:event_stream"),
    Entry("fleet", "Fleet", ("map",), "fleet:FleetView"),
    Entry("deployments", "Deploys", ("deploys", "dp"), "resources.deployments:all_deployments"),
    Entry("evaluations", "Evals", ("evals",), "resources.evaluations:all_evaluations"),
    Entry("services", "Services", ("service", "svc"), "resources.services:all_services"),
    Entry("variables", "Variables", ("vars", "var"), "resources.inventory.variables:all_variables"),
    Entry("volumes", "Volumes", ("vol", "csi"), "resources.inventory.volumes:all_volumes"),
    Entry("servers", "Servers", ("leader",), "resources.inventory.servers:all_servers"),
    Entry("pools", "Pools", ("node-pools",), "resources.inventory.pools:all_pools"),
    Entry("namespaces", "Namespaces", ("ns",), "resources.inventory.namespaces:all_namespaces"),
    Entry("scaling", "Scaling", ("policies",), "resources.inventory.scaling:all_policies"),
    Entry("scheduler", "Scheduler", ("preemption",), "resources.inventory.scheduler:all_settings"),
    Entry("search", "Search", ("find",), "resources.search:SearchScreen"),
    Entry("history", "History", ("commits",), "resources.commits:all_commits"),
    Entry("drift", "Drift", ("files", "repository"), "resources.drift:drift_view"),
    Entry("cores", "Cores", ("numa",), "cores:CoresScreen"),
    Entry("pinning", "Pinning", ("cores --problems", "audit"), "analyses.pinning:PinningScreen"),
    Entry("why", "Why", (), "analyses.why:WhyScreen"),
    Entry("headroom", "Headroom", (), "analyses.headroom:HeadroomScreen"),
    Entry("capacity", "Capacity", ("buy",), "analyses.capacity:CapacityScreen"),
    Entry("rightsize", "Rightsize", ("usage",), "analyses.rightsizing:RightsizingScreen"),
    Entry("resilience", "Resilience", (), "analyses.resilience:ResilienceScreen"),
    Entry("maintenance", "Maintenance", (), "analyses.maintenance:MaintenanceScreen"),
    Entry("rebalance", "Rebalance", ("balance", "pack"), "analyses.rebalance:RebalanceScreen"),
    Entry("run", "Run", ("runs",), "run:RunScreen"),
)
PAGES = {
    JobLink: "resources.job_page:job_page",
    AllocationLink: "resources.allocation_page:allocation_page",
    NodeLink: "resources.node_page:node_page",
    CoresLink: "cores:CoresScreen",
}
COMMIT_DIALOG, WRITE_BACK = "commit.dialog:CommitDialog", "plan.writing:write_back"


def named(maker: str) -> Any:
    return resolve_name(f"{PACKAGE}.{maker}")


def page_for(link: Link) -> Frame:
    return _screen(PAGES[type(link)], *link)


def _screen(maker: str, *arguments: object) -> Frame:
    from console.screens.listing.screen import screen_for

    return screen_for(named(maker)(*arguments))
