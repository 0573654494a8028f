"""The marks that carry meaning where colour cannot. Each is one cell wide."""

from msgspec import Struct, structs


class Glyphs(Struct, frozen=True):
    # Cores
    free: str = "·"
    reserved: str = "R"
    disabled: str = "×"
    gained: str = "+"
    lost: str = "−"
    # Actions, named as `ActionKind` names them
    place: str = "+"
    update: str = "~"
    replace: str = "±"
    migrate: str = "»"
    stop: str = "−"
    evict: str = "↯"
    # Verdicts and states
    good: str = "✓"
    doubtful: str = "?"
    bad: str = "✗"
    warning: str = "▲"
    on: str = "●"
    off: str = "○"
    busy: str = "◌"
    marked: str = "◆"
    # Punctuation
    arrow: str = "→"
    pointer: str = "▌"
    crumb: str = "›"
    dot: str = "·"
    ellipsis: str = "…"
    at_most: str = "≤"
    ascending: str = "↑"
    descending: str = "↓"
    mask: str = "•"
    # Drawing
    bar_full: str = "█"
    bar_gained: str = "▓"
    bar_lost: str = "▒"
    bar_empty: str = "░"
    cell: str = "■"
    levels: str = "▁▂▃▄▅▆▇█"  # eight steps, for sparklines and load
    horizontal: str = "─"
    vertical: str = "│"
    corners: str = "╭╮╰╯"


UNICODE = Glyphs()
ASCII = Glyphs(
    free=".", disabled="x", lost="-",
    replace="*", migrate=">", stop="-", evict="!",
    good="v", bad="X", warning="!", on="*", off="o", busy="~", marked="*",
    arrow=">", pointer=">", crumb=">", dot=".", ellipsis="~", at_most="<",
    ascending="^", descending="v", mask="*",
    bar_full="#", bar_gained="+", bar_lost="-", bar_empty=".", cell="#", levels="_.:-=+*#",
    horizontal="-", vertical="|", corners="++++",
)  # fmt: skip

# For what is drawn without these glyphs, such as Textual's borders and scroll bars.
TO_ASCII: dict[int, str | int] = {
    **dict.fromkeys(range(0x2500, 0x2580), "+"),
    **dict.fromkeys(range(0x2580, 0x2600), "#"),
    **dict.fromkeys(map(ord, "━═╌┄╸╺▔–—"), "-"),
    **dict.fromkeys(map(ord, "┃║╎┆▏▎▊▕"), "|"),
    **str.maketrans("←◂‹▸▶▼≥≈’‘“”\ufffd", "<<<>>v>~''\"\"?"),
    **str.maketrans("".join(structs.astuple(UNICODE)), "".join(structs.astuple(ASCII))),
}
