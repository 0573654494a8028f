"""Words and numbers for people, and untrusted text made safe for a terminal."""

import re

# Controls, line separators, bidirectional overrides and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def clean(text: str) -> str:
    """One line that cannot move the cursor or reorder its neighbours."""
    return text if text.isprintable() else _UNSAFE.sub("\ufffd", text)


def clean_lines(text: str) -> str:
    """As `clean`, for text whose line breaks and tabs are meant."""
    return "\n".join(clean(line.expandtabs(4)) for line in text.splitlines())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def size(megabytes: int) -> str:
    """Nomad's MB are MiB. Rounds only where the figure would be too long to read."""
    for unit, scale in (("TiB", 1 << 20), ("GiB", 1 << 10)):
        if megabytes >= scale and (megabytes % (scale // 2) == 0 or megabytes >= 10 * scale):
            return f"{round(megabytes / scale, 1):g} {unit}"
    return f"{megabytes} MiB"
