"""Writing a file so that a kill at any moment leaves the old contents or the new."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from embedded_agent.model.errors import NomadtuiError


def write_atomically(path: Path, data: bytes, *, private: bool = True) -> None:
    """Replace `path`, or what it links to. A file that is not `private` keeps mode and owner."""
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():
            raise NomadtuiError(f"cannot write {path}: it is not a regular file")
        handle, scratch = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with open(handle, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(handle)
            if not private:
                _match_ownership(scratch, target)
            os.replace(scratch, target)
        except BaseException:
            os.unlink(scratch)
            raise
    except OSError as error:
        raise NomadtuiError(f"cannot write {path}: {error.strerror}") from error


def _match_ownership(scratch: str, target: Path) -> None:
    if not target.exists():
        os.chmod(scratch, 0o644)
        return
    # Only root can give a file away, and Windows has no such thing.
    with suppress(PermissionError, AttributeError):
        os.chown(scratch, target.stat().st_uid, target.stat().st_gid)
    shutil.copymode(target, scratch)
