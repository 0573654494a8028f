import pytest
from hypothesis import given
from hypothesis import strategies as st

from widgets.pager.backlog import Log, in_time_order, time_in
from widgets.pager.scrollback import Entry

NOON = 1772452800  # 2026-03-02T12:00:00Z


def log(*lines, stderr=False, written=None):
    written_at = None if written is None else NOON + written
    return Log([Entry(line, line) for line in lines], stderr, written_at)


def at(second, word):
    return f"2026-03-02T12:00:{second:02}Z {word}"


def merged(*logs, last_lines=2):
    return " ".join(entry.plain.split()[-1] for entry in in_time_order(logs, last_lines))


@pytest.mark.parametrize(
    ("line", "seconds"),
    [
        ("2026-03-02T12:00:01Z up", 1),
        ("2026/03/02 12:00:02 up", 2),
        ("2026-03-02 12:00:03,500 INFO up", 3.5),
        ('{"level":"info","ts":"2026-03-02T13:00:04.250000000+01:00"}', 4.25),
        ("2026-13-45 12:00:00 is no time", None),
        ("up", None),
    ],
)
def test_the_time_in_a_line(line, seconds):
    assert time_in(line) == (seconds and NOON + seconds)


def test_lines_with_times_are_merged_and_a_trace_stays_with_its_line():
    out = log(at(1, "a"), at(5, "c"), at(9, "e"))
    errors = log(at(3, "b"), "trace", at(7, "d"), stderr=True)
    assert merged(out, errors) == "a b trace c d e"


@pytest.mark.parametrize("written", [None, 9])
def test_a_crash_without_a_time_comes_last(written):
    errors = log(at(1, "a"), "panic", stderr=True, written=written)
    assert merged(errors, log(at(2, "b"), at(9, "c"), written=written)) == "a b c panic"


def test_an_old_error_does_not_come_last():
    errors = log("old", stderr=True, written=3)
    assert merged(errors, log(at(1, "a"), at(9, "b"), written=9)) == "a old b"
    assert merged(errors, log("a", "b", written=9)) == "old a b"


def test_a_long_log_without_times_does_not_bury_a_short_one():
    assert merged(log("a1", "a2"), log("b1", "b2", "b3"), last_lines=1) == "a1 b1 b2 a2 b3"


LINES = st.lists(st.integers(0, 59) | st.none(), max_size=8)


@given(st.lists(st.tuples(LINES, st.booleans(), st.integers(0, 59) | st.none()), max_size=4))
def test_every_log_keeps_its_lines_and_their_order(shapes):
    logs = []
    for name, (seconds, stderr, written) in enumerate(shapes):
        words = [f"{name}.{position}" for position in range(len(seconds))]
        lines = [w if s is None else at(s, w) for s, w in zip(seconds, words, strict=True)]
        logs.append(log(*lines, stderr=stderr, written=written))
    found = in_time_order(logs, 2)
    for each in logs:
        assert [entry for entry in found if entry in each.entries] == each.entries
