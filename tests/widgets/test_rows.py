from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from widgets.lines import Span, pieces
from widgets.rows import width_of, wrapped

WORDS = st.text("ab 日[/]", max_size=40)


def letters(*lines):
    spans = (span for line in lines for span in pieces(line))
    return [(letter, span.role) for span in spans for letter in span.text if letter != " "]


@given(st.lists(st.builds(Span, WORDS, st.sampled_from(["muted", "error"]))), st.integers(8, 60))
def test_wrapping_keeps_every_letter_in_its_colour_within_the_width(line, width):
    rows = wrapped(line, width, Console())
    assert letters(*rows) == letters(line)
    assert all(width_of(row) <= width for row in rows)
