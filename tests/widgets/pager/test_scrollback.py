import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from widgets.pager import scrollback
from widgets.pager.scrollback import LONGEST_LINE, Scrollback, Splitter, entries_of

FRAGMENTS = [
    *(text.encode() for text in ("\x1b[31m", "\x1b[0m", "\x1b[2J", "\x1b]0;t\x07", "日", "\u202e")),
    *(b"\x1b", b"[", b"m", b"\r", b"\n", b"\xff", b"\t", b"a", b"\xc2\x9b"),
]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\x1b[2J\x1b[1;1Hhome\x1b[?25l", "home"),
        ("\x1b]52;c;c2VjcmV0\x07clip", "clip"),
        ("\x1b]8;;http://example.com\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("\x1bPq#0\x1b\\\x1bcreset\x1b(0", "reset"),
        ("[b]markup[/] 日本語 שלום", "[b]markup[/] 日本語 שלום"),
        ("a\tb\x00\u202e", "a   b\ufffd\ufffd"),
    ],
)
def test_escapes_other_than_colours_are_dropped(written, shown):
    [entry] = entries_of(written.encode())
    assert entry.plain == entry.coloured == shown


def test_a_colour_lasts_until_it_is_reset():
    coloured = [each.coloured for each in entries_of(b"\x1b[31ma\nb\x1b[m\nc\n")]
    assert coloured == ["\x1b[31ma", "\x1b[31mb\x1b[m", "c"]


@pytest.mark.parametrize("data", [b"a\nb\n", b"\xef\xbb\xbfa\r\nb\r\n", b"a\rb", b"a\nb"])
def test_line_ends_and_a_byte_order_mark_make_no_difference(data):
    assert [each.plain for each in entries_of(data)] == ["a", "b"]


@given(st.lists(st.sampled_from(FRAGMENTS)).map(b"".join), st.integers(1, 7))
def test_how_bytes_are_cut_up_makes_no_difference_and_only_colours_get_through(data, size):
    splitter = Splitter()
    found = [e for at in range(0, len(data), size) for e in splitter.feed(data[at : at + size])]
    assert found + splitter.unfinished == entries_of(data)
    for entry in found:
        assert re.sub(r"\x1b\[[0-9;]*m", "", entry.coloured) == entry.plain
        assert entry.plain.isprintable()


def test_a_flood_with_no_line_break_stays_bounded(monkeypatch):
    monkeypatch.setattr(scrollback, "KEPT_CHARACTERS", 100_000)
    kept, source = Scrollback(), Splitter()
    for _ in range(100):
        kept.feed(source, b"x" * 50_000)
    lengths = [len(entry.plain) for entry in kept.entries()]
    assert max(lengths) == LONGEST_LINE
    assert 100_000 - LONGEST_LINE < sum(lengths) <= 100_000 + LONGEST_LINE
