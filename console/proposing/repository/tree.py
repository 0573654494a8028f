"""The folders around a job file: its manifest, its variable files, and the walk that finds it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from console.proposing.repository.manifest import FILE_NAME, Manifest, read_manifest
from console.proposing.repository.recognising import VARIABLES_ENDING, may_hold_a_job, stem
from embedded_agent.model.errors import InputError

MAX_ENTRIES = 200_000  # files and folders that one walk looks at
_NEVER_JOBS = ("node_modules",)


class VariableFile(NamedTuple):
    path: str
    own: bool  # a job's own file need not exist, and may set only what the job declares


class Tree:
    """The git checkout that a folder is in. Without one, the working folder if that holds it."""

    def __init__(self, folder: str, environment: str, readable: Sequence[str]) -> None:
        self.top = _top(folder)
        self._environment = environment
        folders = (str(self.top), folder, os.curdir, *readable)
        self._allowed = [os.path.realpath(each) for each in folders]
        self._manifests: dict[str, Manifest | None] = {}  # by folder

    def manifest_of(self, path: str) -> Manifest | None:
        """The nearest above a file."""
        return self.manifest_in(os.path.dirname(path))

    def manifest_in(self, folder: str) -> Manifest | None:
        folder = os.path.normpath(folder)
        if folder not in self._manifests:
            path = os.path.normpath(os.path.join(folder, FILE_NAME))
            if os.path.isfile(path):
                self._manifests[folder] = read_manifest(path, self._environment)
            elif self.top in Path(os.path.abspath(folder)).parents:
                self._manifests[folder] = self.manifest_in(os.path.join(folder, os.pardir))
            else:
                self._manifests[folder] = None
        return self._manifests[folder]

    def variable_files(self, path: str) -> list[VariableFile]:
        """The variable files of a job file, the weakest first."""
        own = VariableFile(stem(path) + VARIABLES_ENDING, own=True)
        manifest = self.manifest_of(path)
        if manifest is None:
            return [own]
        files = [VariableFile(each, own=False) for each in manifest.var_files_of(path)]
        files += [own, *(VariableFile(each, own=False) for each in manifest.environment_files)]
        if manifest.environment:
            name = f"{stem(path)}.{manifest.environment}{VARIABLES_ENDING}"
            files.append(VariableFile(name, own=True))
        return files

    def is_within(self, path: str) -> bool:
        """Someone else's link or manifest must not lead to the reviewer's own files."""
        real = Path(os.path.realpath(path))
        return any(map(real.is_relative_to, self._allowed))


def outside(path: str) -> InputError:
    real = os.path.realpath(path)
    folder = real if os.path.isdir(real) else os.path.dirname(real)
    return InputError(f"it leads out of the repository; --allow-read {folder} would allow it", path)


def _top(folder: str) -> Path:
    start, here = Path(os.path.abspath(folder)), Path.cwd()
    for each in (start, *start.parents):
        if os.path.exists(each / ".git"):
            return each
    return here if start.is_relative_to(here) else start


class Walk:
    """The files below a folder that may be jobs. Links are followed, and no folder comes twice."""

    def __init__(self, tree: Tree, folder: str) -> None:
        self._tree, self._start = tree, folder
        self._entries = 0
        self.links_out: list[str] = []  # passed over, as they lead out of the tree
        self.problems: list[InputError] = []

    def __iter__(self) -> Iterator[str]:
        folders, linked, seen = [self._start], list[str](), set()
        while folders or linked:
            # A folder that is also linked to goes by its real name.
            folder = folders.pop() if folders else linked.pop(0)
            if (real := os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
            for path, entry in self._listed(folder):
                if entry.is_symlink() and not self._tree.is_within(path):
                    self.links_out.append(path)
                elif os.path.isdir(path):
                    (linked if entry.is_symlink() else folders).append(path)
                elif os.path.isfile(path) or not os.path.exists(path):  # a pipe would never end
                    yield path

    def _listed(self, folder: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        manifest = self._tree.manifest_in(folder)
        try:
            with os.scandir(folder) as entries:
                wanted = sorted(filter(self._is_wanted, entries), key=lambda entry: entry.name)
        except OSError as error:
            self.problems.append(InputError(f"cannot list it: {error.strerror}", folder))
            return
        for entry in wanted:
            path = entry.name if folder == os.curdir else entry.path
            if not (manifest and manifest.excludes(path)):
                yield path, entry

    def _is_wanted(self, entry: os.DirEntry[str]) -> bool:
        self._entries += 1
        if self._entries > MAX_ENTRIES:
            cure = f"name a smaller one, or exclude some in {FILE_NAME}"
            message = f"this folder holds more than {MAX_ENTRIES:,} files; {cure}"
            raise InputError(message, self._start)
        if entry.name.startswith(".") or entry.name in _NEVER_JOBS:
            return False
        is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
        return is_folder or may_hold_a_job(entry.name)
