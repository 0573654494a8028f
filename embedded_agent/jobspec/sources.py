"""A job's files, gathered but not yet evaluated, and which of their variables are the job's own."""

import json
import os
import re
from collections.abc import Iterable, Mapping

from msgspec import structs

from embedded_agent.hcl.json_syntax import is_json, parse_json
from embedded_agent.hcl.parser import parse_file
from embedded_agent.hcl.source import Mistake, Source, is_pipe, read_text
from embedded_agent.hcl.syntax import Object
from embedded_agent.jobspec.decoding.hcl_json import file_body, is_hcl_json
from embedded_agent.jobspec.decoding.variables import assignments, declared_names
from embedded_agent.model.draft import JobSource

_ENVIRONMENT_PREFIX = "NOMAD_VAR_"


def load_source(
    path: str,
    variables: Mapping[str, str] | None = None,
    variable_files: Iterable[str] = (),
    readable: Iterable[str] = (),
) -> JobSource:
    """Gather all that reading depends on, so that it can be done again after an edit."""
    source = JobSource(
        path,
        "",
        variables=dict(variables or {}),
        variable_files={each: read_text(each) for each in last_mentions(variable_files)},
        environment=environment_variables(),
        readable=tuple(readable),
    )
    return with_text(source, read_text(path))


def last_mentions(paths: Iterable[str]) -> list[str]:
    """A file that is named twice, however it is spelled, counts where it is named last."""
    found: dict[str, str] = {}
    for path in paths:
        file = os.path.abspath(path)
        found.pop(file, None)
        found[file] = path
    return list(found.values())


def environment_variables() -> dict[str, str]:
    return {
        name.removeprefix(_ENVIRONMENT_PREFIX): os.environ[name]
        for name in os.environ
        if name.startswith(_ENVIRONMENT_PREFIX)
    }


def reloaded(source: JobSource) -> JobSource:
    """The source with its files as they are on disk now."""

    def current(path: str, text: str) -> str:
        return text if is_pipe(path) else read_text(path)

    files = {path: current(path, text) for path, text in source.variable_files.items()}
    source = structs.replace(source, variable_files=files)
    return source if source.within else with_text(source, current(source.path, source.text))


def with_text(source: JobSource, text: str) -> JobSource:
    return structs.replace(source, text=text, format="json" if _is_api_json(text) else "hcl2")


def _is_api_json(text: str) -> bool:
    if not is_json(text):
        return False
    try:
        return not (isinstance(top := parse_json(text), Object) and is_hcl_json(top))
    except Mistake:
        return True  # reading it will say what is wrong


def declared_variables(text: str) -> set[str]:
    """The names that a job file declares. In one that cannot be parsed, any word may be one."""
    if "variable" not in text:
        return set()
    try:
        if not is_json(text):
            return declared_names(parse_file(text))
        top = parse_json(text)
        if isinstance(top, Object) and is_hcl_json(top):
            return declared_names(file_body(top))
        return set()
    except (Mistake, RecursionError):
        return set(re.findall(r"[\w-]+", text))


def with_own_variables_only(source: JobSource) -> JobSource:
    """For a source that is stored or sent: the values of other jobs' variables may be secrets."""
    if not (source.environment or source.shared_files):
        return source
    declared = declared_variables(source.text)
    environment = {name: each for name, each in source.environment.items() if name in declared}
    files = dict(source.variable_files)
    for path in source.shared_files:
        expressions = _expressions(path, files[path])
        files[path] = variable_file({k: each for k, each in expressions.items() if k in declared})
    return structs.replace(source, environment=environment, variable_files=files)


def from_variable_files(source: JobSource) -> dict[str, str]:
    """Each variable's expression, as HCL, in the last file that sets it."""
    found: dict[str, str] = {}
    for path, text in source.variable_files.items():
        found |= _expressions(path, text)
    return found


def _expressions(path: str, text: str) -> dict[str, str]:
    settings = assignments(Source(path, text, secret=True))
    written = {name: text[each.value.start : each.value.end] for name, each in settings.items()}
    return {name: as_literal(each) for name, each in written.items()} if is_json(text) else written


def variable_file(expressions: Mapping[str, str]) -> str:
    return "".join(f"{name} = {expression}\n" for name, expression in expressions.items())


def as_literal(json_text: str) -> str:
    """JSON is HCL too, once its templates are disarmed."""
    plain = json.dumps(json.loads(json_text), ensure_ascii=False)
    return plain.replace("${", "$${").replace("%{", "%%{")
