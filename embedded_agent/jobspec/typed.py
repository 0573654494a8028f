"""From a job's stored form to the typed fields that scheduling reads."""

from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, Spec

_Shape = dict[str, Any]  # the keys that a struct reads, each with the shape of its value, if any
_ANY_KEY = "*"
T = TypeVar("T")


def _shape(type_: inspect.Type) -> _Shape | None:
    match type_:
        case inspect.StructType():
            return {field.encode_name: _shape(field.type) for field in type_.fields}
        case inspect.VarTupleType():
            return _shape(type_.item_type)
        case inspect.UnionType():
            return _shape(type_.types[0])
        case inspect.DictType() if inner := _shape(type_.value_type):
            return {_ANY_KEY: inner}
    return None


@cache
def _shape_of(struct: type) -> _Shape:
    return _shape(inspect.type_info(struct)) or {}


def _prune(block: Any, shape: _Shape) -> Any:
    """Only what the model reads, without the empty values that stand for its defaults."""
    if isinstance(block, list):
        return [_prune(each, shape) for each in block if each is not None]
    if _ANY_KEY in shape:
        return {key: _prune(each, shape[_ANY_KEY]) for key, each in block.items() if each}
    kept = {}
    for key, inner in shape.items():
        value = block.get(key)
        if value:
            kept[key] = _prune(value, inner) if inner else value
        elif isinstance(value, int) and key != "MBits":
            kept[key] = value
    return kept


def typed(block: Spec, struct: type[T]) -> T:
    kind: type = struct
    return msgspec.convert(_prune(block, _shape_of(kind)), struct)


def typed_job(spec: Spec, stored: Spec, too_new: tuple[str, ...] = ()) -> Job:
    try:
        fields = _prune(stored, _shape_of(Job))
        groups = filter(None, stored.get("TaskGroups") or ())
        for group, pruned in zip(groups, fields.get("TaskGroups", ()), strict=True):
            # Before the disconnect block, a group said the same in fields of its own.
            if group.get("MaxClientDisconnect") and "Disconnect" not in pruned:
                pruned["Disconnect"] = {"LostAfter": group["MaxClientDisconnect"]}
            if group.get("PreventRescheduleOnLost"):
                pruned.setdefault("Disconnect", {})["Replace"] = False
        job = msgspec.convert(fields, Job)
    except (ValueError, AttributeError) as error:
        raise NomadtuiError(f"cannot read the job {stored.get('ID')!r}: {error}") from error
    return msgspec.structs.replace(job, spec=spec, stored=stored, too_new=too_new)
