"""The fields of a job that an operator edits: their values, their text, and what an edit does."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, get_args

from msgspec import structs

from embedded_agent.jobspec import notation, units
from embedded_agent.jobspec.admission import DEFAULT_RULES, admit, is_as_admitted
from embedded_agent.jobspec.derived import with_typed_edits
from embedded_agent.jobspec.merging import RIVALS, merged, part_at, path_of
from embedded_agent.jobspec.typed import typed
from embedded_agent.jobspec.validation.tasks import NUMA_AFFINITIES
from embedded_agent.model.draft import Edit, FieldName, FieldValue, JobField, RunJob
from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.job import Job, Update
from embedded_agent.model.resources import Network
from embedded_agent.model.rules import Rules

_OF_GROUPS: tuple[FieldName, ...] = ("count", "disk", "networks")
_OF_UPDATES: tuple[FieldName, ...] = ("max_parallel", "canary")
_OF_TASKS: tuple[FieldName, ...] = ("cpu", "cores", "memory", "memory_max", "numa", "devices")
_UNITS = {"cpu": units.MHZ, "memory": units.MIB, "memory_max": units.MIB, "disk": units.MIB}
_HINTS = {
    "pool": "the name of a node pool",
    "datacenters": "names or patterns with commas between, as in dc1,eu-*",
    "image": "an image, as in nginx:1.27",
    "numa": "none, prefer or require",
    "networks": notation.NETWORKS_HINT,
    "devices": notation.DEVICES_HINT,
}


def fields_of(job: Job) -> list[JobField]:
    """The editable fields, in the form's order.

    The Envoy tasks that a server adds are not the file's to edit.
    """
    fields = [JobField("priority")]
    for group in job.spec.get("TaskGroups") or ():
        fields += [JobField(name, group["Name"]) for name in _OF_GROUPS]
        if job.type in ("service", "system"):
            fields += [JobField(name, group["Name"]) for name in _OF_UPDATES]
        for task in group.get("Tasks") or ():
            fields += [JobField(name, group["Name"], task["Name"]) for name in _OF_TASKS]
    return fields


def _settable(job: Job, env_key: str) -> list[JobField]:
    """What `--set` reaches: the form's fields, and those that are text."""
    fields = [*fields_of(job), JobField("pool"), JobField("datacenters")]
    for group in job.spec.get("TaskGroups") or ():
        for task in group.get("Tasks") or ():
            fields.append(JobField("env", group["Name"], task["Name"], env_key or "NAME"))
            if "image" in (task.get("Config") or {}):
                fields.append(JobField("image", group["Name"], task["Name"]))
    return fields


def has_field(job: Job, field: JobField) -> bool:
    return field in _settable(job, field.key)


def _env_key(target: str) -> str:
    """The NAME of `GROUP/TASK.env.NAME`, with or without a value after it."""
    found = re.search(r"\.env\.([^=\s]+)", target)
    return found[1] if found else ""


def parse_field(text: str, job: Job) -> JobField:
    fields = {str(field): field for field in _settable(job, _env_key(text))}
    if text in fields:
        return fields[text]
    owner, _, name = text.rpartition(".")
    if name in get_args(FieldName):
        alike = [key for key, field in fields.items() if field.name == name]
        if not alike and name == "image":
            raise NomadtuiError(f'no task of the job "{job.id}" has an image')
        if not alike:
            raise NomadtuiError(f"a {job.type} job has no {name}")
        close = [key for key in alike if owner.partition("/")[0] in key] or alike
        suggestion = near_miss(text, close) or f"; there is {', '.join(close[:6])}"
    else:
        suggestion = near_miss(text, fields) or f"; the fields are {', '.join(get_args(FieldName))}"
    raise NomadtuiError(f'the job "{job.id}" has no field "{text}"{suggestion}')


