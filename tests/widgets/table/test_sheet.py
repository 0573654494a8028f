import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from widgets.gauges import Meter, Part, Sparkline, Stack
from widgets.lines import fit
from widgets.table.columns import Column, share_out
from widgets.table.export import as_csv, as_json
from widgets.table.sheet import Arrangement, Sheet

COLUMNS = [Column("Name", lambda row: row[0]), Column("Free MiB", lambda row: row[1])]
ROWS = [("web-a", 100), ("Straße", 9), ("web-b", 20), ("db[0]", 20)]


def names(how):
    sheet = Sheet(COLUMNS, ROWS, lambda row: row[0])
    return [sheet.items[position][0] for position in sheet.arrange(how)]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("WEB", ["web-a", "web-b"]),
        ("web 20", ["web-b"]),
        ("!web", ["Straße", "db[0]"]),
        ("db|-a", ["web-a", "db[0]"]),
        ("!db|web", ["Straße"]),
        ("strasse", ["Straße"]),
        ("[0", ["db[0]"]),
        ("a100", []),  # a word does not run from one cell into the next
        ("! |", [name for name, _ in ROWS]),
    ],
)
def test_filter(search, found):
    assert names(Arrangement(search=search)) == found


def test_numbers_sort_by_value():
    assert names(Arrangement(1)) == ["Straße", "web-b", "db[0]", "web-a"]
    assert names(Arrangement(1, descending=True, search="web")) == ["web-a", "web-b"]


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(1, 30), st.integers(0, 30)), min_size=1),
    st.integers(0, 200),
)
def test_columns_fit_their_room_and_the_needed_ones_stay(columns, room):
    spares = [spare for spare, _, _ in columns]
    widths, gap = share_out(spares, [(least, least + more) for _, least, more in columns], room)
    assert {position for position, spare in enumerate(spares) if not spare} <= widths.keys()
    assert sum(widths.values()) + gap * (len(widths) - 1) <= room or set(widths.values()) <= {1}


@given(st.text(), st.integers(0, 40), st.floats(-1, 3), st.lists(st.integers(0, 99), max_size=5))
def test_a_cell_has_its_width_and_no_control_character(text, width, share, amounts):
    gauges = [
        Meter(share),
        Stack([Part(n, "primary") for n in amounts], True),
        Sparkline(amounts, 9),
    ]
    for line in (text, *([text, gauge] for gauge in gauges)):
        spans = fit(line, width)
        assert sum(cell_len(span.text) for span in spans) == width
        assert not set("".join(span.text for span in spans)) & set("\x1b\n\r\x9b\u202e")


@pytest.mark.parametrize(
    "text", ["=1+1", " @SUM(A1)", "+x", "-x", "1-2", "12e45678", "007", "1.10"]
)
def test_a_spreadsheet_takes_a_cell_as_text(text):
    exported = as_csv(COLUMNS, [(text, -5)]).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(exported))) == [["name", "free_mib"], [f"'{text}", "-5"]]


def test_json_keeps_values_as_they_are():
    row = ('=a,"b"\n\x1b日本', 3)
    assert json.loads(as_json(COLUMNS, [row])) == [{"name": row[0], "free_mib": 3}]
    assert as_csv(COLUMNS, [row]).count(b"\n") == 2
