"""Validation of a job, its groups, their tasks and their resources, in the stored form."""

from embedded_agent.jobspec.schema import SpecPath
from embedded_agent.jobspec.validation.networks import network_problems
from embedded_agent.jobspec.validation.placement import placement_problems
from embedded_agent.jobspec.validation.policies import policy_problems
from embedded_agent.jobspec.validation.problem import (
    Problem,
    Problems,
    listed,
    named_once,
    one_of,
    within,
)
from embedded_agent.model.admission import JobLimits
from embedded_agent.model.errors import near_miss
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release
from embedded_agent.model.resources import MINIMUM_CPU_MHZ, MINIMUM_MEMORY_MB

MOST_ALLOCATIONS = 1_000_000  # of one job. It is our own limit, where a server sets none.
MINIMUM_DISK_MB = 10
NO_MEMORY_LIMIT = -1
NUMA_AFFINITIES = ("none", "prefer", "require")
_TYPES = ("service", "batch", "system", "sysbatch")
_HOOKS = ("prestart", "poststart", "poststop")


def job_problems(job: Spec, release: Release, limits: JobLimits) -> Problems:
    kind = job["Type"]
    if not job["ID"] or " " in job["ID"] or "\0" in job["ID"]:
        yield Problem(("ID",), "a job needs an ID with no spaces in it")
    if not job["Name"]:
        yield Problem(("Name",), "a job's name cannot be empty")
    yield from one_of(kind, _TYPES, "type", ("Type",))
    if not 1 <= (priority := job["Priority"]) <= limits.max_priority:
        message = f"job priority must be between [1, {limits.max_priority}], not {priority}"
        yield Problem(("Priority",), message)
    if not all(job.get("Datacenters") or [job.get("Multiregion")]):
        yield Problem(("Datacenters",), "datacenters must list one or more names")
    launched = {
        "Periodic": job.get("Periodic", {}).get("Enabled"),
        "ParameterizedJob": "ParameterizedJob" in job,
    }
    for key in launched:
        if launched[key] and kind in ("service", "system"):
            yield Problem((key,), "only a batch or sysbatch job can be periodic or parameterized")
    yield from placement_problems(job, (), release, kind == "system")
    yield from named_once(job, "TaskGroups", "group", ())
    total = 0
    for group, path in listed(job, "TaskGroups", ()):
        yield from _group(group, path, kind, release)
        total += group["Count"]
        yield from _total_count(total, (*path, "Count"), limits)


def _total_count(total: int, path: SpecPath, limits: JobLimits) -> Problems:
    if 0 < limits.max_count < total:
        message = f"a job's counts may add up to {limits.max_count:,} at most (job_max_count)"
        yield Problem(path, message)
    if total > MOST_ALLOCATIONS:
        yield Problem(path, f"nomadtui previews {MOST_ALLOCATIONS:,} allocations of a job at most")


def _group(group: Spec, path: SpecPath, kind: str, release: Release) -> Problems:
    yield from _count(group, (*path, "Count"), kind)
    yield from placement_problems(group, path, release, kind == "system")
    yield from policy_problems(group, path, kind, release)
    disk, at = group["EphemeralDisk"]["SizeMB"], (*path, "EphemeralDisk", "SizeMB")
    yield from within(disk, MINIMUM_DISK_MB, None, "disk", at)
    yield from named_once(group, "Tasks", "task", path)
    for task, task_path in listed(group, "Tasks", path):
        yield from _task(task, task_path, release, kind == "system")
        logs = task["LogConfig"]["MaxFiles"] * task["LogConfig"]["MaxFileSizeMB"]
        if disk <= logs:
            yield Problem(at, f'disk must be above the {logs} MiB of logs of "{task["Name"]}"')
    yield from network_problems(group, path)
    yield from _volumes(group, path, kind)
    if "MaxRunDuration" in group:
        at = (*path, "MaxRunDuration")
        if group["MaxRunDuration"] <= 0:
            yield Problem(at, "max_run_duration must be longer than 0s")
        if kind not in ("batch", "sysbatch"):
            yield Problem(at, f"a {kind} job cannot have a max_run_duration")


