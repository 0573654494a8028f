import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import JobKey
from embedded_agent.model.topology import Topology
from tests.support import build
from tests.support.console import screen_text, until
from tests.support.machines import GPU, NIC, hybrid_laptop, server
from themes.look import ThemedApp
from widgets.core_map import CoreMap
from widgets.core_map.layout import ZOOMS, lay_out
from widgets.core_map.occupancy import Occupancy
from widgets.core_map.page import Page
from widgets.core_map.tiles import SIBLING, Painter
from widgets.lines import fit, text_width

MACHINES = {
    "laptop": hybrid_laptop(),
    "server": server(cards=((*GPU, 0), (*NIC, 1))),
    "256": server(nodes=4, cores=16, caches=2),
    "512": server(nodes=4, cores=32),
    "odd": server(sockets=3, cores=3, threads=4, offline=(0, 5, 9)).with_cores(numa_node=7),
}


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    return {
        name: machine.fingerprint(tmp_path_factory.mktemp(name), reserved_cores=1).node
        for name, machine in MACHINES.items()
    }


def held(name, cores="", **fields):
    job, mask = JobKey("default", name.partition(".")[0]), cpuset.parse(cores)
    sizes = {"cpu_mhz": 2000 * mask.bit_count() or 500, "memory_mb": 4096} | fields
    return Allocation(f"{name}@{cores}", name, job, "app", "n", cores=mask, **sizes)


DB, CACHE, BATCH = (
    held("db.app[0]", "1-3"),
    held("cache.app[0]", "7-8"),
    held("batch.app[0]", "10-11"),
)
SCENE = (
    [DB, CACHE, BATCH, held("web.app[0]")],
    [held("db.app[0]", "1-5"), held("api.app[0]", "11-12")],
    [DB, BATCH],
)


class Showing(ThemedApp):
    failure = None

    def __init__(self, *shown):
        super().__init__()
        self.map, self.shown = CoreMap(classes="pane"), shown

    def compose(self):
        yield self.map

    def on_mount(self):
        self.map.show(*self.shown)


@pytest.mark.parametrize("colour", ["colour", "plain"])
@pytest.mark.parametrize("name", ["laptop", "server", "256"])
def test_it_looks_as_it_did(snap_compare, monkeypatch, nodes, name, colour):
    monkeypatch.setenv("NO_COLOR", "1" * (colour == "plain"))
    assert snap_compare(Showing(nodes[name], *SCENE), press=[">"], terminal_size=(80, 24))


def test_each_core_has_one_status(nodes):
    occupancy = Occupancy(nodes["odd"], [*SCENE[0], held("old.app[0]", "9")], *SCENE[1:])
    statuses = {core_id: occupancy.status(core_id) for core_id in (0, 1, 4, 6, 9, 10, 11)}
    assert statuses == {
        0: "disabled", 1: "held", 4: "gained", 6: "free", 9: "conflict", 10: "lost", 11: "passed"
    }  # fmt: skip


def test_a_plan_leaves_everyones_letter_as_it_was(nodes):
    before, after = Occupancy(nodes["server"], SCENE[0]), Occupancy(nodes["server"], *SCENE)
    letters = [{each.name: each.letter for each in one.owners} for one in (before, after)]
    assert letters[1] == letters[0] | {"api.app[0]": "d"}


@given(
    st.sampled_from(sorted(MACHINES)),
    st.integers(1, 200),
    st.integers(1, 60),
    st.sampled_from([None, *ZOOMS]),
    st.sampled_from(["owners", "load", "speed", "cache"]),
)
def test_at_any_size_every_core_has_a_place_of_its_own(nodes, name, width, height, zoom, layer):
    topology = nodes[name].topology
    layout = lay_out(topology, width, height, zoom)
    assert sorted(layout.places) == sorted(topology.by_id)
    for core in topology.cores:
        place = layout.places[core.id]
        assert all(layout.places[other].x == place.x for other in core.siblings)
        assert width < 36 or place.right <= width
    assert len({place.offset for place in layout.places.values()}) == len(topology.cores)
    painter = Painter(Occupancy(nodes[name], *SCENE), layout, layer, {1: 1.0}, cursor=1)
    assert width < 36 or all(text_width(painter.paint(row)) <= width for row in layout.rows[:20])
    page = Page(painter, width, height)
    assert all(page.line(y, page.hidden) is not None for y in range(height))


def test_the_roster_takes_the_lines_that_no_caption_needs(nodes):
    node, crowd = nodes["laptop"], [held(f"web.app[{number}]") for number in range(30)]
    layout = lay_out(node.topology, 100, 20, "names")

    def last_line(cursor):
        page = Page(Painter(Occupancy(node, crowd), layout, cursor=cursor), 100, 30)
        return "".join(span.text for span in fit(page.line(29, 0), 100))

    assert "more allocations" in last_line(None)
    assert last_line(1).startswith("core 1 ")


