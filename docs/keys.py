"""`python -m docs.keys` rewrites the tables of docs/keys.md from the console's own bindings."""

from itertools import groupby
from pathlib import Path

from textual.binding import Binding
from textual.keys import format_key

from console.app.keymap import all_bindings

PAGE = Path(__file__).with_name("keys.md")
START = "## Every key\n"


def _keys(binding: Binding) -> str:
    symbols = ((key, format_key(key)) for key in binding.key.split(","))
    shown = (symbol if len(symbol) == 1 and symbol.isascii() else key for key, symbol in symbols)
    return " ".join(f"`{key}`" for key in shown)


def page() -> str:
    lines = [PAGE.read_text().partition(START)[0] + START.strip()]
    for area, found in groupby(all_bindings().items(), lambda each: each[0].partition(".")[0]):
        lines += ["", f"### {area}", "", "| keys | action | ID |", "|---|---|---|"]
        for name, each in found:
            cells = _keys(each), each.tooltip or each.description, f"`{name}`"
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
