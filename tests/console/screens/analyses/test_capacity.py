import pytest

from embedded_agent.model.draft import AddNode
from tests.console.screens.analyses.test_answers import Small
from tests.support.console import console_on, running, settled, type_text, until


async def grown(pilot):
    await settled(pilot)
    await type_text(pilot, ":capacity\n")
    await until(pilot, "Nothing to add")
    await type_text(pilot, "Ssearch=2x\n")
    await until(pilot, "Add 3 nodes")


async def test_growth_is_typed_and_its_nodes_are_staged():
    app = console_on(Small())
    async with running(app) as pilot:
        await grown(pilot)
        await pilot.press("L", "enter")
        await until(pilot, "Add 2 nodes")
        await pilot.press("down", "enter")
        await settled(pilot)
        assert app.workspace.draft.changes == (AddNode("node-1", 2),)


async def test_a_malformed_shape_is_kept_to_be_mended():
    async with running(console_on(Small()), (120, 30)) as pilot:
        await grown(pilot)
        await type_text(pilot, "Abig:cores=32\n")
        await until(pilot, "it needs both cores and memory")
        await pilot.press("A", "end")
        await type_text(pilot, ",memory=64G,price=3\n")
        await until(pilot, "Add 2 nodes at a price of 6")


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["small", "large"])
def test_its_look(snap_compare, size):
    async def before(pilot):
        await grown(pilot)
        await pilot.press("down")
        await until(pilot, "Why 3")

    assert snap_compare(console_on(Small()), terminal_size=size, run_before=before)
