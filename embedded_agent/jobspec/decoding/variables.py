"""A job file's variables and locals, and the scope that they make for the job."""

import graphlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import NamedTuple

from embedded_agent.hcl import bodies, types, values
from embedded_agent.hcl.budget import Budget
from embedded_agent.hcl.evaluator import Scope
from embedded_agent.hcl.functions.files import Folders
from embedded_agent.hcl.json_syntax import is_json, members, parse_json
from embedded_agent.hcl.parser import parse_expression, parse_file
from embedded_agent.hcl.scanner import is_name
from embedded_agent.hcl.source import (
    STANDARD_INPUT,
    Misspelling,
    Mistake,
    Source,
    checked,
    shown_path,
)
from embedded_agent.hcl.syntax import Attribute, Block, Body, Node, Object, Reference, references
from embedded_agent.jobspec.errors import MissingVariable
from embedded_agent.model.draft import JobSource
from embedded_agent.model.errors import InputError, NomadtuiError, near_miss

_MAX_PADDING = 50  # of spaces within a `${ }`


class Definition(NamedTuple):
    """Where a variable or a local gets its value."""

    source: Source  # whose path is the option's name, if it is not a file
    node: Node | None  # None if it is not in a file
    value: values.Value


Definitions = dict[tuple[str, str], Definition]  # by ("var" or "local", name)


class _Variable(NamedTuple):
    block: Block | None  # None for one of a `variables` block
    type: types.Type | None


def job_scope(top: Body, file: Source, source: JobSource) -> tuple[Scope, Definitions]:
    budget = Budget()
    given = _Variables(file, Scope(budget)).resolve(top, source)
    folders = [os.curdir, *source.readable]
    if source.path != STANDARD_INPUT:
        folders.append(os.path.dirname(source.path) or os.curdir)
    local: dict[str, values.Value] = {}
    names = {"var": {name: each.value for name, each in given.items()}, "local": local}
    scope = Scope(budget, names, Folders(folders), _as_written)
    definitions = {("var", name): each for name, each in given.items()}
    for attribute in _locals_in_order(top):
        local[attribute.name] = value = scope.evaluate(attribute.value)
        definitions["local", attribute.name] = Definition(file, attribute.value, value)
    return scope, definitions


def refuse_carriage_returns(text: str) -> None:
    """To HCL they end no line, so a first comment would take in the whole file."""
    if "\r" in text and "\n" not in text:
        raise Mistake("lines end in a lone carriage return; save the file with LF or CRLF", 0)


def declared_names(top: Body) -> set[str]:
    labels = {label for block in top.blocks if block.name == "variable" for label in block.labels}
    return labels | {each.name for each in _settings(top, "variables")}


@lru_cache(maxsize=32)  # one file may serve hundreds of jobs
def assignments(file: Source) -> dict[str, Attribute]:
    """What a variable file sets, by name."""
    with file.blamed():
        tree = parse_json(file.text) if is_json(file.text) else parse_file(file.text)
        if isinstance(tree, Body):
            refuse_carriage_returns(file.text)
            return {each.name: each for each in _only_arguments(tree)}
    assert isinstance(tree, Object)
    return {
        name: Attribute(key.start, value.end, name, value)
        for name, key, value in members(tree)
        if name != "//"  # JSON's comment
    }


def _as_written(node: Reference) -> str:
    """An unknown name is left for the client to fill in, spelled as Nomad would spell it."""
    text, fixed = node.text, node.steps[: len(node.fixed_keys)]
    start, end = node.start, fixed[-1].end if fixed else node.start + len(node.name)
    while text[start - 1 : start] == " " and start > node.start - _MAX_PADDING:
        start -= 1
    if not text.endswith("${", 0, start):
        return f"${{{text[node.start : end]}}}"
    # Nomad looks for the closing brace one character late, and copies up to each that it finds.
    parts, after = [text[start - 2 : end]], end + 1
    while after < min(len(text), end + _MAX_PADDING) and text[after] in " }":
        parts.append(text[end:after] if text[after] == "}" else "")
        after += 1
    return "".join(parts) + "}"


def _settings(top: Body, name: str) -> Iterator[Attribute]:
    for block in top.blocks:
        if block.name == name:
            bodies.check_labels(block, 0)
            yield from _only_arguments(block.body)


def _only_arguments(body: Body) -> list[Attribute]:
    if body.blocks:
        raise Mistake("expected NAME = VALUE here, and no block", body.blocks[0].start)
    return list(body.attributes.values())


