"""Nomad's validation of the parts that scheduling depends on. It reads a job's stored form."""

from embedded_agent.jobspec.connect import envoy_kind
from embedded_agent.jobspec.placement_rules import placement_problems
from embedded_agent.jobspec.problem import Problem, Problems, listed, named_once, one_of, within
from embedded_agent.jobspec.schema import SpecPath, Version
from embedded_agent.model.job import Spec
from embedded_agent.model.resources import MINIMUM_CPU_MHZ, MINIMUM_MEMORY_MB

MAX_COUNT = 50_000  # of a whole job, and a server's own default limit
MAX_PRIORITY = 100
MINIMUM_DISK_MB = 10
NO_MEMORY_LIMIT = -1
NUMA_AFFINITIES = ("none", "prefer", "require")
_TYPES = ("service", "batch", "system", "sysbatch")
_HOOKS = ("prestart", "poststart", "poststop")
# Which types of job may have each of a group's policies.
_POLICIES = {
    "Update": ("update", ("service", "system")),
    "Migrate": ("migrate", ("service",)),
    "ReschedulePolicy": ("reschedule", ("service", "batch")),
}


def job_problems(job: Spec, version: Version, highest_priority: int = MAX_PRIORITY) -> Problems:
    kind = job["Type"]
    if not job["ID"] or " " in job["ID"] or "\0" in job["ID"]:
        yield Problem(("ID",), "a job needs an ID with no spaces in it")
    yield from one_of(kind, _TYPES, "type", ("Type",))
    yield from within(job["Priority"], 1, highest_priority, "priority", ("Priority",))
    if not all(job.get("Datacenters") or [job.get("Multiregion")]):
        yield Problem(("Datacenters",), "datacenters must list one or more names")
    launched = {
        "Periodic": job.get("Periodic", {}).get("Enabled"),
        "ParameterizedJob": "ParameterizedJob" in job,
    }
    for key in launched:
        if launched[key] and kind in ("service", "system"):
            yield Problem((key,), "only a batch or sysbatch job can be periodic or parameterized")
    yield from placement_problems(job, (), version, kind == "system")
    yield from named_once(job, "TaskGroups", "group", ())
    total = 0
    for group, path in listed(job, "TaskGroups", ()):
        yield from _group(group, path, kind, version)
        total += group["Count"]
        if total > MAX_COUNT:
            yield Problem((*path, "Count"), f"a job's counts may add up to {MAX_COUNT:,} at most")


def _group(group: Spec, path: SpecPath, kind: str, version: Version) -> Problems:
    yield from _count(group, (*path, "Count"), kind)
    yield from placement_problems(group, path, version, kind == "system")
    for key, (name, kinds) in _POLICIES.items():
        tolerated = key == "ReschedulePolicy" and kind == "sysbatch" and version < (1, 11)
        if key in group and kind not in kinds and not tolerated:
            yield Problem((*path, key), f"a {kind} job cannot have a block of type {name}")
    if "Update" in group:
        yield from _update(group["Update"], (*path, "Update"))
    if "Migrate" in group:
        at = (*path, "Migrate", "MaxParallel")
        yield from within(group["Migrate"]["MaxParallel"], 0, None, "max_parallel", at)
    disk, at = group["EphemeralDisk"]["SizeMB"], (*path, "EphemeralDisk", "SizeMB")
    yield from within(disk, MINIMUM_DISK_MB, None, "disk", at)
    yield from named_once(group, "Tasks", "task", path)
    for task, task_path in listed(group, "Tasks", path):
        yield from _task(task, task_path, version, kind == "system")
        logs = task["LogConfig"]["MaxFiles"] * task["LogConfig"]["MaxFileSizeMB"]
        if disk <= logs:
            yield Problem(at, f'disk must be above the {logs} MiB of logs of "{task["Name"]}"')
    yield from _ports(group, path)
    yield from _connect(group, path)
    yield from _volumes(group, path, kind)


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


def _update(update: Spec, path: SpecPath) -> Problems:
    yield from within(update["MaxParallel"], 0, None, "max_parallel", (*path, "MaxParallel"))
    yield from within(update.get("Canary", 0), 0, None, "canary", (*path, "Canary"))
    checks = ("checks", "task_states", "manual")
    yield from one_of(update["HealthCheck"], checks, "health_check", (*path, "HealthCheck"))
    if update.get("AutoPromote") and not update.get("Canary"):
        yield Problem((*path, "AutoPromote"), "auto_promote needs a canary of 1 or more")
    at = (*path, "HealthyDeadline")
    if not 0 <= update["MinHealthyTime"] < update["HealthyDeadline"]:
        yield Problem(at, "healthy_deadline must be longer than min_healthy_time")
    if update["ProgressDeadline"] and update["ProgressDeadline"] <= update["HealthyDeadline"]:
        yield Problem(at, "healthy_deadline must be shorter than progress_deadline")
    if update["Stagger"] <= 0:
        yield Problem((*path, "Stagger"), "stagger must be longer than 0s")


