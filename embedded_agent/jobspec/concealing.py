"""The rule of `model/secrets.py`, applied to one job: to its fields, and to sentences about it."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache
from typing import Any

from embedded_agent.model.draft import Draft, FieldValue, JobField, JobSource, RunJob
from embedded_agent.model.job import Job, JobKey
from embedded_agent.model.secrets import (
    HIDDEN,
    KEYWORD_FIELDS,
    NAME_FIELDS,
    SECRET_MAPS,
    SECRET_VALUES,
    SHOWN_FIELDS,
    shown_image,
)
from embedded_agent.model.state import ClusterState

# Taking a shorter value out of a sentence would take out the sentence's own words and numbers.
SHORTEST, UNMISTAKABLE = 4, 8
_JOB_BLOCK = re.compile(r'^[ \t\ufeff]*job\s+"', re.MULTILINE)
_VARIABLE_BLOCK = re.compile(r"^[ \t]*variables?\b[^=\n]*\{", re.MULTILINE)
_QUOTED = re.compile(r'"((?:[^"\\\n]|\\.)*+)"')


class Visibility:
    """What may be shown of one job, which depends on what its variables have supplied."""

    def __init__(self, run: RunJob, state: ClusterState) -> None:
        self._run, self._state = run, state
        self._has_variables = run.source is not None and "variable" in run.source.text

    def allows(self, field: str, text: str) -> bool:
        """Whether a text of the job may be shown, from its new version or its old one.

        The old text may have come from a variable.
        """
        if field not in NAME_FIELDS:
            return field in KEYWORD_FIELDS
        if not self._has_variables or self._is_public(text):
            return True
        return text in self._stored_names and not any(each in text for each in self.from_variables)

    @cached_property
    def from_variables(self) -> frozenset[str]:
        """The names in the job that its own text does not spell out."""
        if not self._has_variables:
            return frozenset()
        written = (self._run.base or self._run.job).spec
        names = {text for field, text in strings_of(written) if field in NAME_FIELDS}
        return frozenset(each for each in names if not self._is_public(each))

    @cached_property
    def _stored_names(self) -> set[str]:
        """The names in the job, with those that the server adds."""
        return {text for field, text in strings_of(self._run.job.stored) if field in NAME_FIELDS}

    def _is_public(self, text: str) -> bool:
        """Written in the job itself, or a name that every report gives anyway."""
        state, job = self._state, self._run.job
        return (
            text in self._job_text
            or text in self._own_names
            or JobKey(job.namespace, text) in state.jobs
            or text in state.rules.pools
            or text in state.from_nodes(_node_names, lambda: _node_names(state))
        )

    @cached_property
    def _own_names(self) -> set[str]:
        job = self._run.job
        tasks = (task.name for group in job.groups for task in group.tasks)
        return {*job.key, *(group.name for group in job.groups), *tasks, "*"}

    @cached_property
    def _job_text(self) -> str:
        """The job's block, without the variables around it. Empty for HCL's JSON syntax."""
        text = self._run.source.text if self._run.source else ""
        if not (job := _JOB_BLOCK.search(text)):
            return ""
        variable = _VARIABLE_BLOCK.search(text, job.end())
        return text[job.start() : variable.start() if variable else None]


def _node_names(state: ClusterState) -> set[str]:
    nodes = state.nodes.values()
    return {name for n in nodes for name in (n.name, n.datacenter, n.pool, n.node_class)}


def strings_of(value: Any, field: str = "") -> Iterator[tuple[str, str]]:
    """Each text in a job with its field. Texts in a map such as `env` get the map's name."""
    if isinstance(value, str) and value:
        yield field, value
    elif isinstance(value, list):
        for each in value:
            yield from strings_of(each, field)
    elif isinstance(value, dict):
        is_free = field in SECRET_MAPS or field in SECRET_VALUES
        for key, each in value.items():
            if each:
                yield from strings_of(each, field if is_free else key)


def shown_strings(job: Job) -> set[str]:
    """The texts of a job that may be shown, for quoting the lines of its file."""
    tasks = (task for group in job.spec["TaskGroups"] for task in group.get("Tasks") or ())
    images = (shown_image((task.get("Config") or {}).get("image")) for task in tasks)
    names = {text for field, text in strings_of(job.spec) if field in SHOWN_FIELDS}
    return names.union(filter(None, images))


def shown_edit(field: JobField, value: FieldValue) -> str:
    """The edit as `--set` spells it, with no value where that is long or may be a secret."""
    shown = shown_image(value) if field.name == "image" else value
    if field.name == "env" or shown is None or isinstance(shown, tuple):
        return str(field)
    return f"{field}={shown}"


def without_secrets(text: str, draft: Draft) -> str:
    """Take the jobs' secrets out of Nomad's own words, which may quote any field that was sent."""
    strings = (each for run in draft.jobs for each in strings_of(run.job.spec))
    return without(text, {each for field, each in strings if field not in SHOWN_FIELDS})


def without_given_values(text: str, source: JobSource) -> str:
    """Take the variables' values out of a message about a job that could not be read.

    In such a job, no field tells where they went.
    """
    given = [*source.variables.values(), *source.environment.values()]
    quoted = (
        q for each in (*given, *source.variable_files.values()) for q in _QUOTED.findall(each)
    )
    return without(text, {*given, *quoted})


def without(text: str, values: Collection[str]) -> str:
    found = frozenset(each for each in values if len(each) >= SHORTEST and each in text)
    return _pattern(found).sub(HIDDEN, text) if found else text


@lru_cache(maxsize=64)
def _pattern(values: frozenset[str]) -> re.Pattern[str]:
    """A short value counts only as a whole word. The longest comes first."""
    parts = []
    for value in sorted(values, key=len, reverse=True):
        part = re.escape(value)
        parts.append(part if len(value) >= UNMISTAKABLE else rf"(?<![\w.-]){part}(?![\w-])")
    return re.compile("|".join(parts))
