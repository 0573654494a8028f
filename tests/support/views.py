"""Finding one's way around the lists in tests."""

import asyncio
from contextlib import suppress

from textual import events
from textual.keys import _character_to_key

from tests.support import console
from tests.support.console import screen_text


async def until(pilot, wanted):
    """Ever more rarely, as waiting for a real cluster at full tilt would take a whole core."""
    for tries in range(60):
        with suppress(AssertionError):
            return await console.until(pilot, wanted, seconds=0)
        await asyncio.sleep(0.01 * tries)
    return await console.until(pilot, wanted)


async def press(pilot, *keys):
    """As a terminal would send them, with none of the pauses that `pilot.press` makes."""
    for key in keys:
        name, character = (_character_to_key(key), key) if len(key) == 1 else (key, None)
        pilot.app.post_message(events.Key(name, character))
    await pilot.pause(0)


async def pick(pilot, words):
    """Put the cursor on the first row that has the words, once there is one."""
    await until(pilot, lambda: hasattr(pilot.app.screen, "table"))
    table = pilot.app.screen.table

    def found():
        matching = table.sheet.arrange(table.arrangement._replace(search=words))
        return matching and table.move_to(table.order.index(matching[0])) is None

    await until(pilot, found)


async def go(pilot, view, row=""):
    pilot.app.go(view)
    await until(pilot, lambda: pilot.app.screen.is_mounted and pilot.app.focused is not None)
    if row:
        await pick(pilot, row)


def body(app):
    """The screen without its header and footer, and without the rows that show nothing."""
    return "\n".join(line for line in screen_text(app).splitlines()[1:-1] if line.strip("│ "))


def first_cells(app):
    table = app.screen.table
    return [table.sheet.columns[0].value(row) for row in table.rows]
