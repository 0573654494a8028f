from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.clusters.nomad.connection import Connection
from console.settings import load_settings
from console.toml_file import LARGEST_FILE
from embedded_agent.model.errors import InputError, NomadtuiError

SAMPLE = (Path(__file__).parents[1] / "samples" / "settings-v1.toml").read_text()
PROD = '[contexts.prod]\naddress = "http://a"\n'


@pytest.fixture
def load(home):
    home.mkdir()

    def load(text):
        (home / "settings.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings()

    return load


def test_there_need_be_no_file(home):
    settings = load_settings()
    assert (settings.theme, settings.keys, settings.contexts) == ("dark", {}, {})
    assert not home.exists()


@pytest.mark.parametrize(
    "text", [SAMPLE, SAMPLE.replace("\n", "\r\n"), "\ufeff" + SAMPLE, SAMPLE.rstrip()]
)
def test_the_first_format_opens_however_it_was_saved(load, home, text):
    settings = load(text)
    assert (settings.theme, settings.keys) == ("light", {"app.theme": "ctrl+t,f2"})
    assert Connection.from_context("prod", settings, {"PROD_TOKEN": "t"}) == Connection(
        "https://nomad.example.com:4646",
        token="t",
        namespace="shop",
        region="europe",
        ca_cert=str(home / "certs/ca.pem"),
        tls_server_name="server.europe.nomad",
        read_only=True,
        name="prod",
        colour="red",
    )


def test_a_context_takes_nothing_from_nomads_variables_and_stays_read_only(load):
    settings = load(PROD + "read_only = true")
    connection = Connection.from_context("prod", settings, {"NOMAD_TOKEN": "another cluster's"})
    assert connection.headers().keys() == {"User-Agent"}
    assert connection.overridden(read_only=False).read_only


def test_a_token_comes_from_its_file_and_a_missing_source_has_its_place(load, home):
    settings = load(SAMPLE)
    with pytest.raises(InputError, match=r"toml:19: contexts.staging.token_file: cannot read"):
        Connection.from_context("staging", settings)
    with pytest.raises(InputError, match=r"toml:9: contexts.prod.token_env: .* not set"):
        Connection.from_context("prod", settings, {})
    with pytest.raises(NomadtuiError, match=r'no context "prd" .* did you mean "prod"'):
        Connection.from_context("prd", settings)
    (home / "staging.token").write_bytes("\ufeffsecret\r\n".encode())
    assert Connection.from_context("staging", settings).headers()["X-Nomad-Token"] == "secret"


def test_a_bindings_id_may_hold_a_dot_with_quotes_or_without(load):
    settings = load('[keys]\n"plan.undo" = "z"\nplan.redo = "y"\n')
    assert settings.keys == {"plan.undo": "z", "plan.redo": "y"}
    assert [settings.error_at("keys", name, "no").line for name in settings.keys] == [2, 3]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('\nthem = "dark"', 2, 'them: there is no such setting; did you mean "theme"?'),
        ('[rightsize]\n\nwindow = "14"', 3, "rightsize.window: expected a period"),
        ("[rightsize]\nmargin = 1", 2, "rightsize.margin: there is no such setting"),
        (PROD + "prometheus = 9090", 3, "prometheus: must be an address in quotes, or a table"),
        (PROD + "[contexts.prod.prometheus]\ntoken = 'x'", 3, "prometheus: needs an address"),
        (PROD + "prometheus.address = 'x'\nprometheus.labels.a = 1", 4, "labels.a: must be text"),
        ("theme = 3", 1, "theme: must be text in quotes"),
        ("\n\ntheme = dark\n", 3, "not valid TOML: invalid value"),
        ('theme = "a"\ntheme = "b"\n', 2, "not valid TOML: cannot overwrite"),
        ('[keys]\nundo = [\n"u",', 3, "not valid TOML"),
        ("version = 2\nnew = 1", 1, "version 2 needs a newer nomadtui"),
        ('theme = \u00a0"dark"', 1, "here is a no-break space"),
        ("theme = \u201cdark\u201d", 1, "here is a left double quotation mark"),
        ("version = 0", 1, "version: must be 1"),
        ("version = true", 1, "version: must be a whole number"),
        ('[keys]\nundo = [\n  "u",\n  "=",\n]\nredo = []', 6, "keys.redo: must be a key"),
        ('[contexts]\nprod = "http://a"', 2, "contexts.prod: must be a table"),
        ('[[contexts]]\nname = "a"', 1, "contexts: must be a table"),
        (PROD + '[contexts.dev]\ntoken = "planted"', 3, "contexts.dev: needs an address"),
        (PROD + 'read_only = "planted"', 3, "read_only: must be true or false"),
        (PROD + "readonly = true", 3, 'did you mean "read_only"?'),
        (PROD + 'color = "red"', 3, 'did you mean "colour"?'),
        (PROD + 'colour = "blood"', 3, "must be #rrggbb or one of red"),
        (PROD + 'token = "planted"\ntoken_env = "A"', 4, "cannot be set together with token"),
        (PROD + 'token = "planted\n', 3, "not valid TOML"),
        (PROD + 'region = """\nbad = 1\n"""\nbad = 1', 6, "prod.bad: there is no such setting"),
        (PROD + "read_only = true\n[contexts.b]\naddress = 'a'\nread_only = 1", 6, "b.read_only"),
        ("\ncontexts = { a = { address = 1 } }", 2, "contexts.a.address: must be text"),
        (SAMPLE.encode("utf-16"), 0, "is not UTF-8 text"),
        ("#" * (LARGEST_FILE + 1), 0, "is larger than the limit"),
        ("a = " + "[" * 5000, 0, "is nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_reported_with_its_place_and_never_a_value(load, home, text, line, cause):
    with pytest.raises(InputError) as raised:
        load(text)
    assert (raised.value.path, raised.value.line) == (str(home / "settings.toml"), line)
    assert cause in str(raised.value)
    assert "planted" not in str(raised.value)


@given(st.integers(0, len(SAMPLE)), st.integers(0, 20), st.text("[]{}=.,\"'#\n ax1é", max_size=6))
def test_any_damage_gives_settings_or_a_message_with_a_line(load, at, cut, inserted):
    try:
        load(SAMPLE[:at] + inserted + SAMPLE[at + cut :])
    except InputError as error:
        assert error.line
