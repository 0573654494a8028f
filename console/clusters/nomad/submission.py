"""A job, and the source that goes with it, in the form that Nomad takes them."""

import json
from typing import Any

from embedded_agent.jobspec.sources import (
    as_literal,
    from_variable_files,
    variable_file,
    with_own_variables_only,
)
from embedded_agent.jobspec.writeback import rewrite
from embedded_agent.model.draft import JobSource, RunJob
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, Spec


def job_to_send(job: Job) -> Spec:
    """A tag names one version, so it is not handed on to the next."""
    spec = {key: value for key, value in job.spec.items() if key != "VersionTag"}
    return spec | {"Namespace": job.namespace}


def submission(run: RunJob) -> dict[str, Any]:
    """Without one, Nomad would show the last version's source as this one's."""
    source = _with_edits(run)
    if not source:
        text = json.dumps({"Job": job_to_send(run.job)}, indent=2, ensure_ascii=False)
        return {"Format": "json", "Source": text}
    source = with_own_variables_only(source)
    from_files = from_variable_files(source)
    return {
        "Format": source.format,
        "Source": _unmarked(source.text),
        "Variables": variable_file(from_files),
        "VariableFlags": _flags(source, from_files),
    }


def parse_request(source: JobSource) -> dict[str, Any]:
    """The endpoint takes variables only as the text of one file."""
    source = with_own_variables_only(source)
    expressions = from_variable_files(source)
    for name, flag in _flags(source, expressions).items():
        expressions[name] = flag if flag.startswith(("[", "{")) else as_literal(json.dumps(flag))
    return {"JobHCL": _unmarked(source.text), "Variables": variable_file(expressions)}


def _with_edits(run: RunJob) -> JobSource | None:
    """None if there is no text that reads as the edited job."""
    if not (run.source and run.edits):
        return run.source

    try:
        return rewrite(run, {edit.field: "expression" for edit in run.edits}).source
    except NomadtuiError:
        return None


def _flags(source: JobSource, from_files: dict[str, str]) -> dict[str, str]:
    """A flag beats a file on the server, so a NOMAD_VAR_name that a file overrides stays out."""
    environment = {k: value for k, value in source.environment.items() if k not in from_files}
    return environment | source.variables


def _unmarked(saved: str) -> str:
    return saved.removeprefix("\ufeff")
