import pytest

from console.clusters.demo import DemoCluster
from embedded_agent.model.draft import DrainNode
from tests.support import build
from tests.support.console import console_on, running, screen_text, until
from widgets.fleet_map.shelves import Shelf, grouped, shelve


async def test_nodes_are_grouped_filtered_and_opened():
    async with running(console_on(DemoCluster())) as pilot:
        pilot.app.go("fleet")
        await until(pilot, "by datacenter")
        assert "dc2 6 nodes" in screen_text(pilot.app)
        await pilot.press("b")
        await until(pilot, "by pool")
        await pilot.press("b")
        await until(pilot, "by class")
        await pilot.press("slash", *"node-11|node-12 !11", "enter")
        await until(pilot, "1 of 13 nodes")
        await pilot.press("enter")
        await until(pilot, "node-12 cores")


async def test_the_plan_is_marked_and_the_cores_follow_the_cursor():
    async with running(console_on(DemoCluster()), (160, 48)) as pilot:
        workspace = pilot.app.workspace
        pilot.app.go("fleet")
        workspace.stage(DrainNode(workspace.state.find_node("node-3").id))
        await until(pilot, "− node-3")
        assert "+ gains" in screen_text(pilot.app)
        lines = screen_text(pilot.app).splitlines()
        y = next(y for y, line in enumerate(lines) if "− node-3" in line)
        await pilot.click(offset=(lines[y].index("− node-3"), y))
        await until(pilot, "node-3 · plan: −10")
        await until(pilot, "╭─ node-3 ·")
        await pilot.press("n")
        await until(pilot, "· plan: +")


async def test_a_large_fleet_scrolls_to_its_last_node():
    async with running(console_on(DemoCluster(400)), (40, 14)) as pilot:
        pilot.app.go("fleet")
        await until(pilot, "node-1 ·")
        await pilot.press("pagedown", "down", "end")
        last = grouped(pilot.app.workspace.state.nodes.values(), "datacenter")[-1].nodes[-1]
        await until(pilot, f"{last.name} ·")
        assert "dc1" not in screen_text(pilot.app)


@pytest.mark.parametrize("count", [0, 1, 12, 60, 200, 1000])
def test_every_node_has_one_cell_and_a_thousand_fit_a_small_terminal(count):
    nodes = [build.node(f"n{i}", 1, datacenter=f"dc{i % 2}") for i in range(count)]
    size, rows = shelve(grouped(nodes, "datacenter"), 76, 17)
    shelves = [row.nodes for row in rows if isinstance(row, Shelf) and not row.line]
    assert [node for shelf in shelves for node in shelf] == nodes[::2] + nodes[1::2]
    assert len(rows) <= 17
    assert all(len(shelf) * size.width - 1 <= 76 for shelf in shelves)