def _task(task: Spec, path: SpecPath, version: Version, system: bool) -> Problems:
    if not task.get("Driver"):
        yield Problem(path, "a task needs a driver")
    if "Lifecycle" in task:
        hook = task["Lifecycle"].get("Hook", "")
        yield from one_of(hook, _HOOKS, "hook", (*path, "Lifecycle", "Hook"))
    yield from placement_problems(task, path, version, system)
    yield from _no_distinct(task, path, "task")
    yield from _resources(task["Resources"], (*path, "Resources"), version)


def _no_distinct(owner: Spec, path: SpecPath, what: str) -> Problems:
    for constraint, at in listed(owner, "Constraints", path):
        if constraint.get("Operand") in ("distinct_hosts", "distinct_property"):
            yield Problem(at, f"{constraint['Operand']} belongs on a job or group, not a {what}")


def _resources(resources: Spec, path: SpecPath, version: Version) -> Problems:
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
        yield from placement_problems(device, at, version, system=False)
        yield from _no_distinct(device, at, "device")
    if numa := resources.get("NUMA"):
        yield from one_of(numa["Affinity"], NUMA_AFFINITIES, "numa", (*path, "NUMA", "Affinity"))
        requested = [device.get("Name") for device in resources.get("Devices", ())]
        for name in numa.get("Devices", ()):
            if name not in requested:
                message = f'numa names the device "{name}", which the task does not ask for'
                yield Problem((*path, "NUMA", "Devices"), message)


def _ports(group: Spec, path: SpecPath) -> Problems:
    """Tasks may repeat each other's labels, but not the group's."""
    labels: set[str] = set()
    taken: dict[tuple[str, int], str] = {}
    tasks = [(task["Resources"], (*at, "Resources")) for task, at in listed(group, "Tasks", path)]
    for owner, owner_path in ((group, path), *tasks):
        for network, at in listed(owner, "Networks", owner_path):
            for key in ("ReservedPorts", "DynamicPorts"):
                for port, port_path in listed(network, key, at):
                    label = port.get("Label", "")
                    if label in labels:
                        yield Problem(port_path, f'there is already a port labelled "{label}"')
                    if owner is group:
                        labels.add(label)
                    yield from _port(port, port_path, network.get("Mode") or "host", taken)


def _port(port: Spec, path: SpecPath, mode: str, taken: dict[tuple[str, int], str]) -> Problems:
    number, at = port.get("Value", 0), (*path, "Value")
    yield from within(number, 0, 65535, "a static port", at)
    yield from within(port.get("To", 0), -1, 65535, "a port's to", (*path, "To"))
    place = (port["HostNetwork"], number)
    if port.get("IgnoreCollision"):
        if mode != "host":
            yield Problem(path, "ignore_collision works only in the network mode host")
    elif number and place in taken:
        yield Problem(at, f'the static port {number} is already taken by "{taken[place]}"')
    taken[place] = port.get("Label", "")


def _connect(group: Spec, path: SpecPath) -> Problems:
    modes = [network.get("Mode", "") for network in group.get("Networks", ())]
    for service, at in listed(group, "Services", path):
        if kind := envoy_kind(service):
            allowed = ("bridge", "cni/") + (() if kind.startswith("connect-proxy") else ("host",))
            if len(modes) != 1 or not modes[0].startswith(allowed):
                message = "a Connect proxy needs its group to have one network, in bridge mode"
                yield Problem((*at, "Connect"), message)


def _volumes(group: Spec, path: SpecPath, kind: str) -> Problems:
    for name, volume in group.get("Volumes", {}).items():
        at = (*path, "Volumes", name)
        if not volume.get("Source"):
            yield Problem(at, "a volume needs a source")
        if volume.get("PerAlloc") and kind in ("system", "sysbatch"):
            yield Problem((*at, "PerAlloc"), f"a {kind} job cannot have a per_alloc volume")
        if volume.get("PerAlloc") and group.get("Update", {}).get("Canary"):
            yield Problem((*at, "PerAlloc"), "a group with canaries cannot have a per_alloc volume")
