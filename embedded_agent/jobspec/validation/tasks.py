"""Validation of a task: its resources, templates and artifacts."""

import re

from embedded_agent.jobspec.schema import SpecPath
from embedded_agent.jobspec.validation.placement import placement_problems
from embedded_agent.jobspec.validation.problem import Problem, Problems, listed, one_of, within
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release
from embedded_agent.model.resources import MINIMUM_CPU_MHZ, MINIMUM_MEMORY_MB

NO_MEMORY_LIMIT = -1
NUMA_AFFINITIES = ("none", "prefer", "require")
_HOOKS = ("prestart", "poststart", "poststop")
_CHANGE_MODES = ("noop", "restart", "signal", "script")


def task_problems(task: Spec, path: SpecPath, release: Release, system: bool) -> Problems:
    if re.search(r"[/\\\0]", task["Name"]):
        yield Problem(path, "a task's name cannot hold a slash")
    if task["Name"] == "alloc" and release.reserves_task_name_alloc:
        yield Problem(path, 'a task cannot be named "alloc"')
    if not task.get("Driver"):
        yield Problem(path, "a task needs a driver")
    if "Lifecycle" in task:
        hook = task["Lifecycle"].get("Hook", "")
        yield from one_of(hook, _HOOKS, "hook", (*path, "Lifecycle", "Hook"))
    for key, name in (("MaxFiles", "max_files"), ("MaxFileSizeMB", "max_file_size")):
        yield from within(task["LogConfig"][key], 1, None, name, (*path, "LogConfig", key))
    yield from placement_problems(task, path, release, system)
    yield from _no_distinct(task, path, "task")
    yield from _resources(task["Resources"], (*path, "Resources"), release)
    destinations = set()
    for template, at in listed(task, "Templates", path):
        yield from _template(template, at)
        if (destination := template.get("DestPath")) in destinations:
            yield Problem((*at, "DestPath"), f"another template already writes {destination}")
        destinations.add(destination)
    for artifact, at in listed(task, "Artifacts", path):
        if not artifact.get("GetterSource"):
            yield Problem(at, "an artifact needs a source")
        mode = artifact["GetterMode"] or "any"
        yield from one_of(mode, ("any", "file", "dir"), "mode", (*at, "GetterMode"))


def _template(template: Spec, path: SpecPath) -> Problems:
    if not (template.get("SourcePath") or template.get("EmbeddedTmpl")):
        yield Problem(path, "a template needs a source or data")
    if not template.get("DestPath"):
        yield Problem(path, "a template needs a destination")
    mode, at = template["ChangeMode"], (*path, "ChangeMode")
    yield from one_of(mode, _CHANGE_MODES, "change_mode", at)
    if mode == "script" and not template.get("ChangeScript", {}).get("Command"):
        yield Problem(at, 'change_mode "script" needs a change_script with a command')
    if mode == "signal" and template.get("Envvars"):
        yield Problem(at, "a template with env = true cannot send a signal")
    if not re.fullmatch("0*[0-7]{0,4}", template["Perms"]):
        yield Problem((*path, "Perms"), 'perms must be in octal, such as "644"')
    wait = template.get("Wait", {})
    if "Min" in wait and "Max" in wait and wait["Min"] > wait["Max"]:
        yield Problem((*path, "Wait"), "a wait's min cannot be longer than its max")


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