async def test_512_cores_fit_a_small_terminal_and_zoom_to_their_owners(nodes):
    app = Showing(nodes["512"], *SCENE)
    async with app.run_test(size=(80, 24)) as pilot:
        await until(pilot, "NUMA 7")
        marks = re.findall(r"[╭╰]([·R+−±a-d]{32})", screen_text(app))
        assert len("".join(marks)) == 512
        assert marks[0].startswith("Rccc++·bb·−±+·")
        await pilot.press("Z", "Z")
        await until(pilot, "1 db.app[0]")
        assert "↓ more" in screen_text(app)
        await pilot.press("end")
        await until(pilot, "511 free")


async def test_keys_and_the_mouse_select_a_core(nodes):
    app = Showing(nodes["server"], *SCENE)
    async with app.run_test(size=(120, 24)) as pilot:
        await until(pilot, "core 0 reserved")
        await pilot.press("right")
        await until(pilot, "core 1 db.app[0] · sibling 17 · NUMA 0 · socket 0 · 2.5 GHz (cpufreq)")
        await pilot.press("down")
        await until(pilot, "core 17 free")
        lines = screen_text(app).splitlines()
        y = next(y for y, line in enumerate(lines) if "±api" in line)
        await pilot.click(offset=(lines[y].index("±api"), y))
        await until(pilot, "core 11 batch.app[0] → api.app[0]")


async def test_an_allocation_is_flagged_and_its_cpuset_copied(nodes):
    app = Showing(nodes["server"], [CACHE, held("noisy.app[0]", "23")])
    async with app.run_test(size=(120, 24)) as pilot:
        await pilot.press(">", "Y")
        await until(
            pilot, "7-8  ▲ split over NUMA 0, 1  ▲ shares a physical core with noisy.app[0]"
        )
        assert app.clipboard == "7-8"


async def test_256_cores_keep_their_numbers_and_one_is_found_with_its_siblings(nodes):
    app = Showing(nodes["256"], [held("db.app[0]", "36-39"), held("web.app[0]")])
    async with app.run_test(size=(80, 22)) as pilot:
        await until(pilot, "255")
        assert set(re.findall(r"[0-9]+", screen_text(app))) >= set(map(str, range(256)))
        for typed, shown in (
            ("37", "core 37 db.app[0] · sibling 165"),
            ("999", "No core 999; the nearest is 255"),
            ("DB", "core 36 db.app[0] · sibling 164"),
            ("web", "web.app[0] has no cores of its own"),
            ("[/x", 'No allocation here matches "[/x"'),
        ):
            app.map.find(typed)
            await until(pilot, shown)


def test_the_selected_cores_siblings_light_up(nodes):
    layout = lay_out(nodes["odd"].topology, 80, 20)
    painter = Painter(Occupancy(nodes["odd"]), layout, cursor=1)
    lit = "".join(s.text for row in layout.rows for s in painter.paint(row) if s.role == SIBLING)
    assert re.findall("[0-9]+", lit) == ["10", "19", "28"]


async def test_siblings_that_nomad_does_not_report_are_unknown():
    app = Showing(build.node("n"), [held("web.app[0]", cpu_mhz=5500)])
    async with app.run_test(size=(100, 24)) as pilot:
        await until(pilot, "core 0 free · siblings unknown")
        assert "8 free cores, MHz for 2" in screen_text(app)


async def test_one_key_goes_through_the_layers(nodes):
    app = Showing(nodes["laptop"])
    app.map.load_source = lambda node_id: {0: 0.75}
    async with app.run_test(size=(100, 24)) as pilot:
        for wanted in ("75% busy", "E 1.6 GHz cpufreq", "1 shared L3 cache", "· free"):
            await pilot.press("b")
            await until(pilot, wanted)


async def test_a_load_that_cannot_be_had_is_explained(nodes):
    def refuse(node_id):
        raise NomadtuiError("the node does not answer")

    app = Showing(nodes["laptop"])
    app.map.load_source = refuse
    async with app.run_test() as pilot:
        await pilot.press("b")
        await until(pilot, "the node does not answer")


async def test_it_follows_its_node_through_any_change(nodes):
    name = "[/x]\x1b[2J"
    flat = build.node(name)
    flat = structs.replace(flat, topology=Topology.flat([0, 1], 4000, "it is old"))
    app = Showing(nodes["server"])
    async with app.run_test() as pilot:
        await pilot.press("end")
        app.map.show(flat, [held(f"{name}.app[0]", "1,40")])
        await until(pilot, "Flat stand-in it is old")
        assert "holds core 40, no longer usable" in screen_text(app)
        assert "[/x]" in screen_text(app) and "\x1b" not in screen_text(app)
        for node, words in (
            (structs.replace(flat, topology=Topology()), "no cores"),
            (None, "No node"),
        ):
            app.map.show(node)
            await pilot.press("right", "z", "b", ">", "Y", "end")
            await until(pilot, words)
