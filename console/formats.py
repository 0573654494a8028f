"""What snapshots and saved plans share: JSON that names its format, read within limits."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from typing import TypeVar

import msgspec
from msgspec import Struct

from embedded_agent.model.errors import InputError

T = TypeVar("T")

GZIP_MAGIC = b"\x1f\x8b"
MAX_BYTES = 256 << 20
MAX_VALUES = 20_000_000  # a few bytes of JSON can be a hundred in memory
MAX_CONTAINERS = 4_000_000
_OBJECT = re.compile(rb"\s*\{")


def read_bounded(file: BufferedIOBase) -> bytearray:
    """Stops just past the limit, for `Format.decode` to refuse."""
    data = bytearray()
    while len(data) <= MAX_BYTES and (chunk := file.read(1 << 20)):
        data += chunk
    return data


def encode(contents: Struct) -> bytes:
    """A file name that is not UTF-8 cannot be JSON, and gets a `?` for each odd byte."""
    text = json.dumps(msgspec.to_builtins(contents), ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="replace")


def start_of(path: str) -> bytes:
    """Enough of a file to tell its kind, or nothing."""
    if not os.path.isfile(path):  # a pipe can be read only once
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(1 << 20)
    except OSError:
        return b""  # whoever reads it says what is wrong


def _unmarked(data: bytes | bytearray) -> bytes | bytearray:
    return data[len(codecs.BOM_UTF8) :] if data.startswith(codecs.BOM_UTF8) else data


class _Header(Struct):
    format: object = None
    format_version: int = 0


class Format(Struct, frozen=True):
    name: str  # as in the file's `format` field
    version: int
    noun: str

    def decode(self, data: bytes | bytearray, kind: type[T], path: str) -> T:
        """Call it within `reading`."""
        self.version_of(data, path)
        return msgspec.json.decode(_unmarked(data), type=kind)

    def version_of(self, data: bytes | bytearray, path: str) -> int:
        """Refuses a file of another kind, and one that is too new or too large."""
        self.check_size(data, path)
        data = _unmarked(data)
        if not _OBJECT.match(data):
            raise self.foreign(path)
        header = msgspec.json.decode(data, type=_Header)
        if header.format != self.name or header.format_version < 1:
            raise self.foreign(path)
        if header.format_version > self.version:
            raise InputError(
                f"this {self.noun} has format {header.format_version}, from a newer nomadtui; "
                "upgrade to read it",
                path,
            )
        return header.format_version

    def check_size(self, data: bytes | bytearray, path: str) -> None:
        if len(data) > MAX_BYTES:
            raise InputError(f"a {self.noun} may hold at most {MAX_BYTES >> 20} MiB of JSON", path)
        if data.count(b",") > MAX_VALUES or data.count(b"{") + data.count(b"[") > MAX_CONTAINERS:
            raise InputError(
                f"a {self.noun} may hold at most {MAX_VALUES:,} values "
                f"in {MAX_CONTAINERS:,} objects and lists",
                path,
            )

    def foreign(self, path: str) -> InputError:
        return InputError(f"this is not a nomadtui {self.noun}", path)

    def damaged(self, path: str, why: object) -> InputError:
        return InputError(f"this {self.noun} is cut short or damaged ({why})", path)

    @contextmanager
    def reading(self, path: str) -> Iterator[None]:
        """Turns whatever a bad file raises into one message."""
        try:
            yield
        except OSError as error:
            if error.strerror:
                raise InputError(f"cannot read the {self.noun}: {error.strerror}", path) from error
            raise self.damaged(path, error) from error
        except RecursionError as error:
            raise self.damaged(path, "it is nested too deeply") from error
        except (msgspec.DecodeError, ValueError, EOFError) as error:
            raise self.damaged(path, error) from error
