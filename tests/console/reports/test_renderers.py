import html
import re

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from console.reports.document import Alarm, Bullets, Diff, Heading, Paragraph, Table, Toned
from console.reports.markdown import as_markdown
from console.reports.text import as_text
from embedded_agent.model.text import clean

PIECES = [*"\\`*_[]()<>|~&$#@!-+=:.1a \n\x1b\u202e界", "```", "http://a.b", "<b>", "&lt;", "---"]
hostile = (
    st.lists(st.sampled_from(PIECES), min_size=1).map("".join).filter(lambda t: clean(t).strip())
)


def blocks(text):
    table = Table(("a", "b"), [(text, "x")])
    return [Paragraph(text), Heading(text), Bullets([text]), table, Alarm(text), Diff([text])]


def rendered(text):
    page = MarkdownIt("gfm-like").render(as_markdown(blocks(text)))
    tags = [tag for tag in re.findall(r"<(\w+)", page) if tag != "code"]
    return tags, html.unescape(re.sub("<[^>]*>", "", page))


@given(hostile)
@example("1. a")
@example("[x](http://a.b) | @team")
def test_text_never_becomes_markdown(text):
    tags, words = rendered(text)
    assert tags == rendered("plain")[0]
    assert " ".join(words.split()).count(" ".join(clean(text).split())) >= 6


@given(hostile)
def test_text_never_becomes_a_terminal_escape(text):
    shown = as_text(blocks(text))
    assert shown.count("\n") == as_text(blocks("plain")).count("\n")
    assert not set(shown) & {"\x1b", "\u202e"}


def test_columns_line_up_around_wide_characters_and_empty_ones_go():
    table = Table(("job", "unused", "n"), [("界界", "", "1"), (Toned("abc", "bad"), "", "2")])
    lines = as_text([table]).splitlines()
    assert lines[0].split() == ["job", "n"]
    assert {cell_len(line) for line in lines} == {9}


def test_a_narrow_terminal_loses_no_word():
    reason = "needs four free cores, and the most on any node is three"
    for width in (40, 70, 200):
        shown = as_text([Table(("name", "reason"), [("a" * 25, reason)])], width=width)
        assert max(map(len, shown.splitlines())) <= width
        assert reason in " ".join(shown.split())
