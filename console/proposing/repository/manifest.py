"""`nomadtui.toml`: which files below it are jobs, and which variable files each of them gets."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from console.toml_file import Key, TomlFile
from embedded_agent.hcl.functions.files import glob_pattern
from embedded_agent.hcl.patterns import compile_pattern
from embedded_agent.model.errors import InputError, near_miss

FILE_NAME = "nomadtui.toml"
FORMAT_VERSION = 1

_TOP = {
    "exclude": list,
    "default_environment": str,
    "jobs": list,
    "environments": dict,
    "drift": dict,
}


class Glob:
    """Matches a path from the manifest's folder. A folder's name also matches all below it."""

    def __init__(self, text: str) -> None:
        """Raises ValueError."""
        self.text = text
        written = posixpath.normpath(text).lstrip("/")
        pattern = ".*" if written == "." else glob_pattern(written)
        self._pattern = compile_pattern(f"(?s){pattern}(?:/.*)?")

    def matches(self, path: str) -> bool:
        return self._pattern.fullmatch(os.fsencode(path).decode(errors="replace")) is not None


class JobSet(Struct, frozen=True):
    """One `[[jobs]]` table."""

    files: tuple[Glob, ...]
    var_files: tuple[str, ...]
    environments: tuple[str, ...]  # none means all


class Manifest(Struct, frozen=True, eq=False):
    """Its paths are as a command would be given them: from the working folder."""

    path: str
    environment: str  # the chosen one, if it has any
    environment_files: tuple[str, ...]
    exclude: tuple[Glob, ...]
    job_sets: tuple[JobSet, ...]
    ignored_fields: tuple[str, ...]
    unmanaged_jobs: tuple[str, ...]

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path) or os.curdir

    def inner_path(self, path: str) -> str:
        return Path(os.path.relpath(path, self.folder)).as_posix()

    def excludes(self, path: str) -> bool:
        inner = self.inner_path(path)
        return any(glob.matches(inner) for glob in self.exclude)

    def includes(self, path: str) -> bool:
        """Whether the manifest covers a file.

        With no `[[jobs]]`, it covers all but the excluded.
        """
        return not self.excludes(path) and bool(not self.job_sets or self._sets_of(path))

    def var_files_of(self, path: str) -> list[str]:
        return [file for each in self._sets_of(path) for file in each.var_files]

    def _sets_of(self, path: str) -> list[JobSet]:
        inner = self.inner_path(path)
        return [
            each
            for each in self.job_sets
            if not each.environments or self.environment in each.environments
            if any(glob.matches(inner) for glob in each.files)
        ]


def read_manifest(path: str, environment: str) -> Manifest:
    """`environment` is the one that was asked for. A manifest that has none takes no notice."""
    return _Reader(TomlFile.read(Path(path))).manifest(path, environment)


class _Reader:
    def __init__(self, file: TomlFile) -> None:
        self._file = file
        self._top = file.parse(FORMAT_VERSION, _TOP)
        self._environments: dict[str, Any] = self._top.get("environments", {})

    def manifest(self, path: str, asked: str) -> Manifest:
        files_by_environment = {name: self._environment(name) for name in self._environments}
        job_sets = tuple(map(self._job_set, range(len(self._top.get("jobs", ())))))
        drift = self._table({"ignore": list, "unmanaged": list}, "drift")
        exclude = self._globs(self._top, "exclude")
        ignored, unmanaged = (self._texts(drift, "drift", key) for key in ("ignore", "unmanaged"))
        chosen = self._chosen(asked)
        environment_files = files_by_environment.get(chosen, ())
        return Manifest(path, chosen, environment_files, exclude, job_sets, ignored, unmanaged)

    def _chosen(self, asked: str) -> str:
        """The environment that was asked for, or else the default.

        If there are environments one must be chosen, or jobs would be committed with their
        defaults.
        """
        default: str = self._top.get("default_environment", "")
        if default:
            self._require_environment(default, "default_environment")
        if not self._environments:
            return ""
        known, path = ", ".join(self._environments), str(self._file.path)
        if not (asked or default):
            raise InputError(f"choose one of its environments with --env: {known}", path)
        if asked and asked not in self._environments:
            hint = near_miss(asked, self._environments) or f"; there is {known}"
            raise InputError(f'it has no environment "{asked}"{hint}', path)
        return asked or default

    def _environment(self, name: str) -> tuple[str, ...]:
        table = self._table({"var_files": list}, "environments", name)
        return self._paths(table, "environments", name, "var_files")

    def _job_set(self, number: int) -> JobSet:
        place = "jobs", number
        table = self._table({"files": list, "var_files": list, "environments": list}, *place)
        if not table.get("files"):
            raise self._file.error_at(*place, 'needs files, such as files = ["apps/*.nomad.hcl"]')
        environments = self._texts(table, *place, "environments")
        for name in environments:
            self._require_environment(name, *place, "environments")
        var_files = self._paths(table, *place, "var_files")
        return JobSet(self._globs(table, *place, "files"), var_files, environments)

    def _require_environment(self, name: str, *place: Key) -> None:
        if name not in self._environments:
            hint = near_miss(name, self._environments)
            raise self._file.error_at(*place, f"there is no [environments.{name}]{hint}")

    def _table(self, kinds: Mapping[str, type], *place: Key) -> dict[str, Any]:
        table: Any = self._top
        for key in place:
            table = table[key] if isinstance(key, int) else table.get(key, {})
        if not isinstance(table, dict):
            raise self._file.error_at(*place, "must be a table")
        self._file.check(table, kinds, *place)
        return table

    def _texts(self, table: Mapping[Any, Any], *place: Key) -> tuple[str, ...]:
        """The list that is the last of `place`, in the table that holds it."""
        texts: Sequence[Any] = table.get(place[-1], ())
        if not all(isinstance(each, str) and each and "\0" not in each for each in texts):
            raise self._file.error_at(*place, 'must be a list of names in quotes, as ["a", "b"]')
        return tuple(texts)

    def _paths(self, table: Mapping[str, Any], *place: Key) -> tuple[str, ...]:
        folder = self._file.path.parent
        return tuple(os.path.normpath(folder / each) for each in self._texts(table, *place))

    def _globs(self, table: Mapping[str, Any], *place: Key) -> tuple[Glob, ...]:
        try:
            return tuple(map(Glob, self._texts(table, *place)))
        except ValueError:
            raise self._file.error_at(*place, "a glob has a bad [ ] or { }") from None
