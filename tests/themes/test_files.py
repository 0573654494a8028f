import shutil
from pathlib import Path

import pytest
from textual.color import Color

from themes.files import BUILT_IN, load_themes
from themes.roles import OWNERS, ROLES

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests" / "samples" / "theme-v1.toml"
READ_AS_TEXT = [
    "foreground", "muted", "primary", "secondary", "accent", "success", "warning", "error",
    *(f"owner-{number}" for number in range(OWNERS)),
]  # fmt: skip


def contrast(one, other):
    """As WCAG defines it."""

    def luminance(colour):
        parts = Color.parse(colour).normalized
        linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
        return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    darker, lighter = sorted(map(luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("theme", [t for t in load_themes()[0] if not t.ansi], ids=lambda t: t.name)
def test_text_can_be_read_in_every_built_in_theme(theme):
    colours, least = theme.variables, 7 if theme.name == "high-contrast" else 4.5
    for role in READ_AS_TEXT:
        assert contrast(colours[role], colours["background"]) >= least, role


@pytest.mark.parametrize("saved_as", [bytes, lambda b: b"\xef\xbb\xbf" + b.replace(b"\n", b"\r\n")])
def test_a_theme_of_the_first_format_extends_a_built_in_one(tmp_path, saved_as):
    (tmp_path / "paper.toml").write_bytes(saved_as(SAMPLE.read_bytes()))
    themes, problems = load_themes(tmp_path)
    paper, light = themes[-1], themes[BUILT_IN.index("light")]
    assert (paper.name, paper.dark, problems) == ("paper", False, [])
    assert paper.variables["background"] == "#FDF6E3"
    assert paper.variables["loss"] == paper.variables["error"] == "#C01818"
    assert paper.variables["primary"] == light.variables["primary"]


@pytest.mark.parametrize(
    "text, words",
    [
        ("version = 2", "newer"),
        ('extends = "solar"', "extends must be"),
        ('[colours]\nerror = "rd"', "colours.error"),
        ('[colours]\neror = "red"', "not a role"),
        ("[colours", "line 1|end of document"),
        ("#" * 70_000, "64 KiB"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_and_skipped(tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    shutil.copy(SAMPLE, tmp_path)
    themes, [problem] = load_themes(tmp_path)
    assert "bad.toml" in problem
    assert any(each in problem for each in words.split("|"))
    assert [theme.name for theme in themes] == [*BUILT_IN, "theme-v1"]


def test_the_manual_names_every_role():
    manual = (ROOT / "docs" / "themes.md").read_text()
    assert [role for role in ROLES if f"`{role}`" not in manual and not role[-1].isdigit()] == []
