"""The cores that the cgroup cpuset allows."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from embedded_agent.fingerprint.protocol import Request
from embedded_agent.fingerprint.scanners.survey import Survey
from embedded_agent.fingerprint.sysroot import LARGEST_TABLE, Sysroot
from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet

DEEPEST = 64  # levels of a cgroup's path


class Hierarchy(NamedTuple):
    """Where the cpuset controller is mounted."""

    folder: str
    unified: bool  # cgroup v2

    def cores_of(self, root: Sysroot, group: PurePosixPath) -> CoreSet | None:
        v1 = ("cpuset.effective_cpus", "cpuset.cpus", "effective_cpus", "cpus")
        names = ("cpuset.cpus.effective",) if self.unified else v1
        return root.cores(*(f"{self.folder}/{group / name}" for name in names))


def scan(survey: Survey, request: Request) -> None:
    root = request.root
    hierarchy = _hierarchy(root)
    if not hierarchy:
        return
    # Nomad's cgroup comes first, as a login may be confined to a few cores. A container sees its
    # own cgroup at the top of the mount, and a v2 cgroup may leave the cpuset to an ancestor.
    nomad = PurePosixPath("nomad.slice" if hierarchy.unified else "nomad")
    own = _own_group(root, hierarchy)
    online = cpuset.of(core.id for core in survey.online)
    for group in (nomad, own, *own.parents):
        if allowed := (hierarchy.cores_of(root, group) or 0) & online:
            survey.disable(~allowed, "outside-cpuset")
            return


def _hierarchy(root: Sysroot) -> Hierarchy | None:
    mounts = root.text("proc/mounts", LARGEST_TABLE)
    if mounts is None:  # where systemd puts them
        mounts = "- /sys/fs/cgroup/cpuset cgroup cpuset\n- /sys/fs/cgroup cgroup2 rw"
        if not root.names("sys/fs/cgroup/cpuset"):
            mounts = mounts.partition("\n")[2]
    for fields in map(str.split, mounts.splitlines()):
        if len(fields) < 4 or fields[2] not in ("cpuset", "cgroup", "cgroup2"):
            continue
        _, place, kind, options = fields[:4]
        folder = str(_inside(re.sub(r"\\([0-3][0-7]{2})", lambda m: chr(int(m[1], 8)), place)))
        if kind == "cgroup2":
            if "cpuset" in (root.text(f"{folder}/cgroup.controllers") or "").split():
                return Hierarchy(folder, unified=True)
        elif kind == "cpuset" or "cpuset" in options.split(","):
            return Hierarchy(folder, unified=False)
    return None


def _own_group(root: Sysroot, hierarchy: Hierarchy) -> PurePosixPath:
    if path := root.text("proc/self/cpuset"):
        return _inside(path)
    wanted = "" if hierarchy.unified else "cpuset"
    for line in (root.text("proc/self/cgroup") or "").splitlines():
        fields = line.split(":", 2)
        if len(fields) == 3 and wanted in fields[1].split(","):
            return _inside(fields[2])
    return PurePosixPath()


def _inside(path: str) -> PurePosixPath:
    """The path made relative. One with `..` is outside our cgroup namespace, and gives the top."""
    parts = path.split("/")[:DEEPEST]
    return PurePosixPath() if ".." in parts else PurePosixPath(*parts)
