"""`format` and `formatlist`, with Go's verbs."""

import re
from decimal import Context, Decimal
from fractions import Fraction

from embedded_agent.hcl import values
from embedded_agent.hcl.budget import Spend, check_size, size_of
from embedded_agent.hcl.functions.encoding import to_json
from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.functions.text import characters
from embedded_agent.hcl.numbers import Number, as_decimal
from embedded_agent.hcl.values import List, Value, anything, to_string

_VERB = re.compile(
    r"%(?:%|(?P<flags>[-+ #0]*+)(?P<width>[0-9]{0,9})(?:\.(?P<precision>[0-9]{0,3}))?"
    r"(?:\[(?P<position>[1-9][0-9]{0,8})\])?(?P<verb>.?))",
    re.DOTALL,
)
_EXACT = Context(prec=2000)


@function("format", to_string, rest=anything, cost=5)
def _format(layout: str, *arguments: Value) -> str:
    position = furthest = size = 0

    def fill(match: re.Match[str]) -> str:
        nonlocal position, furthest, size
        if match[0] == "%%":
            return "%"
        position = int(match["position"] or position + 1)
        furthest = max(furthest, position)
        if position > len(arguments):
            raise ValueError(f"there is no argument for {match[0]}")
        check_size(characters=size + int(match["width"] or 0))
        text = _formatted(arguments[position - 1], match)
        size += len(text) + 100
        return text

    text = _VERB.sub(fill, layout)
    if furthest < len(arguments):
        raise ValueError("there are more arguments than verbs")
    return text


@function("formatlist", to_string, rest=anything, given="spend")
def _formatlist(spend: Spend, layout: str, *arguments: Value) -> List:
    lengths = {len(each) for each in arguments if isinstance(each, list)} or {1}
    if len(lengths) > 1:
        raise ValueError("the lists must be of one length")
    count, rows, size = lengths.pop(), List(), 0
    check_size(count * size_of([layout, *(x for x in arguments if not isinstance(x, list))]))
    spend(count * 10 * (1 + layout.count("%")))
    for n in range(count):
        rows.append(_format(layout, *(x[n] if isinstance(x, list) else x for x in arguments)))
        size += len(rows[-1])
        check_size(characters=size)
    return rows


def _formatted(value: Value, match: re.Match[str]) -> str:
    verb, flags, width = match["verb"], match["flags"], int(match["width"] or 0)
    precision = None if match["precision"] is None else int(match["precision"] or 0)
    if not verb or verb not in "vtsqbdoxXeEfgG":
        raise ValueError(f"{match[0]} is no verb; a plain % is written %%")
    if verb == "t":
        return to_string(values.to_bool(value))
    if verb in "vsq":
        text = _general(value, "#" in flags) if verb == "v" else to_string(value)
        if precision and verb != "v":
            text = "".join(characters(text)[:precision])
        text = to_json(text) if verb == "q" else text
        missing = width - len(characters(text)) if width else 0
        padding = ("0" if "0" in flags else " ") * missing
        return text + padding if "-" in flags else padding + text
    number = values.to_number(value)
    sign = _sign(number, flags)
    if verb in "eEfgG":
        digits = _float(-number if number < 0 else number, verb.lower(), precision)
        digits = digits.upper() if verb.isupper() else digits
    else:
        digits = format(abs(values.to_integer(number)), verb).zfill(precision or 0)
        if "#" in flags:
            sign += {"b": "0b", "o": "0", "x": "0x", "X": "0X"}.get(verb, "")
        flags = flags if precision is None else flags.replace("0", "")
    if "-" in flags:
        return (sign + digits).ljust(width)
    return sign + digits.zfill(width - len(sign)) if "0" in flags else (sign + digits).rjust(width)


def _sign(number: Number, flags: str) -> str:
    if number < 0:
        return "-"
    if "+" in flags:
        return "+"
    return " " if " " in flags else ""


def _general(value: Value, as_json: bool) -> str:
    if as_json or values.kind_of(value) not in ("string", "number"):
        return to_json(value)
    if isinstance(value, str):
        return value
    return ("-" if value < 0 else "") + _float(abs(value), "g", None)


def _float(number: Number, verb: str, precision: int | None) -> str:
    exact = _EXACT.divide(*Fraction(number).as_integer_ratio())
    if verb == "f":
        return f"{exact:.{6 if precision is None else precision}f}"
    if verb == "e":
        return _scientific(exact, 6 if precision is None else precision)
    shown = as_decimal(number) if precision is None else Context(precision or 1).plus(exact)
    shown = shown.normalize(_EXACT)
    if -4 <= shown.adjusted() < (6 if precision is None else precision or 1):
        return f"{shown:f}"
    return _scientific(shown, len(shown.as_tuple().digits) - 1)


def _scientific(number: Decimal, places: int) -> str:
    mantissa, exponent = f"{number:.{places}e}".split("e")
    return f"{mantissa}e{int(exponent) if number else 0:+03}"
