"""A job, and the source that goes with it, in the form that Nomad takes them."""

import json
import re
from typing import Any

from embedded_agent.model.draft import JobSource, RunJob
from embedded_agent.model.job import Job, Spec


def job_to_send(job: Job) -> Spec:
    """A tag names one version, so it is not handed on to the next."""
    spec = {key: value for key, value in job.spec.items() if key != "VersionTag"}
    return spec | {"Namespace": job.namespace}


def submission(run: RunJob) -> dict[str, Any]:
    """Without one, Nomad would show the last version's source as this one's."""
    source = run.source
    if not source or run.edits:
        text = json.dumps({"Job": job_to_send(run.job)}, indent=2, ensure_ascii=False)
        return {"Format": "json", "Source": text}
    return {
        "Format": source.format,
        "Source": _text(source.text),
        "Variables": _variable_files(source),
        "VariableFlags": _flags(source),
    }


def parse_request(source: JobSource) -> dict[str, Any]:
    """The endpoint takes variables only as the text of one file."""
    flags = [f"{name} = {_expression(value)}\n" for name, value in _flags(source).items()]
    return {"JobHCL": _text(source.text), "Variables": _variable_files(source) + "".join(flags)}


def _text(saved: str) -> str:
    return saved.removeprefix("\ufeff")


def _variable_files(source: JobSource) -> str:
    return "".join(f"{_text(text)}\n" for text in source.variable_files.values())


def _flags(source: JobSource) -> dict[str, str]:
    """Of the environment, only what this job takes from it: the rest may be others' secrets."""
    files = _variable_files(source)
    used = {
        name: value
        for name, value in source.environment.items()
        if re.search(rf"\b{re.escape(name)}\b", source.text)
        and not re.search(rf'(?m)^\s*"?{re.escape(name)}"?\s*[=:]', files)
    }
    return used | source.variables


def _expression(flag: str) -> str:
    if flag.startswith(("[", "{")):
        return flag
    return json.dumps(flag, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")
