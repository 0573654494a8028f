"""The nodes to add for some growth, and how full each pool and datacenter is with them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from textual.binding import Binding

from console.clusters.specs import analysis_state
from console.reports import capacity as words
from console.screens.analyses.base import marked, span
from console.screens.analyses.items import Item, note
from console.screens.analyses.listed import ListedAnswer
from console.shell.latest import Channel
from embedded_agent.analysis.capacity import scales, shapes
from embedded_agent.analysis.capacity.judge import Margins
from embedded_agent.analysis.capacity.sizing import Addition, BeyondHelp, Sizing, capacity
from embedded_agent.analysis.headroom.free_capacity import Capacity, Resource
from embedded_agent.analysis.node_sets import NODE, groupings
from embedded_agent.model.draft import AddNode
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import plural
from embedded_agent.scheduler.placement.dimensions import RESOURCES
from themes.glyphs import UNICODE
from themes.palette import heat_role
from widgets.gauges import Part, Stack
from widgets.lines import Line, Span, fit, muted, padded
from widgets.rows import Stretched

SURVIVALS = (0, 1, 2, 3)


class CapacityScreen(ListedAnswer):
    BINDINGS = [
        Binding("S", "scale", "scale", id="capacity.scale", tooltip="the growth to suppose"),
        Binding("A", "shapes", "shapes", id="capacity.shapes", tooltip="the machines on offer"),
        Binding("L", "survive", "survive", id="capacity.survive",
                tooltip="how many losses at once to survive"),
        Binding("b", "by", "by", id="capacity.by",
                tooltip="lose a datacenter, a class or a meta value at a time"),
        Binding("enter", "open", "suppose", id="capacity.suppose",
                tooltip="stage the nodes that are like present ones, and see the plan"),
    ]  # fmt: skip

    crumb = "Capacity"

    def __init__(self) -> None:
        super().__init__()
        self._scales = self._shapes = ""  # as typed, with spaces between
        self._margins = Margins()
        self._found: Sizing | None = None

    def forget(self) -> None:
        self._found = None

    def question(self) -> Callable[[Channel], None]:
        cluster, draft, margins = self.workspace.cluster, self.workspace.draft, self._margins
        scale_texts, shape_texts = self._scales.split(), self._shapes.split()

        def work(channel: Channel) -> None:
            asked = scales.parse_scales(scale_texts), shapes.parse_shapes(shape_texts)
            state = analysis_state(cluster, channel.report)
            found = capacity(state, draft, *asked, margins, channel.report, channel.should_stop)
            channel.send(setattr, self, "_found", found)

        return work

    def show(self) -> None:
        lines, items = self.status(), list[Item]()
        if found := self._found:
            headline = span(words.summary(found), bold=True)
            if found.verdict == "fits" and found.additions:
                headline = headline._replace(role="accent")
            lines = [headline, *lines, muted(words.demands(found))]
            lines += [marked(UNICODE.warning, "warning", each) for each in found.warnings]
            items = list(self._items(found))
        self.lay_out(f"for {self._scales}" if self._scales else "", lines, "Nodes to add", items)

    def _items(self, found: Sizing) -> Iterator[Item]:
        widest = min(24, max((len(each.shape) for each in found.additions), default=0))
        for place in found.places:
            here = [each for each in found.additions if (each.pool, each.datacenter) == place[:2]]
            if not self.passes(place.pool, place.datacenter, *(each.shape for each in here)):
                continue
            heading = Stretched(partial(_place_row, place, sum(each.count for each in here)))
            yield Item([heading], repr(place[:2]), partial(_place_details, place, here, found))
            for each in here:
                row = Stretched(partial(_addition_row, each, found.margins.by, widest))
                details = partial(_addition_details, each, place, found)
                yield Item([row], each.node.id, details, partial(self._suppose, found.additions))
        if found.beyond_help:
            yield note("")
        for stuck in found.beyond_help:
            group = words.group_name(stuck.setback)
            yield Item([_stuck_row(stuck)], group, partial(_stuck_details, stuck))

    def _suppose(self, additions: Sequence[Addition]) -> None:
        if self._shapes:
            self.console_app.tell_error(NomadtuiError("only copies of present nodes can be staged"))
            return
        counts = Counter({each.like.id: each.count for each in additions})
        for change in self.workspace.draft.changes:
            if isinstance(change, AddNode) and change.like_id in counts:
                counts[change.like_id] += change.count
        self.workspace.stage(*(AddNode(*each) for each in counts.items()))
        self.console_app.go("plan")

    def action_scale(self) -> None:
        hint = f"As in {scales.EXAMPLE} api=+10 db=5 *=max, with spaces between"
        typed = partial(self._ask_with, "_scales")
        self.console_app.ask("What grows?", typed, self._scales, hint)

    def action_shapes(self) -> None:
        hint = f"As in {shapes.EXAMPLE},price=3, with spaces between. Empty: like the present ones"
        typed = partial(self._ask_with, "_shapes")
        self.console_app.ask("Which machines are on offer?", typed, self._shapes, hint)

    def action_survive(self) -> None:
        def picked(index: int) -> None:
            self._ask_with("_margins", self._margins._replace(survive=SURVIVALS[index]))

        unit = words.lost_unit(self._margins.by)
        options = [plural(count, unit) if count else "none" for count in SURVIVALS]
        self.console_app.choose("Survive the loss of", options, picked)

    def action_by(self) -> None:
        options = [NODE, *groupings(self.workspace.state.nodes.values())]

        def picked(index: int) -> None:
            self._ask_with("_margins", self._margins._replace(by=options[index]))

        self.console_app.choose("Lose together", options, picked)

    def _ask_with(self, attribute: str, value: object) -> None:
        setattr(self, attribute, value)
        self.action_again()


def _place_row(place: Capacity, added: int, width: int) -> Line:
    present = place.nodes - added
    parts = Part(present, "primary"), Part(added, "accent")
    name = f"{place.datacenter} {UNICODE.dot} {place.pool}"
    more = Span(f" + {added:,}", "accent", True) if added else muted(" now, enough")
    return [
        padded(name, 22, "primary", True),
        *fit(Stack(parts, countable=True), min(place.nodes, max(4, width - 46))),
        f"  {plural(present, 'node')}",
        more,
    ]


def _addition_row(each: Addition, by: str, widest: int, width: int) -> Line:
    within = words.own_set(each, by)
    return [
        Span(f"{f'+{each.count:,}':>6} ", "accent", True),
        padded(each.shape, widest + 2, bold=True),
        Span(f"in {within}  " if within else "", "primary"),
        padded(words.hardware(each.node), 27, "muted"),
        Span(f" for {each.binds}", "warning"),
    ]


def _stuck_row(stuck: BeyondHelp) -> Line:
    group = words.group_name(stuck.setback)
    if stuck.decides:
        return [Span(f"{UNICODE.bad} {group}", "error", True), muted(" no number of nodes helps")]
    return [Span(f"{UNICODE.warning} {group}", "warning", True), muted(" is not counted")]


def _place_details(place: Capacity, additions: Sequence[Addition], found: Sizing) -> list[Line]:
    lines: list[Line] = [f"Booked in {place.datacenter}, afterwards", *_gauges(place)]
    for each in additions:
        lines += ["", Span(f"Why {each.count:,} {each.shape}", "accent", True), *_reasons(each)]
    return [*lines, "", muted(words.evidence(found))]


def _gauges(place: Capacity) -> list[Line]:
    return [Stretched(partial(_booked, place, name)) for name in place.supplies]


def _booked(place: Capacity, name: Resource, width: int) -> Line:
    total, free, *_ = place.supplies[name]
    share = 1 - free / total if total else 0
    parts = Part(total - free, heat_role(share)), Part(free, "faint", UNICODE.free)
    return [
        padded(name, 8, "muted"),
        *fit(Stack(parts), max(6, width - 34)),
        Span(f"{share:>5.0%}", bold=True),
        muted(f" of {RESOURCES[name].amount(total)}"),
    ]


def _addition_details(each: Addition, place: Capacity, found: Sizing) -> list[Line]:
    return [
        f"Why {each.count:,} {each.shape}",
        *_reasons(each),
        "",
        Span(f"Booked in {place.datacenter}, afterwards", "primary", True),
        *_gauges(place),
        "",
        muted(words.evidence(found)),
    ]


def _reasons(each: Addition) -> list[Line]:
    facts = [words.hardware(each.node), f"set up like {each.like.name}"]
    if each.node.node_class:
        facts.append(f"class {each.node.node_class}")
    if each.price:
        facts.append(f"price {words.money(each.price)} in all")
    return [
        marked(UNICODE.bad, "error", f"With {each.count - 1:,}, it {words.odds(each)}."),
        f"{words.setback_words(each.with_one_fewer)}.",
        muted(f"Each: {'; '.join(facts)}."),
    ]


def _stuck_details(stuck: BeyondHelp) -> list[Line]:
    return [words.group_name(stuck.setback), words.beyond_help_words(stuck)]
