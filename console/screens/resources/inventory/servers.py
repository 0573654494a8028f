"""The servers of every region, and which of them lead."""

from collections.abc import Iterator

from console.clusters.inventory.records import Server
from console.screens.listing import cells
from console.screens.listing.view import AS_GIVEN, Page, Panel, Source, View
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.facts import Fact, Facts
from widgets.lines import Line, Piece, Span, muted
from widgets.table.columns import Column

WORKING = ("healthy", "alive")


def _role(server: Server) -> str:
    if server.is_leader:
        return "leader"
    if server.status in ("left", "failed") and server.is_voter is None:
        return ""
    return "non-voter" if server.is_voter is False else "follower"


def _shown_role(server: Server) -> Line:
    if server.is_leader:
        return Span(f"{UNICODE.marked} leader", "accent", bold=True)
    return muted(f"  {_role(server)}")


def region_line(servers: list[Server]) -> Line:
    """Who leads one region's servers, and how many of them it could lose."""
    leader = next((each for each in servers if each.is_leader), None)
    voters = [each for each in servers if _role(each) in ("leader", "follower")]
    members = [each for each in servers if each.status != "left"]
    working = sum(each.status in WORKING for each in members)
    count = f"{working} of {plural(len(members), 'server')} up"
    if not leader:
        return [Span(f"{UNICODE.bad} no leader that answers", "error", True), f", {count}"]
    led: list[Piece] = [Span(leader.name, bold=True), f" leads, {count}"]
    if leader.is_voter is None:  # without autopilot's view, the voters are not known
        return led
    spare = sum(each.status in WORKING for each in voters) - (len(voters) // 2 + 1)
    if spare > 0:
        return [*led, muted(f", {spare} can be lost")]
    return [*led, Span(", none can be lost", "warning")]


def _servers(source: Source) -> list[Server]:
    """Those of the open region come first."""
    here, servers = source.cluster.identity.region, source.ask("servers", source.inventory.servers)
    return sorted(servers.get(), key=lambda s: (s.region != here, s.region, cells.natural(s.name)))


def _regions(source: Source) -> Iterator[Fact]:
    servers = _servers(source)
    for region in dict.fromkeys(each.region for each in servers):
        yield Fact(region, region_line([s for s in servers if s.region == region]), wide=True)


COLUMNS: list[Column[Server]] = [
    cells.name_column("Server", lambda row: row.name),
    Column("Role", _role, _shown_role),
    cells.status_column(lambda row: row.status),
    cells.text_column("Region", lambda row: row.region, spare=1),
    cells.text_column("DC", lambda row: row.datacenter, spare=3),
    Column("Address", lambda row: row.address, role="primary"),
    Column("Version", lambda row: row.version),
    cells.text_column("Contact", lambda row: row.last_contact, spare=4),
    cells.time_column("Stable for", lambda row: row.stable_since, cells.age, spare=2),
]


def all_servers() -> Page[None]:
    view = View(
        "Servers",
        COLUMNS,
        _servers,
        key=lambda row: (row.region, row.name),
        order=AS_GIVEN,
        copied=lambda row: row.address,
    )
    return Page("Servers", [view], [Panel("Regions", Facts, lambda source: list(_regions(source)))])
