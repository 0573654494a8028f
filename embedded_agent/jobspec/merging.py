"""An edit, merged into a job's API form: what it sets wins, and the rest stays."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import structs

from embedded_agent.jobspec.schema import KINDS, Field, SpecPath
from embedded_agent.jobspec.typed import typed
from embedded_agent.model.draft import Edit, FieldName, JobField
from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.job import Spec
from embedded_agent.model.resources import ApiStruct

# From the job, group or task that a field belongs to.
_KEYS: dict[FieldName, tuple[str, ...]] = {
    "priority": ("Priority",),
    "pool": ("NodePool",),
    "datacenters": ("Datacenters",),
    "count": ("Count",),
    "disk": ("EphemeralDisk", "SizeMB"),
    "networks": ("Networks",),
    "max_parallel": ("Update", "MaxParallel"),
    "canary": ("Update", "Canary"),
    "cpu": ("Resources", "CPU"),
    "cores": ("Resources", "Cores"),
    "memory": ("Resources", "MemoryMB"),
    "memory_max": ("Resources", "MemoryMaxMB"),
    "numa": ("Resources", "NUMA", "Affinity"),
    "devices": ("Resources", "Devices"),
    "image": ("Config", "image"),
    "env": ("Env",),
}
RIVALS: dict[FieldName, FieldName] = {"cpu": "cores", "cores": "cpu"}
_UNSET_BY_ZERO = ("cores", "memory_max")
_NAMES = ("Label", "Name")


def path_of(spec: Spec, field: JobField) -> SpecPath:
    path: SpecPath = ()
    for key, name, noun in (("TaskGroups", field.group, "group"), ("Tasks", field.task, "task")):
        if name:
            names = [each.get("Name") or "" for each in spec.get(key) or ()]
            if name not in names:
                hint = near_miss(name, names) or f"; there is {', '.join(names[:8]) or 'none'}"
                raise NomadtuiError(f'there is no {noun} "{name}"{hint}')
            spec, path = spec[key][names.index(name)], (*path, key, names.index(name))
    path += _KEYS[field.name]
    return (*path, field.key) if field.key else path


def part_at(spec: Spec, path: SpecPath) -> Any:
    part: Any = spec
    for key in path:
        part = part[key] if isinstance(key, int) else (part or {}).get(key)
    return part


def merged(spec: Spec, edits: Iterable[Edit]) -> Spec:
    """The edited job, which shares with `spec` every part that no edit touches."""
    for edit in edits:
        name, path = edit.field.name, path_of(spec, edit.field)
        value: Any = edit.value
        if name in RIVALS:
            # A task that gives up its cores gets the default cpu, which a 0 would rule out.
            rival = (*path[:-1], _KEYS[RIVALS[name]][-1])
            asked = part_at(spec, rival)
            if (value and asked) or (not value and asked == 0):
                spec = with_part(spec, rival, None)
        if isinstance(value, tuple):
            kind = "Network" if name == "networks" else "Device"
            value = _blocks(value, part_at(spec, path) or (), kind)
        if name == "datacenters":
            value = value.split(",")
        if name in _UNSET_BY_ZERO and not value:
            value = None
        spec = with_part(spec, path, value)
    return spec


def with_part(spec: Spec, path: SpecPath, value: Any) -> Spec:
    """A copy with one part replaced. Blocks that are missing on the way to it are made."""
    changed: Spec = _with(spec, "Job", path, value)
    return changed


def _with(part: Any, kind: str, path: SpecPath, value: Any) -> Any:
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        return [*part[:key], _with(part[key], kind, rest, value), *part[key + 1 :]]
    if kind not in KINDS:  # a map, such as env
        return (part or {}) | {key: value}
    block = part or KINDS[kind].unset
    return block | {key: _with(block.get(key), KINDS[kind].fields[key].item, rest, value)}


def name_of(block: Spec) -> str:
    """A port's label or a device's name."""
    return next((str(block[key]) for key in _NAMES if block.get(key)), "")


def _blocks(wanted: Sequence[ApiStruct], old: Sequence[Spec], kind: str) -> list[Spec] | None:
    """Each is laid over the old block that it stands for, to keep what the model leaves out."""
    unused, blocks = list(old), []
    for each in wanted:
        name = getattr(each, "label", None) or getattr(each, "name", "")
        alike = [block for block in unused if name_of(block) == name]
        equal = [block for block in alike if typed(block, type(each)) == each]
        before = next(iter(equal or alike), {})
        unused = [block for block in unused if block is not before]
        blocks.append(_block(each, before, kind))
    return blocks or None


def _block(wanted: ApiStruct, old: Spec, kind: str) -> Spec:
    block = dict(old or KINDS[kind].unset)
    before = typed(old, type(wanted)) if old else None
    for each in structs.fields(wanted):
        value, field = getattr(wanted, each.name), KINDS[kind].fields[each.encode_name]
        if before and value == getattr(before, each.name):
            continue
        if value == each.default and field.name not in ("Operand", "Count", "Weight"):
            block[field.name] = field.zero
        else:
            block[field.name] = as_written(value, block.get(field.name), field)
    return block


def as_written(value: Any, old: Any, field: Field) -> Any:
    """A typed value in the API's form. `old` is what the spec has there now."""
    if isinstance(value, ApiStruct):
        return _block(value, old or {}, field.item)
    if isinstance(value, tuple):
        return _blocks(value, old or (), field.item) if field.holds_blocks else list(value)
    return value
