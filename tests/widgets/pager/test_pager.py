from tests.support.console import screen_text
from themes.look import ThemedApp
from widgets.pager.painters import own_colours
from widgets.pager.scrollback import entries_of
from widgets.pager.widget import Pager


class Holder(ThemedApp):
    def __init__(self, text):
        super().__init__()
        self.pager, self._text = Pager(own_colours), text

    def compose(self):
        yield self.pager

    def on_mount(self):
        self.pager.show(entries_of(self._text.encode()))


def lines(app):
    return screen_text(app).split("\n")


async def test_wrapping_loses_no_wide_character_and_a_tall_line_scrolls():
    app = Holder("a" + "日本語" * 10 + "\nend")
    async with app.run_test(size=(10, 3)) as pilot:
        assert lines(app) == ["a日本語日", "本語日本語", "日本語日本"]
        await pilot.press("j")
        assert lines(app)[0] == "本語日本語"
        await pilot.press("G")
        assert lines(app) == ["日本語日本", "語", "end"]
        await pilot.press("W", "g")
        assert lines(app) == ["a日本語日", "end", ""]
        await pilot.press("l")
        assert lines(app)[0].strip() == "本語日本"


async def test_search_goes_from_match_to_match_and_round_again():
    app = Holder("".join(f"{n} {'Needle' * (n % 40 == 30)}\n" for n in range(100)))
    async with app.run_test(size=(20, 6)) as pilot:
        app.pager.search("needle")
        for key, line in (("", 30), ("n", 70), ("n", 30), ("N", 70)):
            await pilot.press(*key)
            assert f"{line} Needle" in lines(app)


async def test_following_stops_on_scrolling_up():
    app = Holder("1\n2\n3\n4\n")
    async with app.run_test(size=(20, 2)) as pilot:
        await pilot.press("G")
        app.pager.show(entries_of(b"1\n2\n3\n4\n5\n"))
        await pilot.pause()
        assert lines(app) == ["4", "5"]
        await pilot.press("k")
        app.pager.show(entries_of(b"1\n2\n3\n4\n5\n6\n"))
        await pilot.pause()
        assert lines(app) == ["3", "4"]


async def test_colours_are_kept_but_text_cannot_be_hidden():
    app = Holder("\x1b[38;2;1;2;3;8;5mhidden\x1b[0m plain")
    async with app.run_test():
        hidden, plain, *_ = (each.style for each in app.pager.draw_line(0, 80) if each.text)
        assert hidden.color.triplet == (1, 2, 3) != plain.color.triplet
        assert not (hidden.conceal or hidden.blink)
