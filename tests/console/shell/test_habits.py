import shutil
from functools import partial
from pathlib import Path

import pytest

from console.clusters.demo import DemoCluster
from embedded_agent.model.errors import InputError
from tests.support.console import (
    console_on,
    edits_of,
    job_file,
    running,
    screen_text,
    type_text,
    until,
)

pytestmark = pytest.mark.usefixtures("quick_plans")

SAMPLES = Path(__file__).parents[2] / "samples"


def set_up(home, settings):
    home.mkdir()
    (home / "settings.toml").write_text(settings)


def header(app):
    return screen_text(app).splitlines()[0]


async def test_colon_goes_to_views_and_namespaces_and_breadcrumbs_lead_back():
    app = console_on(DemoCluster())
    async with running(app, (120, 30)) as pilot:
        await type_text(pilot, ":ns analytics\n:job\n")
        await until(pilot, "reports")
        assert "kafka" not in screen_text(app)
        assert "in analytics" in header(app)
        await pilot.press("enter")
        await until(pilot, lambda: "› Jobs › " in header(app))
        await pilot.click(offset=(header(app).index("Jobs"), 0))
        await until(pilot, lambda: "›" not in header(app))
        await pilot.press("escape")
        await until(pilot, "No job is open")
        await type_text(pilot, ":q\n")
    assert app.return_code == 0


async def test_the_palette_runs_an_action_and_help_lists_every_panes_keys(tmp_path):
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app, (100, 70)) as pilot:
        await pilot.press("ctrl+p")
        await type_text(pilot, "raise\n")
        await until(pilot, "+ 3 place")
        await pilot.press("question_mark")
        await until(pilot, "Keys: Plan")
        for words in ("raise the value", "In the core map", "In the plan", "1 to 9"):
            assert words in screen_text(app)


async def test_a_theme_is_worn_while_pointed_at_and_dropped_on_escape(home):
    set_up(home, 'theme = "mine"')
    (home / "themes").mkdir()
    (home / "themes" / "mine.toml").write_text('[colours]\nbackground = "#102030"')
    (home / "themes" / "broken.toml").write_text('[colours]\nbackground = "mauvish"')
    app = console_on(DemoCluster())
    async with running(app) as pilot:
        await until(pilot, "mauvish")
        assert app.screen.styles.background.hex == "#102030"
        await pilot.press("ctrl+t", *"light")
        await until(pilot, lambda: app.theme == "light")
        await pilot.press("escape")
        await until(pilot, lambda: app.theme == "mine")
        await pilot.press("ctrl+t", *"term", "enter")
        await until(pilot, (home / "preferences.json").exists)
    assert (home / "settings.toml").read_text() == 'theme = "mine"'
    assert console_on(DemoCluster()).theme == "terminal"


@pytest.mark.parametrize(
    "settings, flag, worn",
    [
        ("", "", "light"),
        ("", "high-contrast", "high-contrast"),
        ('theme = "colour-blind"', "", "colour-blind"),  # written since the choice was made
    ],
)
def test_a_remembered_theme_yields_to_the_flag_and_to_newer_settings(home, settings, flag, worn):
    set_up(home, settings)
    shutil.copy(SAMPLES / "preferences-v1.json", home / "preferences.json")
    assert console_on(DemoCluster(), theme=flag).theme == worn


@pytest.mark.parametrize(
    "old, new, words",
    [("}", "", "cut short"), (":1", ":2", "newer nomadtui"), ("light", "since-deleted", "")],
)
def test_a_remembered_theme_that_cannot_be_worn_stops_nothing(home, old, new, words):
    set_up(home, "")
    sample = (SAMPLES / "preferences-v1.json").read_text()
    (home / "preferences.json").write_text(sample.replace(old, new))
    app = console_on(DemoCluster())
    assert app.theme == "dark"
    assert [words in each for each in app.theme_problems] == ([True] if words else [])


async def test_keys_from_the_settings_replace_ours_in_the_footer_too(home, tmp_path):
    set_up(home, '[keys]\neditor.more = ["ctrl+up", "."]\napp.undo = "z"')
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app, (160, 48)) as pilot:
        await pilot.press("plus", "ctrl+up", "full_stop", "full_stop", "u", "z")
        assert edits_of(app) == {"app.count": 4}
        assert "z undo" in screen_text(app)


@pytest.mark.parametrize(
    "entry, words",
    [('app.undu = "z"', 'did you mean "app.undo"'), ('app.undo = "ctl+z"', "is not a key")],
)
def test_a_mistake_among_the_keys_is_reported_with_its_line(home, entry, words):
    set_up(home, f"[keys]\n\n{entry}")
    with pytest.raises(InputError, match=words) as caught:
        console_on(DemoCluster())
    assert caught.value.line == 3


async def test_only_y_agrees_to_a_question():
    app, agreed = console_on(DemoCluster()), []
    async with running(app) as pilot:
        for key in ("n", "q", "escape", "enter", "y"):
            app.confirm("Really?", [], "Do it", partial(agreed.append, key))
            await until(pilot, "Really?")
            await pilot.press(key)
    assert agreed == ["y"]


async def test_the_operators_ctrl_z_undoes_where_ours_would_suspend(home, tmp_path):
    set_up(home, '[keys]\napp.undo = ["u", "ctrl+z"]')
    app = console_on(DemoCluster(), job_file(tmp_path))
    async with running(app) as pilot:
        await pilot.press("plus", "plus", "plus", "ctrl+z", "2", "ctrl+z")
        assert edits_of(app) == {"app.count": 3}


def test_every_released_id_can_still_be_given_a_key(home):
    released = (SAMPLES / "key-ids-v1.txt").read_text().split()
    set_up(home, "\n".join(["[keys]", *(f'{each} = "f9"' for each in released)]))
    assert list(console_on(DemoCluster()).keymap) == released