def _count(group: Spec, path: SpecPath, kind: str) -> Problems:
    count = group["Count"]
    yield from within(count, 0, None, "count", path)
    if kind == "system" and count > 1:
        yield Problem(path, "a system job runs once on each node, so count cannot be above 1")
    if scaling := group.get("Scaling"):
        least, most = scaling["Min"], scaling["Max"]
        if not 0 <= least <= most:
            yield Problem((*path[:-1], "Scaling"), "scaling needs a max that is not below its min")
        yield from within(count, least, most, "with this scaling block, count", path)


def _task(task: Spec, path: SpecPath, release: Release, system: bool) -> Problems:
    if not task.get("Driver"):
        yield Problem(path, "a task needs a driver")
    if "Lifecycle" in task:
        hook = task["Lifecycle"].get("Hook", "")
        yield from one_of(hook, _HOOKS, "hook", (*path, "Lifecycle", "Hook"))
    yield from placement_problems(task, path, release, system)
    yield from _no_distinct(task, path, "task")
    yield from _resources(task["Resources"], (*path, "Resources"), release)


def _no_distinct(owner: Spec, path: SpecPath, what: str) -> Problems:
    for constraint, at in listed(owner, "Constraints", path):
        if constraint.get("Operand") in ("distinct_hosts", "distinct_property"):
            yield Problem(at, f"{constraint['Operand']} belongs on a job or group, not a {what}")


def _resources(resources: Spec, path: SpecPath, release: Release) -> Problems:
    cpu, cores, memory = resources["CPU"], resources.get("Cores", 0), resources["MemoryMB"]
    yield from within(cores, 0, None, "cores", (*path, "Cores"))
    if cpu > 0 and cores > 0:
        yield Problem((*path, "Cores"), "a task can ask for cpu or for cores, but not for both")
    yield from within(cpu, 0 if cores else MINIMUM_CPU_MHZ, None, "cpu", (*path, "CPU"))
    yield from within(memory, MINIMUM_MEMORY_MB, None, "memory", (*path, "MemoryMB"))
    most = resources.get("MemoryMaxMB", 0)
    if most < memory and most not in (0, NO_MEMORY_LIMIT):
        message = f"memory_max ({most:,} MiB) cannot be below memory ({memory:,} MiB)"
        yield Problem((*path, "MemoryMaxMB"), message)
    yield from within(resources.get("SecretsMB", 0), 0, memory, "secrets", (*path, "SecretsMB"))
    for device, at in listed(resources, "Devices", path):
        if not device.get("Name"):
            yield Problem(at, "a device is named type, vendor/type or vendor/type/model")
        yield from placement_problems(device, at, release, system=False)
        yield from _no_distinct(device, at, "device")
    if numa := resources.get("NUMA"):
        yield from one_of(numa["Affinity"], NUMA_AFFINITIES, "numa", (*path, "NUMA", "Affinity"))
        requested = [device.get("Name") for device in resources.get("Devices", ())]
        for name in numa.get("Devices", ()):
            if name not in requested:
                message = f'numa names the device "{name}", which the task does not ask for'
                yield Problem((*path, "NUMA", "Devices"), message)


def _volumes(group: Spec, path: SpecPath, kind: str) -> Problems:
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
        if volume["Type"] == "csi" and not all(map(volume.get, ("AccessMode", "AttachmentMode"))):
            yield Problem(at, "a csi volume needs an access_mode and an attachment_mode")
        if volume.get("PerAlloc") and kind in ("system", "sysbatch"):
            yield Problem((*at, "PerAlloc"), f"a {kind} job cannot have a per_alloc volume")
        if volume.get("PerAlloc") and group.get("Update", {}).get("Canary"):
            yield Problem((*at, "PerAlloc"), "a group with canaries cannot have a per_alloc volume")