def value_of(job: Job, field: JobField) -> FieldValue:
    """The field's value, which is the server's default where the job sets none."""
    path = path_of(job.spec, field)
    if field.name == "networks":  # as written, without the ports that a server adds for Connect
        return tuple(typed(each, Network) for each in part_at(job.spec, path) or ())
    if field.name in ("image", "env"):
        text = part_at(job.spec, path)
        return () if text is None else str(text)  # unset is not the same as empty
    if not field.group:
        of_job: dict[str, FieldValue] = {
            "priority": job.priority,
            "pool": job.pool,
            "datacenters": ",".join(job.datacenters),
        }
        return of_job[field.name]
    group = job.groups[int(path[1])]
    if field.task:
        asked = group.tasks[int(path[3])].resources
        of_task: dict[str, FieldValue] = {
            "cpu": asked.cpu_mhz,
            "cores": asked.cores,
            "memory": asked.memory_mb,
            "memory_max": asked.memory_max_mb,
            "numa": asked.numa.affinity,
            "devices": asked.devices,
        }
        return of_task[field.name]
    update = group.update or Update()
    return {
        "count": group.count,
        "disk": group.disk.size_mb,
        "max_parallel": update.max_parallel,
        "canary": update.canary,
    }[field.name]


def hint(field: JobField) -> str:
    """Says what may be typed for the field."""
    return _HINTS.get(field.name) or _UNITS.get(field.name, units.COUNT).wanted


def show_value(field: JobField, value: FieldValue) -> str:
    """The value as text that `parse_value` reads back."""
    if not isinstance(value, tuple):
        return str(value)
    show: Any = notation.show_networks if field.name == "networks" else notation.show_devices
    return str(show(value))


def parse_value(field: JobField, text: str) -> FieldValue:
    match field.name:
        case "networks":
            return notation.parse_networks(text)
        case "devices":
            return notation.parse_devices(text)
        case "numa":
            affinity = text.strip().strip('"').lower()
            if affinity not in NUMA_AFFINITIES:
                raise NomadtuiError(f"expected {hint(field)}")
            return affinity
        case "env":
            return text
        case "pool" | "image":
            return _word(text, field)
        case "datacenters":
            names = text.strip().removeprefix("[").removesuffix("]").split(",")
            return ",".join(dict.fromkeys(_word(each, field) for each in names))
    return units.parse_amount(text, _UNITS.get(field.name, units.COUNT))


def _word(text: str, field: JobField) -> str:
    words = text.strip().strip('"').split()
    if len(words) != 1:
        raise NomadtuiError(f"expected {hint(field)}")
    return words[0]


def edited(run: RunJob, edit: Edit, rules: Rules = DEFAULT_RULES) -> RunJob:
    """Raises `InvalidJob` if Nomad would refuse the result."""
    return with_edits(run, [edit], rules)


def with_edits(run: RunJob, edits: Iterable[Edit], rules: Rules = DEFAULT_RULES) -> RunJob:
    """Applies the edits together, so only the result must be valid.

    An edit that gives a field its original value is dropped.
    """
    run = _with_own_typed_edits(run, rules)
    base, kept = run.base or run.job, {edit.field: edit for edit in run.edits}
    for edit in edits:
        field = edit.field
        if field.name in RIVALS:
            rival = structs.replace(field, name=RIVALS[field.name])
            pinned = kept[rival].value if rival in kept else value_of(base, rival)
            if edit.value:
                kept.pop(rival, None)
            elif pinned and field not in kept:
                continue  # it is 0 already
        kept[field] = edit
        if edit.value == value_of(base, field):
            del kept[field]
    if not kept:
        return RunJob(base, source=run.source)
    job = admit(merged(base.spec, kept.values()), namespace=base.namespace, rules=rules)
    for edit in kept.values():
        if isinstance(edit.value, int | str) and value_of(job, edit.field) != edit.value:
            raise NomadtuiError(_overruled(job, edit, rules))
    return RunJob(job, base, tuple(kept.values()), run.source)


def _with_own_typed_edits(run: RunJob, rules: Rules) -> RunJob:
    """Edits are merged into a spec, which must first hold what a script changed in typed fields."""
    if is_as_admitted(run.job):
        return run
    job = with_typed_edits(run.job, rules)
    return run if job is run.job else RunJob(job)


