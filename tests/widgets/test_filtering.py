import pytest

from widgets.filtering import passes
from widgets.table.columns import Column
from widgets.table.sheet import Arrangement, Sheet

ROWS = {
    "db": "0c1e5a77-90aa-4c1e-8f00-5e1f0a9c2d41 db.pg[0]",
    "starts-like-db": "db71c0de-3cab-41aa-9b7e-00aa11bb22cc web.app[1]",
    "holds-db": "5f5f5f5f-1db2-face-8f00-aaaaaaaaaaaa web.app[2]",
    "dispatched": "report/dispatch-1700000000-77dbe9a0.run[0]",
}


@pytest.mark.parametrize(
    "wanted, found",
    [
        ("db", "db"),
        ("!db", "starts-like-db holds-db dispatched"),
        ("db7", ""),
        ("DB71", "starts-like-db"),
        ("db71c0de-3cab-41aa-9b7e-00aa11bb22cc", "starts-like-db"),
        ("face", ""),
        ("web 5f5f", "holds-db"),
        ("77db", "dispatched"),
        ("1700000000", "dispatched"),
        ("report/dispatch-1700000000-77dbe9a0.run", "dispatched"),
    ],
)
def test_a_random_id_is_found_by_its_start_alone(wanted, found):
    assert [name for name, text in ROWS.items() if passes(text, wanted)] == found.split()
    sheet = Sheet([Column("Text", ROWS.get)], ROWS, str)
    for typed in range(len(wanted) + 1):
        order = sheet.arrange(Arrangement(search=wanted[:typed]))
    assert [sheet.items[each] for each in order] == found.split()
