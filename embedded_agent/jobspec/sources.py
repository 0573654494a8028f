"""A job's files, gathered but not yet parsed."""

import os
from collections.abc import Iterable, Mapping

from msgspec import structs

from embedded_agent.hcl.json_syntax import is_json, parse_json
from embedded_agent.hcl.source import Mistake, is_pipe, read_text
from embedded_agent.hcl.syntax import Object
from embedded_agent.jobspec.decoding.hcl_json import is_hcl_json
from embedded_agent.model.draft import JobSource

_ENVIRONMENT_PREFIX = "NOMAD_VAR_"


def load_source(
    path: str,
    variables: Mapping[str, str] | None = None,
    variable_files: Iterable[str] = (),
    readable: Iterable[str] = (),
) -> JobSource:
    """Gather all that reading depends on, so that it can be done again after an edit."""
    environment = {
        name.removeprefix(_ENVIRONMENT_PREFIX): value
        for name, value in os.environ.items()
        if name.startswith(_ENVIRONMENT_PREFIX)
    }
    # A file that is named twice counts where it is named last.
    last_mentions = list(dict.fromkeys(reversed(list(variable_files))))[::-1]
    source = JobSource(
        path,
        "",
        variables=dict(variables or {}),
        variable_files={each: read_text(each) for each in last_mentions},
        environment=environment,
        readable=tuple(readable),
    )
    return with_text(source, read_text(path))


def reloaded(source: JobSource) -> JobSource:
    """The source with its files as they are on disk now."""

    def current(path: str, text: str) -> str:
        return text if is_pipe(path) else read_text(path)

    files = {path: current(path, text) for path, text in source.variable_files.items()}
    source = structs.replace(source, variable_files=files)
    return with_text(source, current(source.path, source.text))


def with_text(source: JobSource, text: str) -> JobSource:
    return structs.replace(source, text=text, format="json" if _is_api_json(text) else "hcl2")


def _is_api_json(text: str) -> bool:
    if not is_json(text):
        return False
    try:
        return not (isinstance(top := parse_json(text), Object) and is_hcl_json(top))
    except Mistake:
        return True  # reading it will say what is wrong
