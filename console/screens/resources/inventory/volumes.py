"""CSI volumes and host volumes, with the allocations that claim them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from console.clusters.inventory.records import Claim, Volume
from console.screens.links import AllocationLink, NodeLink
from console.screens.listing import cells
from console.screens.listing.answers import Pending
from console.screens.listing.view import Action, Page, Panel, Source, View
from console.screens.protocol import Console
from console.screens.resources.job_rows import SHOW_JOB
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural
from widgets.facts import Fact, Facts
from widgets.table.columns import Column

EVERY_S = 5
MOST_JOBS_READ = 100  # to count the claims on host volumes; beyond it, only a volume's page does


class VolumeRow(NamedTuple):
    volume: Volume
    node_name: str
    claims: str


class ClaimRow(NamedTuple):
    claim: Claim
    allocation: Allocation | None  # None once it has been collected
    node_name: str

    @property
    def job(self) -> JobKey:
        return self.claim.job

    @property
    def name(self) -> str:
        return self.allocation.name if self.allocation else f"{self.job.id}.{self.claim.group}"


def _host_volumes(source: Source, dynamic: Iterable[Volume]) -> list[Volume]:
    """The servers list the dynamic ones. Only their nodes know the paths, and the static ones."""
    found = {each.id: each for each in dynamic}
    for node in source.state.nodes.values():
        for name, own in node.host_volumes.items():
            if own.id in found:
                found[own.id] = structs.replace(found[own.id], location=own.path)
            elif not own.id or source.namespace == "*":
                volume_id = own.id or f"{node.id}/{name}"
                found[volume_id] = Volume(
                    "dynamic host" if own.id else "static host",
                    volume_id,
                    name,
                    node.status,
                    node_id=node.id,
                    location=own.path,
                    access="read-only" if own.read_only else "",
                )
    return list(found.values())


def _live_on(state: ClusterState, volume: Volume) -> list[Allocation]:
    return [each for each in state.allocations_on(volume.node_id) if each.holds_resources]


def host_claims(state: ClusterState, volume: Volume) -> list[Claim]:
    """Nomad records only the sticky ones. The rest is in the jobs of what runs on its node."""
    claims = {each.alloc_id: each for each in volume.sticky_claims}
    live = _live_on(state, volume)
    state.require_specs(each.job for each in live)
    for each in live:
        job = state.job_of(each) or state.jobs.get(each.job)
        group = job.group(each.group) if job else None
        if group is None:
            continue
        index = each.name[each.name.rindex("[") :]
        for request in group.volumes.values():
            source = request.source + index if request.per_alloc else request.source
            if request.type != "csi" and source == volume.name:
                claim = Claim(
                    each.job, each.group, each.id, "read" if request.read_only else "write"
                )
                claims.setdefault(each.id, claim)
    return list(claims.values())


def _in_words(writers: int, readers: int, sticky: int = 0) -> str:
    counts = {"writer": writers, "reader": readers}
    words = [plural(count, noun) for noun, count in counts.items() if count]
    return ", ".join([*words, f"{sticky:,} sticky"] if sticky else words)


def _host_rows(state: ClusterState, volumes: list[Volume]) -> Iterator[VolumeRow]:
    unread = state.unread(each.job for volume in volumes for each in _live_on(state, volume))
    is_counted = len(unread) <= MOST_JOBS_READ
    if is_counted:
        state.require_specs(unread)
    for volume in volumes:
        claims = "?"
        if is_counted:
            modes: list[str] = [each.mode for each in host_claims(state, volume)]
            claims = _in_words(*map(modes.count, ("write", "read", "sticky")))
        yield VolumeRow(volume, state.node_name(volume.node_id), claims)


def _rows(source: Source) -> list[VolumeRow]:
    """What the token may not list is named on the table's edge, or in its place if it is empty."""
    inventory, namespace = source.inventory, source.namespace
    csi = source.ask("CSI volumes", lambda: inventory.csi_volumes(namespace), EVERY_S)
    dynamic = source.ask("host volumes", lambda: inventory.dynamic_host_volumes(namespace), EVERY_S)
    rows = [VolumeRow(v, "", _in_words(v.writers, v.readers)) for v in csi.value or ()]
    rows += _host_rows(source.state, _host_volumes(source, dynamic.value or ()))
    if not rows:
        csi.get()
        dynamic.get()
    return rows


