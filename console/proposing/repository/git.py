"""What git knows of the files: which differ from an earlier commit, and what they were then."""

import os
import subprocess
from pathlib import Path

from embedded_agent.model.errors import NomadtuiError


class History:
    """The working tree, against the commit at which it parted from `ref`. Paths are real ones."""

    def __init__(self, folder: str, ref: str) -> None:
        self.top = Path(folder)
        try:
            self.top = Path(os.fsdecode(self._git("rev-parse", "--show-toplevel")).rstrip("\n"))
        except subprocess.CalledProcessError as error:
            raise NomadtuiError(f"--changed-since: in {folder}, git says {_said(error)}") from None
        self._base = self._parting_commit(ref)
        self.changed = self._paths("diff", "--name-only", "--no-renames", "-z", self._base, "--")
        others = "ls-files", "-z", "--others", "--exclude-standard"
        self.changed |= self._paths(*others)
        self._ignored = self._paths(*others, "--ignored", "--directory")
        self._above_changes = {parent for path in self.changed for parent in path.parents}

    def has_changed(self, path: str) -> bool:
        """Whether a file has changed, or a link or what it leads to, or anything in a folder."""
        for each in {unlinked(path), Path(os.path.realpath(path))}:
            # A submodule is listed as one path.
            if each in self._above_changes or not self.changed.isdisjoint((each, *each.parents)):
                return True
        return False

    def is_ignored(self, path: str) -> bool:
        real = unlinked(path)
        return not self._ignored.isdisjoint((real, *real.parents))

    def text_before(self, path: str) -> str | None:
        """None if git had no such file."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.top):
            return None
        name = f"{self._base}:{real.relative_to(self.top).as_posix()}"
        try:
            return self._git("cat-file", "blob", name).decode(errors="replace")
        except subprocess.CalledProcessError:
            return None

    def _parting_commit(self, ref: str) -> str:
        """What others have merged into `ref` since is no change of this branch's."""
        unknown = NomadtuiError(
            f'--changed-since: git knows no commit "{ref}"; a shallow clone may have to fetch it'
        )
        if ref.startswith(("-", "^")):  # an option, or all but a commit
            raise unknown
        try:
            found = self._commit_id("rev-parse", "--verify", "--end-of-options", ref)
            commit = self._commit_id("rev-parse", "--verify", f"{found}^{{commit}}")
        except subprocess.CalledProcessError:
            raise unknown from None
        try:
            return self._commit_id("merge-base", commit, "HEAD")
        except subprocess.CalledProcessError:  # a shallow clone has no common ancestor
            return commit

    def _commit_id(self, *arguments: str) -> str:
        return self._git(*arguments).decode().strip()

    def _paths(self, *arguments: str) -> set[Path]:
        try:
            names = self._git(*arguments).split(b"\0")
        except subprocess.CalledProcessError as error:
            raise NomadtuiError(f"--changed-since: git says {_said(error)}") from None
        return {self.top / os.fsdecode(name) for name in names if name}

    def _git(self, *arguments: str) -> bytes:
        command = ["git", "--no-optional-locks", "-C", str(self.top), *arguments]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, check=True
            )
        except FileNotFoundError:
            raise NomadtuiError("--changed-since needs git, which is not installed") from None
        return done.stdout


def unlinked(path: str) -> Path:
    """The path as git lists it: in its real folder, though it may be a link itself."""
    folder, name = os.path.split(os.path.abspath(path))
    return Path(os.path.realpath(folder), name)


def _said(error: subprocess.CalledProcessError) -> str:
    first_line: str = error.stderr.decode(errors="replace").partition("\n")[0]
    return f'"{first_line.removeprefix("fatal: ")}"'
