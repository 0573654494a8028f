"""A job, and the source that goes with it, in the form that Nomad takes them."""

import json
import re
from typing import Any

from embedded_agent.hcl.json_syntax import is_json, members, parse_json
from embedded_agent.hcl.parser import parse_file
from embedded_agent.hcl.source import Source
from embedded_agent.hcl.syntax import Object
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
    from_files = _from_files(source)
    return {
        "Format": source.format,
        "Source": _unmarked(source.text),
        "Variables": _variable_file(from_files),
        "VariableFlags": _flags(source, from_files),
    }


def parse_request(source: JobSource) -> dict[str, Any]:
    """The endpoint takes variables only as the text of one file."""
    expressions = _from_files(source)
    for name, flag in _flags(source, expressions).items():
        expressions[name] = flag if flag.startswith(("[", "{")) else _literal(json.dumps(flag))
    return {"JobHCL": _unmarked(source.text), "Variables": _variable_file(expressions)}


def _with_edits(run: RunJob) -> JobSource | None:
    """None if there is no text that reads as the edited job."""
    if not (run.source and run.edits):
        return run.source

    try:
        return rewrite(run, {edit.field: "expression" for edit in run.edits}).source
    except NomadtuiError:
        return None


def _from_files(source: JobSource) -> dict[str, str]:
    """Each variable's expression in the last file that sets it. One file may set it only once."""
    found: dict[str, str] = {}
    for path, saved in source.variable_files.items():
        text = _unmarked(saved)
        with Source(path, text, secret=True).blamed():
            if not is_json(text):
                settings = parse_file(text).attributes.values()
                found |= {each.name: text[each.value.start : each.value.end] for each in settings}
            elif isinstance(tree := parse_json(text), Object):
                found |= {name: _literal(text[at.start : at.end]) for name, _, at in members(tree)}
    found.pop("//", None)  # JSON's comment
    return found


def _flags(source: JobSource, from_files: dict[str, str]) -> dict[str, str]:
    """Of the environment, only what this job takes from it: the rest may be others' secrets."""
    words = set(re.findall(r"[\w-]+", source.text)) - from_files.keys()
    return {
        name: each for name, each in source.environment.items() if name in words
    } | source.variables


def _variable_file(expressions: dict[str, str]) -> str:
    return "".join(f"{name} = {expression}\n" for name, expression in expressions.items())


def _literal(json_text: str) -> str:
    """JSON is HCL too, once its templates are disarmed."""
    plain = json.dumps(json.loads(json_text), ensure_ascii=False)
    return plain.replace("${", "$${").replace("%{", "%%{")


def _unmarked(saved: str) -> str:
    return saved.removeprefix("\ufeff")
