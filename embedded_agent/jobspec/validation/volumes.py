"""Validation of a group's volume requests, and of the mounts that name them."""

from embedded_agent.jobspec.schema import SpecPath
from embedded_agent.jobspec.validation.problem import Problem, Problems, listed, one_of
from embedded_agent.model.errors import near_miss
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release

_HOST_MODES = (
    "single-node-reader-only",
    "single-node-writer",
    "single-node-single-writer",
    "single-node-multi-writer",
)
_FOR_ONE_ALLOCATION = ("single-node-reader-only", "single-node-writer")


def volume_problems(group: Spec, path: SpecPath, kind: str, release: Release) -> Problems:
    volumes = group.get("Volumes", {})
    for task, task_path in listed(group, "Tasks", path):
        for mount, at in listed(task, "VolumeMounts", task_path):
            if (name := mount.get("Volume", "")) not in volumes:
                message = f'the group has no host or csi volume "{name}"{near_miss(name, volumes)}'
                yield Problem((*at, "Volume"), message)
    for name, volume in volumes.items():
        at = (*path, "Volumes", name)
        if not volume.get("Source"):
            yield Problem(at, "a volume needs a source")
        if volume.get("PerAlloc"):
            yield from _per_alloc(volume, (*at, "PerAlloc"), group, kind)
        if volume["Type"] == "csi":
            yield from _csi(volume, at, group["Count"])
        else:
            yield from _host(volume, at, release)


def _per_alloc(volume: Spec, path: SpecPath, group: Spec, kind: str) -> Problems:
    if kind in ("system", "sysbatch"):
        yield Problem(path, f"a {kind} job cannot have a per_alloc volume")
    if group.get("Update", {}).get("Canary"):
        yield Problem(path, "a group with canaries cannot have a per_alloc volume")
    if volume.get("Sticky"):
        yield Problem(path, "a volume cannot be both per_alloc and sticky")


def _csi(volume: Spec, path: SpecPath, count: int) -> Problems:
    mode = volume.get("AccessMode", "")
    if not (mode and volume.get("AttachmentMode")):
        yield Problem(path, "a csi volume needs an access_mode and an attachment_mode")
    if volume.get("AttachmentMode") == "block-device" and "MountOptions" in volume:
        yield Problem((*path, "MountOptions"), "a block device cannot have mount_options")
    yield from _read_only(volume, path)
    is_sole_writer = mode == "multi-node-single-writer" and not volume.get("ReadOnly")
    if count > 1 and not volume.get("PerAlloc") and (mode in _FOR_ONE_ALLOCATION or is_sole_writer):
        message = f"a {mode} volume serves one allocation, so a count of {count:,} needs per_alloc"
        yield Problem((*path, "AccessMode"), message)


def _host(volume: Spec, path: SpecPath, release: Release) -> Problems:
    if "MountOptions" in volume:
        yield Problem((*path, "MountOptions"), "a host volume cannot have mount_options")
    if not release.has_dynamic_host_volumes:
        for key in ("AccessMode", "AttachmentMode"):
            if volume.get(key):
                message = "before Nomad 1.10, a host volume has no access or attachment mode"
                yield Problem((*path, key), message)
    elif mode := volume.get("AccessMode"):
        yield from one_of(mode, _HOST_MODES, "a host volume's access_mode", (*path, "AccessMode"))
        yield from _read_only(volume, path)


def _read_only(volume: Spec, path: SpecPath) -> Problems:
    mode = volume.get("AccessMode", "")
    if mode in ("single-node-reader-only", "multi-node-reader-only") and not volume.get("ReadOnly"):
        yield Problem((*path, "AccessMode"), f"a {mode} volume needs read_only = true")
