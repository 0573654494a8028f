"""What the header says: which cluster this is, how current, and where the operator is."""

import time
from collections.abc import Iterator, Sequence

from textual.color import Color, ColorParseError

from console.clusters.protocol import Freshness, Identity
from console.session.workspace import Workspace
from embedded_agent.model.text import plural
from themes.glyphs import UNICODE
from widgets.bars import Part
from widgets.lines import Line, Span, muted, padded
from widgets.rows import width_of

ALWAYS = 9


def cluster_badge(identity: Identity) -> Span:
    """The cluster's name in its context's colour, which is how production is marked."""
    try:
        colour = Color.parse(identity.colour).hex
    except ColorParseError:
        colour = "accent" if identity.kind == "demo" else "primary"
    return Span(f" {_at_most(identity.name, 24)} ", f"badge {colour}")


def freshness_span(freshness: Freshness) -> Span:
    since = time.strftime("%H:%M:%S", time.localtime(freshness.since))
    match freshness.status:
        case "live":
            return Span(f"{UNICODE.on} live", "success")
        case "stale":
            return Span(f" stale since {since} ", "badge warning")
        case "reconnecting":
            return Span(f" reconnecting, as of {since} ", "badge error")
        case "fixed":
            return muted(f"{UNICODE.off} fixed")


def cluster_parts(workspace: Workspace) -> Iterator[Part]:
    identity = workspace.cluster.identity
    yield Part([Span(" nomad", bold=True), Span("tui ", "primary", True)], 3)
    yield Part(cluster_badge(identity), ALWAYS)
    if identity.kind not in (identity.name, "nomad"):
        yield Part(muted(f" {identity.kind}"), 7)
    if workspace.state.rules.admission.other_regions:
        yield Part(Span(f" {workspace.state.rules.admission.region}", "secondary", True), ALWAYS)
    if identity.read_only:
        yield Part(Span(" read-only", "warning", True), ALWAYS)
    if workspace.progress:
        what, done, total = workspace.progress
        amount = f" {done:,}/{total:,}" if total else UNICODE.ellipsis
        yield Part(Span(f" {UNICODE.busy} {what}{amount} ", "warning"), 8)
        return
    freshness = workspace.cluster.freshness
    yield Part([" ", freshness_span(freshness), " "], ALWAYS)
    if freshness.detail and freshness.status != "live":
        yield Part(muted(f"{_at_most(freshness.detail, 48)} "), 2)
    if workspace.namespace != "*":
        yield Part([muted(" in "), Span(f"{workspace.namespace} ", "secondary")], 7)
    state = workspace.state
    nodes = "no view of nodes" if state.unseen_nodes else plural(len(state.nodes), "node")
    counts = nodes, plural(len(state.jobs), "job")
    yield Part(muted(f" {counts[0]} {UNICODE.dot} {counts[1]} "), 2)


def place_parts(tabs: Sequence[str], crumbs: Sequence[str]) -> Iterator[Part]:
    """The numbered tabs, after the breadcrumbs of a page or of a view that has no tab."""
    if len(crumbs) > 1 or crumbs[0] not in tabs:
        for depth, crumb in enumerate(crumbs, 1):
            last = depth == len(crumbs)
            text = _at_most(crumb, 32)
            name = Span(f"{text} ", bold=True) if last else muted(text)
            line: Line = [Span(f" {UNICODE.crumb} ", "faint"), name]
            yield Part(line, 8 if last else 6, action=f"app.back_to({depth})")
    for number, title in enumerate(tabs, 1):
        action = f"app.tab({number})"
        if title == crumbs[0]:
            yield Part(Span(f" {number} {title} ", "tint primary", True), 5, True, action)
        else:
            line = [Span(f" {number}", "primary"), muted(f" {title} ")]
            yield Part(line, _importance(number, title), True, action)


def _importance(number: int, title: str) -> int:
    """On a narrow screen the overview is the last tab to go."""
    if title == "Overview":
        return 5
    return 4 if number <= 5 else 1


def _at_most(text: str, width: int) -> str:
    return padded(text, min(width, width_of(text))).text