def _facts(row: VolumeRow) -> list[Fact]:
    volume = row.volume
    texts = {
        "namespace": volume.namespace,
        "plugin": volume.plugin,
        "node": row.node_name,
        "access": volume.access,
        "capacity": cells.memory(volume.capacity_mb) if volume.capacity_mb else "",
        "topology" if volume.kind == "csi" else "path": volume.location,
    }
    known = (Fact(label, text) for label, text in texts.items() if text)
    return [Fact("status", cells.status(volume.status)), Fact("kind", volume.kind), *known]


CLAIM_COLUMNS: list[Column[ClaimRow]] = [
    cells.name_column("Allocation", lambda row: row.name),
    cells.id_column(lambda row: row.claim.alloc_id, spare=1),
    Column("Claim", lambda row: row.claim.mode, role="primary"),
    cells.status_column(lambda row: row.allocation.status if row.allocation else "gone"),
    cells.text_column("Node", lambda row: row.node_name),
]


def _page(opened: VolumeRow) -> Page[VolumeRow]:
    def current(source: Source) -> VolumeRow:
        try:
            return next((row for row in _rows(source) if _key(row) == _key(opened)), opened)
        except Pending:
            return opened

    def rows(source: Source) -> Iterator[ClaimRow]:
        state, volume = source.state, current(source).volume
        if volume.kind == "csi":
            claims = source.ask("claims", lambda: source.inventory.csi_claims(volume)).get()
        else:
            claims = host_claims(state, volume)
        for claim in claims:
            held_by = next(
                (a for a in state.allocations_of(claim.job) if a.id == claim.alloc_id), None
            )
            yield ClaimRow(claim, held_by, state.node_name(held_by.node_id) if held_by else "")

    claims = View(
        "Claims",
        CLAIM_COLUMNS,
        rows,
        key=lambda row: row.claim,
        empty="No allocation claims it.",
        opens=lambda row: AllocationLink(row.job, row.claim.alloc_id),
        actions=[SHOW_JOB],
        copied=lambda row: row.claim.alloc_id,
    )
    name = opened.volume.name
    panel = Panel(name, Facts, lambda source: _facts(current(source)))
    return Page(name, [claims], [panel], lambda _: opened, [SHOW_NODE])


def _show_node(app: Console, rows: Sequence[VolumeRow]) -> None:
    row = rows[0]
    if not row.volume.node_id:
        raise NomadtuiError("a CSI volume belongs to no node; its claims name theirs")
    app.workspace.state.require_nodes()
    app.open_page(NodeLink(row.volume.node_id, row.node_name, "Volumes"))


def _key(row: VolumeRow) -> tuple[str, str]:
    return row.volume.namespace, row.volume.id


SHOW_NODE = Action("volume.node", "n", "node", "go to a host volume's node", _show_node, True)
COLUMNS: list[Column[VolumeRow]] = [
    cells.name_column("Volume", lambda row: row.volume.name),
    Column("Kind", lambda row: row.volume.kind),
    cells.text_column("Namespace", lambda row: row.volume.namespace, spare=4),
    cells.status_column(lambda row: row.volume.status),
    Column("Claims", lambda row: row.claims, lambda row: row.claims or cells.NOTHING),
    cells.text_column("Node", lambda row: row.node_name, spare=1),
    cells.amount_column("Size", lambda row: row.volume.capacity_mb, cells.memory, spare=3),
    cells.text_column("Plugin", lambda row: row.volume.plugin, spare=2),
    cells.text_column("Access", lambda row: row.volume.access, spare=6),
    cells.text_column("Where", lambda row: row.volume.location, spare=5),
]


def all_volumes() -> View[VolumeRow]:
    return View(
        "Volumes",
        COLUMNS,
        _rows,
        key=_key,
        opens=_page,
        actions=[SHOW_NODE],
        raw=lambda _, row: row.volume,
    )
