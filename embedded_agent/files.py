"""Writing a file so that a kill at any moment leaves the old contents or the new."""

import os
import stat
import tempfile
from pathlib import Path

from embedded_agent.model.errors import NomadtuiError


def write_atomically(path: Path, data: bytes, *, private: bool = True) -> None:
    """Replace `path`, or what it links to. A file that is not `private` keeps its mode."""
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
                os.chmod(scratch, stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o644)
            os.replace(scratch, target)
        except BaseException:
            os.unlink(scratch)
            raise
    except OSError as error:
        raise NomadtuiError(f"cannot write {path}: {error.strerror}") from error
