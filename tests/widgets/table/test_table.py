from tests.support.console import screen_text
from themes.look import ThemedApp
from widgets.table.columns import Column
from widgets.table.sheet import Arrangement, Sheet
from widgets.table.widget import Table

COLUMNS = [Column("Number", lambda n: n), Column("Name", lambda n: f"row-{n % 7}-{n}")]


def sheet(numbers):
    return Sheet(COLUMNS, numbers, lambda n: n)


class Holder(ThemedApp):
    def __init__(self, numbers):
        super().__init__()
        self.table, self.opened = Table(sheet(numbers), Arrangement(0)), []

    def compose(self):
        yield self.table

    def on_table_chosen(self):
        self.opened.append(self.table.current)


def cursor_line(app):
    return next(y for y, line in enumerate(screen_text(app).splitlines()) if line.startswith("▌"))


async def test_vim_keys_and_arrows_move():
    app = Holder(range(1000))
    async with app.run_test(size=(40, 11)) as pilot:
        for keys, row in [
            ("j down j up", 2),
            ("pagedown", 12),
            ("G j", 999),
            ("k", 998),
            ("g k", 0),
        ]:
            await pilot.press(*keys.split())
            assert app.table.current == row
            assert f"-{row}" in screen_text(app).splitlines()[cursor_line(app)]


async def test_the_cursor_keeps_its_row_and_its_line_while_rows_change():
    app = Holder(range(100, 200))
    async with app.run_test(size=(40, 11)) as pilot:
        await pilot.press("pagedown", "pagedown", "k", "space", "space")
        line = cursor_line(app)
        app.table.show(sheet(n for n in range(300) if n != 119))
        await pilot.pause()
        assert (app.table.current, cursor_line(app), app.table.chosen) == (121, line, [120])
        app.table.show(sheet(range(5)))
        assert (app.table.current, app.table.chosen) == (4, [4])
        app.table.show(sheet(()))
        await pilot.press("j", "space", "enter", "O", ">")
        assert (app.table.current, app.table.chosen, app.opened) == (None, [], [])


async def test_a_new_first_row_comes_into_view_at_the_top():
    app = Holder(range(1, 100))
    async with app.run_test(size=(40, 11)) as pilot:
        app.table.show(sheet(range(100)))
        await pilot.pause()
        assert (app.table.current, cursor_line(app)) == (1, 2)


async def test_the_mouse_selects_marks_opens_and_sorts():
    app = Holder(range(20))
    async with app.run_test(size=(40, 11)) as pilot:
        await pilot.click(offset=(0, 2))
        await pilot.click(offset=(20, 4), times=2)
        assert (app.table.chosen, app.opened) == ([1], [3])
        name = screen_text(app).index("NAME")
        await pilot.click(offset=(name, 0))
        assert app.table.rows[:3] == [0, 14, 7]
        await pilot.click(offset=(name + 1, 0))
        assert (app.table.rows[0], app.table.current) == (6, 3)


async def test_an_action_never_applies_to_a_marked_row_that_the_filter_hides():
    app = Holder(range(20))
    async with app.run_test() as pilot:
        await pilot.press("ctrl+a")
        app.table.show_as(Arrangement(0, search="row-3"))
        assert app.table.chosen == [3, 10, 17]


async def test_the_same_rows_again_repaint_nothing(monkeypatch):
    app = Holder(range(20))
    async with app.run_test() as pilot:
        await pilot.pause()
        screen_text(app)
        regions = []
        monkeypatch.setattr(app.table, "refresh", lambda *each, **_: regions.append(each))
        app.table.show(sheet(range(20)))
        assert regions == []
        app.table.show(sheet([*range(19), 21]))
        assert len(regions) == 1
