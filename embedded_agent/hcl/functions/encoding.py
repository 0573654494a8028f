"""Base64, URLs, JSON and CSV."""

import base64
import csv
import io
import json
import urllib.parse

from embedded_agent.hcl.budget import Excess, Spend, size_of
from embedded_agent.hcl.functions.registry import function
from embedded_agent.hcl.json_syntax import parse_json, plain
from embedded_agent.hcl.source import Mistake, Refusal
from embedded_agent.hcl.values import List, Value, anything, to_string

_SAFE_IN_HTML = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}

function("base64encode", to_string)(lambda text: base64.b64encode(text.encode()).decode())
function("urlencode", to_string)(urllib.parse.quote_plus)


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        raise ValueError("this is not Base64") from None


def from_utf8(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise ValueError("the result is not UTF-8 text") from None


function("base64decode", to_string)(lambda text: from_utf8(from_base64(text)))


@function("jsonencode", anything, given="spend")
def _jsonencode(spend: Spend, value: Value) -> str:
    spend(4 * size_of(value))
    return to_json(value)


def to_json(value: Value) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{to_json(k)}:{to_json(value[k])}" for k in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False).translate(_SAFE_IN_HTML)
    return "null" if value is None else to_string(value)


@function("jsondecode", to_string, given="spend")
def _jsondecode(spend: Spend, text: str) -> Value:
    spend(8 * sum(map(text.count, ",:[")))
    try:
        return plain(parse_json(text))
    except Refusal as refusal:
        raise Excess(str(refusal)) from None
    except Mistake as mistake:
        line = text.count("\n", 0, mistake.at) + 1
        raise ValueError(f"line {line} is not JSON") from None  # the text may be a secret


@function("csvdecode", to_string, given="spend")
def _csvdecode(spend: Spend, text: str) -> List:
    spend(sum(map(text.count, ",\n")))
    try:
        rows = [row for row in csv.reader(io.StringIO(text, newline=None), strict=True) if row]
    except csv.Error as error:
        raise ValueError(f"this is not CSV: {error}") from None
    if not rows or len(set(rows[0])) < len(rows[0]):
        raise ValueError("the first line must name each column once")
    if any(len(row) != len(rows[0]) for row in rows):
        raise ValueError("every line must have as many fields as the first")
    return List(dict(zip(rows[0], row, strict=True)) for row in rows[1:])
