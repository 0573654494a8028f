"""The parts of a job that may hold secrets, and their replacement by salted digests."""

import hashlib
import json
import re
from typing import Any

from embedded_agent.model.job import Spec

# Wherever these keys appear, the values below them are the operator's own, free of any schema.
SECRET_MAPS = frozenset(
    {"Env", "Config", "Meta", "GetterOptions", "GetterHeaders", "Header", "Policy"}
)
SECRET_VALUES = frozenset(
    {"EmbeddedTmpl", "GetterSource", "Payload", "Args", "Body", "VaultToken", "ConsulToken"}
)
# The keys below this one are the operator's own names, even where they look like the above.
NAMED_BLOCKS = "Volumes"
DIGEST_PREFIX = "digest:"
_DIGEST = re.compile(DIGEST_PREFIX + "[0-9a-f]{32}")


def redact(spec: Spec, salt: str) -> Spec:
    """Equal secrets keep equal digests, so a redacted job can still be compared with another."""

    def digest(value: Any) -> Any:
        if isinstance(value, str) and _DIGEST.fullmatch(value):
            return value
        data = json.dumps([salt, _whole_numbers(value)], sort_keys=True).encode()
        return DIGEST_PREFIX + hashlib.sha256(data).hexdigest()[:32]

    def walk(key: str, value: Any) -> Any:
        if not value:
            return value
        if key in SECRET_VALUES:
            return digest(value)
        if isinstance(value, dict):
            if key in SECRET_MAPS:
                return {name: digest(each) for name, each in value.items()}
            named = key == NAMED_BLOCKS
            return {name: walk("" if named else name, each) for name, each in value.items()}
        return [walk("", each) for each in value] if isinstance(value, list) else value

    return {key: walk(key, value) for key, value in spec.items()}


def _whole_numbers(value: Any) -> Any:
    """1.0 and 1 are one number to Nomad."""
    if isinstance(value, dict):
        return {key: _whole_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
