"""Telling job files from the variables, volumes, policies and agent configs that lie among them.

A file that is a job, but too broken to parse, counts as one. Passing it over would leave its job
out of the plan with no word said.
"""

import json
import os
import re

from embedded_agent.hcl.json_syntax import is_json
from embedded_agent.hcl.parser import parse_file
from embedded_agent.hcl.reader import read_plain
from embedded_agent.hcl.source import BYTE_ORDER_MARK, Mistake
from embedded_agent.hcl.syntax import Block
from embedded_agent.model.errors import InputError

VARIABLES_ENDING = ".vars.hcl"
_JOB_ENDINGS = (".nomad.hcl", ".nomad.json", ".nomad")
_ENDINGS = (*_JOB_ENDINGS, ".hcl", ".json")

_JOB_BLOCK = re.compile(r'^job[ \t]+"?([^"{\n]*[^"{\s])"?[ \t]*\{', re.MULTILINE)
_BLOCK_OF_A_JOB = re.compile(r'^[^\S\n]*(?:job|group|task)[^\S\n]*(?:["“\']|\s\w)', re.MULTILINE)
_JSON_JOB_KEY = re.compile(r'"(?:job|taskgroups)"\s*:', re.IGNORECASE)
_JSON_GROUPS_KEY = re.compile(r'"(?:taskgroups|group|task)"\s*:', re.IGNORECASE)
_JSON_JOB_START = re.compile(r'\s*\{\s*"job"\s*:\s*[{\[]|.*?"taskgroups"\s*:', re.I | re.DOTALL)
_JSON_ID = re.compile(r'"ID"\s*:\s*"([^"]+)"')


def may_hold_a_job(path: str) -> bool:
    """Whether a file may hold a job, judging by its name alone."""
    return path.lower().endswith(_ENDINGS) and not path.endswith(VARIABLES_ENDING)


def is_named_as_a_job(path: str) -> bool:
    return path.lower().endswith(_JOB_ENDINGS)


def stem(path: str) -> str:
    """`jobs/web` for `jobs/web.nomad.hcl`."""
    ending = next((each for each in _ENDINGS if path.lower().endswith(each)), "")
    return path[: len(path) - len(ending)]


def is_job_file(path: str, most_bytes: int) -> bool:
    """Whatever its encoding and size, which are for the job's reader to complain of."""
    try:
        with open(path, "rb") as file:
            start = file.read(most_bytes)
    except OSError:
        return True  # nobody can say that it is none, and reading it says why
    return is_job(os.path.basename(path), start.replace(b"\0", b"").decode(errors="ignore"))


def is_job(name: str, text: str) -> bool:
    # To HCL, a file whose lines end in a lone carriage return may be one long comment.
    text = text.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        return is_named_as_a_job(name)
    if is_json(text) or name.lower().endswith(".json"):
        return _is_json_job(name, text)
    block = _JOB_BLOCK.search(text)
    if block and not any(opener in text[: block.start()] for opener in ("<<", "/*")):
        return True  # nearly every job, with no parsing
    try:
        return any(map(_is_job_block, parse_file(text).blocks))
    except (Mistake, RecursionError):
        has_blocks_of_one = _BLOCK_OF_A_JOB.search(text) is not None
        return has_blocks_of_one or (is_named_as_a_job(name) and not _is_agent_config(text))


def _is_job_block(block: Block) -> bool:
    """Whether a block is a job. With a misspelt or missing first line, its tasks still tell."""
    blocks = [block, *block.body.blocks]
    blocks += [task for group in blocks if group.name == "group" for task in group.body.blocks]
    return block.name == "job" or any(each.name == "task" and each.labels for each in blocks)


def _is_agent_config(text: str) -> bool:
    """Whether the text reads as an agent's config: HCL 1, which the parser of jobs may refuse."""
    try:
        read_plain(text, "")
    except InputError:
        return False
    return True


def _is_json_job(name: str, text: str) -> bool:
    if not (is_named_as_a_job(name) or _JSON_JOB_KEY.search(text)):
        return False
    try:
        top = json.loads(text)
    except (ValueError, RecursionError):
        if '"format_version"' in text:  # a saved plan or a report, which quotes jobs
            return False
        return is_named_as_a_job(name) or _JSON_JOB_START.match(text) is not None
    members = {key.lower(): each for key, each in top.items()} if isinstance(top, dict) else {}
    if not isinstance(members.get("job"), dict | list):
        return "taskgroups" in members
    return is_named_as_a_job(name) or _JSON_GROUPS_KEY.search(text) is not None


def likely_id(text: str) -> str:
    """The ID of the job in a file that cannot be read, or nothing."""
    found = (_JSON_ID if is_json(text) else _JOB_BLOCK).search(text.removeprefix(BYTE_ORDER_MARK))
    return found[1] if found else ""
