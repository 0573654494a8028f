"""A job file, decoded, with the way back from each part of the job to its text."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from embedded_agent.hcl import bodies
from embedded_agent.hcl.bodies import Instance
from embedded_agent.hcl.json_syntax import is_json, members, parse_json
from embedded_agent.hcl.parser import parse_file
from embedded_agent.hcl.source import (
    MAX_FILE_BYTES,
    TOO_LARGE,
    Mistake,
    Source,
    UnknownName,
    shown_path,
)
from embedded_agent.hcl.syntax import Attribute, Block, Body, Object
from embedded_agent.jobspec.decoding import hcl_json
from embedded_agent.jobspec.decoding.api_json import ApiReader
from embedded_agent.jobspec.decoding.decoder import Decoder
from embedded_agent.jobspec.decoding.variables import (
    Definitions,
    job_scope,
    refuse_carriage_returns,
)
from embedded_agent.jobspec.errors import UnknownSyntax
from embedded_agent.jobspec.schema import KINDS, Field, SpecPath
from embedded_agent.model.draft import JobSource
from embedded_agent.model.errors import InputError
from embedded_agent.model.job import Spec

# A group's policies, and the job's that they fall back on.
_INHERITED: dict[str | int, str] = {
    "Update": "Update",
    "Migrate": "Migrate",
    "ReschedulePolicy": "Reschedule",
}


class Document(NamedTuple):
    file: Source
    spec: Spec
    text_of: Callable[[Spec], Instance | Object | None]  # an Object in the API's JSON
    definitions: Definitions
    ignored: list[Mistake]  # keys of a JSON job that Nomad passes over
    inputs: Collection[str] = ()  # the files and folders that file() and its kin asked for

    def attribute(self, block: Spec, field: Field) -> Attribute | None:
        """Where the file sets that field of that part of `spec`."""
        text = self.text_of(block)
        if isinstance(text, Instance):
            return text.block.body.attributes.get(field.hcl)
        if text is None:
            return None
        for name, key, value in reversed(members(text)):
            if name.lower() == field.name.lower():
                return Attribute(key.start, value.end, name, value)
        return None

    def error(self, message: str, path: SpecPath) -> InputError:
        """An error at the part that `path` names, or the nearest that the file spells out."""
        at, found = self._locate(path)
        if not found and path[2:] and path[2] in _INHERITED:
            inherited, found = self._locate((_INHERITED[path[2]], *path[3:]))
            at = inherited if found else at
        return self.file.error(message, at)

    def _locate(self, path: SpecPath) -> tuple[int, bool]:
        part: Any = self.spec
        at, kind, holder = self._start(part) or 0, "Job", False
        for key in path:
            if not holder:
                field = KINDS[kind].fields[str(key)]
                if attribute := self.attribute(part, field):
                    at = attribute.value.start
                if not field.holds_blocks:
                    return at, attribute is not None
                kind = field.item
            holder = not holder and field.type[0] in "[{"
            try:
                part = part[key]
            except (LookupError, TypeError):
                part = None
            if part is None:
                return at, False
            at = self._start(part) or at
        return at, True

    def _start(self, block: Spec) -> int | None:
        text = self.text_of(block)
        if isinstance(text, Instance):
            return text.block.start
        return text.start if text else None


def read_document(source: JobSource, lenient: bool = False) -> Document:
    """With `lenient`, what we do not know is passed over in HCL, and kept in the API's JSON."""
    file = Source(source.path, source.text)
    if len(source.text) > MAX_FILE_BYTES:
        raise file.error(TOO_LARGE, 0)
    with file.blamed():
        tree = parse_json(file.text) if is_json(file.text) else parse_file(file.text)
        if isinstance(tree, Object) and not hcl_json.is_hcl_json(tree):
            return _api_document(tree, file, source, lenient)
        top = hcl_json.file_body(tree) if isinstance(tree, Object) else tree
        assert isinstance(top, Body)
        try:
            return _hcl_document(top, file, source, lenient)
        except UnknownName as unknown:
            raise file.error(str(unknown), unknown.at, UnknownSyntax) from None


def _api_document(top: Object, file: Source, source: JobSource, lenient: bool) -> Document:
    if source.variables or source.variable_files:
        raise InputError("a job in the API's JSON has no variables to set", shown_path(source.path))
    reader = ApiReader(keep_unknown=lenient)
    return Document(file, reader.job(top), reader.node_of, {}, reader.unknown)


def _hcl_document(top: Body, file: Source, source: JobSource, lenient: bool) -> Document:
    if not lenient:
        whole = Block(0, top.end, "a job file", [], top)
        bodies.check_names(whole, (), ("job", "variable", "variables", "locals"))
    jobs = [block for block in top.blocks if block.name == "job"]
    if not jobs:
        refuse_carriage_returns(file.text)
        raise InputError('there is no job "NAME" { ... } block in it', shown_path(source.path))
    if jobs[1:]:
        raise Mistake("a file can hold only one job", jobs[1].start)
    bodies.check_labels(jobs[0], 1)
    scope, definitions = job_scope(top, file, source)
    decoder = Decoder(lenient)
    spec = decoder.block(Instance(jobs[0], scope), "Job")
    assert scope.folders
    return Document(file, spec, decoder.instance_of, definitions, [], scope.folders.consulted)
