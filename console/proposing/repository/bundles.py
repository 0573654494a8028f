"""Files that hold several jobs: the output of `terraform show -json` and `nomad-pack render`."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs

from console.proposing.repository.recognising import is_job, may_hold_a_job
from embedded_agent.hcl.json_syntax import is_json
from embedded_agent.hcl.source import BYTE_ORDER_MARK, shown_path
from embedded_agent.jobspec.sources import with_text
from embedded_agent.model.draft import JobSource, Preserved
from embedded_agent.model.errors import InputError

MAX_BYTES = 64 << 20  # Terraform's output holds every other resource too

_TERRAFORM = re.compile(r'"terraform_version"\s*:')
_PACK_START = re.compile(r"\s*([\w.@+-]+)/[^\s:]+:\r?\n\r?\n")


class Bundle(NamedTuple):
    jobs: list[JobSource]
    removed: list[JobSource]  # as they were before a Terraform plan
    problems: list[InputError]


def unbundle(path: str, text: str) -> Bundle | None:
    """None if the file is no bundle, as a job file is not."""
    text = text.removeprefix(BYTE_ORDER_MARK)
    if is_json(text) and _TERRAFORM.search(text):
        return _from_terraform(path, text)
    if start := _PACK_START.match(text):
        return Bundle(list(_from_pack(path, text, start[1])), [], [])
    return None


def _label(path: str, part: str) -> str:
    """The path to show for a job in a bundle.

    file() may read the folder of that path, so it must not lead upwards.
    """
    return f"{shown_path(path)}#{part.replace('..', '__')}"


def _from_pack(path: str, text: str, pack: str) -> Iterator[JobSource]:
    """The jobs in Nomad Pack's output.

    Each file is its name, a colon, an empty line, and its text. Dependencies are in `pack/`.
    """
    heading = rf"^({re.escape(pack)}/[^\n:]+|outputs\.tpl):\r?\n\r?\n"
    _, *parts = re.split(heading, text.lstrip(), flags=re.MULTILINE)
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        # A template that a variable turns off renders as nothing.
        if body.strip() and may_hold_a_job(name) and is_job(name, body):
            source = JobSource(_label(path, name), "", within=path, preserved=("pack-meta",))
            yield with_text(source, body)


class _Change(Struct):
    before: Any = None
    after: Any = None
    after_unknown: Any = None


class _Resource(Struct):
    address: str
    mode: str = ""
    type: str = ""
    values: Any = None  # in a state
    change: _Change | None = None  # in a plan
    deposed: str = ""
    deposed_key: str = ""


class _Module(Struct):
    resources: list[_Resource] = []
    child_modules: list["_Module"] = []

    def all_resources(self) -> Iterator[_Resource]:
        yield from self.resources
        for child in self.child_modules:
            yield from child.all_resources()


class _Values(Struct):
    root_module: _Module = msgspec.field(default_factory=_Module)


class _Shown(Struct):
    terraform_version: str = ""
    format_version: str = ""
    values: _Values = msgspec.field(default_factory=_Values)
    resource_changes: list[_Resource] = []


class _Hcl2(Struct):
    vars: dict[str, str | None] | None = None


class _NomadJob(Struct):
    """The arguments of a `nomad_job` resource."""

    jobspec: str
    hcl2: list[_Hcl2 | None] | None = None
    preserve_counts: bool | None = None
    preserve_resources: bool | None = None


def _from_terraform(path: str, text: str) -> Bundle | None:
    try:
        shown = msgspec.json.decode(text, type=_Shown)
        if not shown.terraform_version:
            return None  # a job that has the word in its meta
        if shown.format_version.partition(".")[0] not in ("0", "1"):
            cure = "this is not the output of `terraform show -json`, in its format 1"
            raise InputError(cure, shown_path(path))
        bundle = Bundle([], [], [])
        for resource in (*shown.values.root_module.all_resources(), *shown.resource_changes):
            is_current = not (resource.deposed or resource.deposed_key)
            if (resource.mode, resource.type) == ("managed", "nomad_job") and is_current:
                _add_resource(bundle, path, resource)
    except (msgspec.DecodeError, RecursionError) as error:
        message = f"this output of Terraform is cut short or damaged ({error})"
        raise InputError(message, shown_path(path)) from None
    return bundle


def _add_resource(bundle: Bundle, path: str, resource: _Resource) -> None:
    change = resource.change or _Change(after=resource.values)
    label, unknown = _label(path, resource.address), change.after_unknown
    if isinstance(unknown, dict) and _has_unknown([unknown.get("jobspec"), unknown.get("hcl2")]):
        message = "Terraform knows its jobspec or its variables only after apply"
        bundle.problems.append(InputError(message, label))
        return
    if change.after:
        bundle.jobs.append(_job(label, path, change.after))
    if change.before and change.before != change.after:
        bundle.removed.append(_job(label, path, change.before))


def _has_unknown(marks: Any) -> bool:
    if isinstance(marks, dict):
        marks = list(marks.values())
    return any(map(_has_unknown, marks)) if isinstance(marks, list) else marks is True


def _job(label: str, path: str, values: Any) -> JobSource:
    """The provider puts a job that names no namespace in "default", whatever NOMAD_NAMESPACE is."""
    job = msgspec.convert(values, _NomadJob)
    flags: dict[Preserved, bool | None] = {
        "counts": job.preserve_counts,
        "resources": job.preserve_resources,
    }
    preserved = tuple(part for part, is_set in flags.items() if is_set)
    source = JobSource(label, "", within=path, namespace="default", preserved=preserved)
    source = with_text(source, job.jobspec)
    settings = next(filter(None, job.hcl2 or ()), _Hcl2())
    if source.format == "json" or not settings.vars:
        return source
    given = {name: value for name, value in settings.vars.items() if value is not None}
    return structs.replace(source, variables=given)
