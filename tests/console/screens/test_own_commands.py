import json

import pytest
from msgspec import structs

from console.clusters.demo import DemoCluster
from embedded_agent.model.errors import InputError
from tests.support.console import console_on, running
from tests.support.views import go, press, until

HOSTILE = "a'; touch pwned; '$(touch pwned)`touch pwned`"


@pytest.fixture
def settings(home, tmp_path, monkeypatch):
    """Writes them. A command runs in `tmp_path`, with no terminal to be lent."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("console.shell.services.Services.lend_terminal", lambda _, work: work())
    home.mkdir()
    return (home / "settings.toml").write_text


async def environment_after(pilot, tmp_path, *keys):
    await press(pilot, *keys)
    await until(pilot, (tmp_path / "seen").exists)
    lines = (tmp_path / "seen").read_text().splitlines()
    (tmp_path / "seen").unlink()
    return dict(line.partition("=")[::2] for line in lines)


async def test_the_row_is_in_the_environment_and_never_in_the_text(settings, tmp_path, monkeypatch):
    settings("[commands.look]\nkey = '!'\nrun = 'echo $NOMADTUI_NODE >/dev/null; env > seen'")
    monkeypatch.setenv("NOMAD_TOKEN", "of-another-cluster")
    cluster = DemoCluster()
    node = cluster.load().find_node("node-1")
    cluster.state = cluster.state.derive(nodes=[structs.replace(node, name=HOSTILE)])
    async with running(console_on(cluster)) as pilot:
        await go(pilot, "allocs", "db.db[0]")
        seen = await environment_after(pilot, tmp_path, "!")
        facts = [seen[f"NOMADTUI_{name}"] for name in ("JOB", "GROUP", "NODE", "NODE_ADDRESS")]
        assert facts == ["db", "db", HOSTILE, "10.0.0.1"]
        assert json.loads(seen["NOMADTUI_ROW"])["allocation"] == "db.db[0]"
        assert "NOMAD_TOKEN" not in seen
        await go(pilot, "jobs", "reports")
        seen = await environment_after(pilot, tmp_path, "!")
        assert (seen["NOMADTUI_NAMESPACE"], seen["NOMADTUI_NODE"]) == ("analytics", "")
    assert not (tmp_path / "pwned").exists()


async def test_it_takes_a_key_only_in_its_own_lists_and_may_ask_first(settings, tmp_path):
    settings("[commands.look]\nkey = 'x'\nviews = ['nodes']\nconfirm = true\nrun = 'env > seen'")
    async with running(console_on(DemoCluster())) as pilot:
        await go(pilot, "nodes", "node-2")
        await press(pilot, "x")
        await until(pilot, "Run look on node-2, on demo?")
        assert not (tmp_path / "seen").exists()
        assert (await environment_after(pilot, tmp_path, "y"))["NOMADTUI_NODE"] == "node-2"
        await go(pilot, "jobs", "auth")
        await press(pilot, "x")
        await until(pilot, "stop auth")


async def test_it_is_off_when_read_only(settings, tmp_path):
    settings("[commands.look]\nkey = 'ctrl+s'\nrun = 'env > seen'")
    async with running(console_on(DemoCluster(read_only=True))) as pilot:
        await go(pilot, "nodes", "node-2")
        await press(pilot, "ctrl+s")
        await until(pilot, "look is off")
    assert not (tmp_path / "seen").exists()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("key = 'z'", 1, "needs run"),
        ("run = 'true'\nkey = 'ctrl-z'", 3, "is not a key"),
        ("run = 'true'\nkey = ','", 3, "is not a key"),
        ("run = 'true'\nkey = 'z'\nviews = ['nodse']", 4, '"nodes"'),
        ("run = 'true'\nkey = 'z'\nviews = 'nodes'", 4, "must be a list"),
        ("run = 'true'\nkey = 'z'\nviews = [1]", 4, "list of names"),
        ("run = 'true'\nkey = 'z'\nconfrim = true", 4, '"confirm"'),
        ('run = "a\\u0000"\nkey = "z"', 2, "NUL"),
        ("run = 'true'\nkey = 'z'\n[commands.b]\nrun = 'true'\nkey = 'z'", 6, "a has this key"),
    ],
)
def test_a_mistake_is_named_with_its_line(settings, text, line, words):
    settings(f"[commands.a]\n{text}")
    with pytest.raises(InputError, match=words) as raised:
        console_on(DemoCluster())
    assert raised.value.line == line