def _locals_in_order(top: Body) -> list[Attribute]:
    found: dict[str, Attribute] = {}
    for attribute in _settings(top, "locals"):
        if found.setdefault(attribute.name, attribute) is not attribute:
            raise Mistake(f"local.{attribute.name} is already defined", attribute.start)
    needs = {
        name: [key for each in references(attribute) for key in _local_named(each) if key in found]
        for name, attribute in found.items()
    }
    try:
        return [found[name] for name in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        message = f"these locals need each other: {', '.join(cycle[:10])}"
        raise Mistake(message, found[cycle[0]].value.start) from None


def _local_named(reference: Reference) -> list[values.Value]:
    return reference.fixed_keys[:1] if reference.name == "local" else []


class _Variables:
    def __init__(self, file: Source, constants: Scope) -> None:
        self._file, self._constants = file, constants
        self._declared: dict[str, _Variable] = {}
        self._given: dict[str, Definition] = {}

    def resolve(self, top: Body, source: JobSource) -> dict[str, Definition]:
        """Each variable's value: the default, replaced by the environment, files, then --var."""
        for attribute in _settings(top, "variables"):
            self._declare(attribute.name, attribute.start, _Variable(None, None), attribute.value)
        for block in top.blocks:
            if block.name == "variable":
                self._declare_block(block)
        for name in sorted(source.environment.keys() & self._declared.keys()):
            self._assign_text(name, source.environment[name], f"NOMAD_VAR_{name}")
        for path, text in source.variable_files.items():
            self._assign_file(Source(path, text, secret=True), path in source.shared_files)
        for name, text in source.variables.items():
            if name not in self._declared:
                hint = near_miss(name, self._declared)
                message = f'--var sets "{name}", which is not declared{hint}'
                raise InputError(message, shown_path(source.path))
            self._assign_text(name, text, f"--var {name}")
        for name, variable in self._declared.items():
            if variable.block:
                self._validate(name, variable.block)
        return self._given

    def _declare_block(self, block: Block) -> None:
        bodies.check_labels(block, 1)
        bodies.check_names(block, ("type", "default", "description"), ("validation",))
        name, settings = block.labels[0], block.body.attributes
        if not is_name(name):
            raise Mistake("a variable's name has only letters, digits, _ and -", block.start)
        type_ = types.read_type(settings["type"].value) if "type" in settings else None
        default = settings["default"].value if "default" in settings else None
        self._declare(name, block.start, _Variable(block, type_), default)

    def _declare(self, name: str, at: int, variable: _Variable, default: Node | None) -> None:
        if name in self._declared:
            raise Mistake(f"var.{name} is already declared", at)
        self._declared[name] = variable
        if default:
            self._assign(name, self._file, default)
            inferred = variable.type or types.type_of(self._given[name].value)
            self._declared[name] = variable._replace(type=inferred)

    def _converted(self, name: str, value: values.Value, at: int) -> values.Value:
        type_ = self._declared[name].type or types.ANY
        return checked(partial(types.convert, to=type_), value, at, f"var.{name} is a {type_}")

    def _assign(self, name: str, source: Source, node: Node) -> None:
        value = self._converted(name, self._constants.evaluate(node), node.start)
        self._given[name] = Definition(source, node, value)

    def _assign_text(self, name: str, text: str, option: str) -> None:
        with _blame_option(option):
            if not _is_unicode(text):
                raise Mistake("this is not UTF-8 text", 0)
            if self._declared[name].type in (None, types.STRING, types.NUMBER):
                value = values.normalised(text)
            else:
                value = self._constants.evaluate(parse_expression(text))
            value = self._converted(name, value, 0)
        self._given[name] = Definition(Source(option, ""), None, value)

    def _assign_file(self, file: Source, shared: bool) -> None:
        with file.blamed():
            for name, each in assignments(file).items():
                if name in self._declared:
                    self._assign(name, file, each.value)
                elif not shared:
                    message = f'the job declares no variable "{name}"'
                    raise Misspelling(message, each.start, name, self._declared)

    def _text_of(self, block: Block, name: str) -> str:
        return self._constants.evaluate_as(values.to_string, bodies.required(block, name), name)

    def _validate(self, name: str, block: Block) -> None:
        described = "description" in block.body.attributes
        description = self._text_of(block, "description") if described else ""
        if name not in self._given:
            message = f"var.{name} has no value; pass --var {name}=VALUE, or give it a default"
            error = self._file.error(message, block.start, MissingVariable)
            assert isinstance(error, MissingVariable)
            error.name, error.description = name, description
            error.type = str(self._declared[name].type or types.STRING)
            raise error
        source, node, value = self._given[name]
        scope = Scope(self._constants.budget, {"var": {name: value}}, Folders())
        for rule in block.body.blocks:
            bodies.check_labels(rule, 0)
            bodies.check_names(rule, ("condition", "error_message"), ())
            condition, complaint = bodies.required(rule, "condition"), self._complaint(rule)
            if not any(each.name == "var" for each in references(condition)):
                raise Mistake(f"the condition must test var.{name}", condition.start)
            if not scope.evaluate_as(values.to_bool, condition, "condition"):
                message = f"var.{name} fails its validation: {complaint}"
                if node:
                    raise source.error(message, node.start)
                raise Mistake(f"{source.path}: {message}", rule.start)

    def _complaint(self, rule: Block) -> str:
        text = self._text_of(rule, "error_message")
        if not text.strip():
            at = bodies.required(rule, "error_message").start
            raise Mistake("an error_message cannot be blank", at)
        return text


def _is_unicode(text: str) -> bool:
    """Arguments and the environment may hold any bytes, which Python keeps as surrogates."""
    return not any("\ud800" <= each <= "\udfff" for each in text)


@contextmanager
def _blame_option(option: str) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise NomadtuiError(f"{option}: {mistake}") from None