def _overruled(job: Job, edit: Edit, rules: Rules) -> str:
    if edit.field.name == "numa" and not rules.has_numa_topology:
        return "Nomad knows numa from version 1.7 on"
    return f"Nomad would make {edit.field} {value_of(job, edit.field)}, and not {edit.value}"


def apply_settings(
    runs: Sequence[RunJob], settings: Iterable[str], rules: Rules = DEFAULT_RULES
) -> list[RunJob]:
    """Each setting is `[JOB:]FIELD=VALUE`, as given to `--set`."""
    edits: list[list[Edit]] = [[] for _ in runs]
    for setting in settings:
        try:
            position, field, text = _parse_setting(setting, runs)
            edits[position].append(Edit(field, parse_value(field, text)))
        except NomadtuiError as error:
            raise NomadtuiError(f"--set {_quoted(setting)}: {error}") from None
    return [with_edits(run, each, rules) for run, each in zip(runs, edits, strict=True)]


def _quoted(setting: str) -> str:
    """With its value only if it is for one of the form's fields, which hold no secret."""
    target = setting.partition("=")[0]
    name = re.split("[.:]", target.strip())[-1]
    is_plain = name in ("priority", *_OF_GROUPS, *_OF_UPDATES, *_OF_TASKS) and "env" not in target
    return setting if is_plain else target


def _parse_setting(setting: str, runs: Sequence[RunJob]) -> tuple[int, JobField, str]:
    """The job's position, the field and the value's text.

    Names and values may both hold `=` and `:`, so this looks for the fields that the jobs have.
    """
    text, found = setting.lstrip(), []
    for position, run in enumerate(runs):
        prefixes = [f"{name}:" for name in _names_of(run, runs)]
        if len(runs) == 1:
            prefixes.append("")
        for prefix, field in product(prefixes, _settable(run.job, _env_key(text))):
            target = f"{prefix}{field}"
            if text.startswith(target) and (rest := text[len(target) :].lstrip()).startswith("="):
                found.append((position, field, rest[1:]))
    if len({(position, field) for position, field, _ in found}) == 1:
        return found[0]
    if len({position for position, _, _ in found}) == 1:
        owners = " or ".join(_owner_of(field) for _, field, _ in found)
        raise NomadtuiError(f"that could mean {owners}; change the job file instead")

    # It names no field, or one of several jobs: these two say why.
    target, has_value, value = text.partition("=")
    if not has_value:
        raise NomadtuiError("expected FIELD=VALUE, as in web/app.memory=512")
    position, name = _job_named(target.strip(), runs)
    return position, parse_field(name, runs[position].job), value


def _owner_of(field: JobField) -> str:
    group = f'the group "{field.group}"'
    return f'the task "{field.task}" of {group}' if field.task else group


def _names_of(run: RunJob, runs: Sequence[RunJob]) -> list[str]:
    """Its ID, and NAMESPACE/ID unless that is another job's whole ID."""
    qualified = "/".join(run.job.key)
    is_taken = any(each.job.id == qualified for each in runs)
    return [run.job.id] if is_taken else [run.job.id, qualified]


def _job_named(target: str, runs: Sequence[RunJob]) -> tuple[int, str]:
    """The job's position, and the rest of the target."""
    named = [
        (name, position)
        for position, run in enumerate(runs)
        for name in _names_of(run, runs)
        if target.startswith(f"{name}:")
    ]
    if len(dict(named)) < len(named):
        raise NomadtuiError("several of the jobs have that ID; write it as NAMESPACE/JOB")
    if named:
        name, position = max(named, key=lambda each: len(each[0]))
        return position, target[len(name) + 1 :]
    if len(runs) > 1:
        prefixes = ", ".join(f"{run.job.id}:" for run in runs)
        raise NomadtuiError(f"put one of the jobs in front: {prefixes}")
    return 0, target
