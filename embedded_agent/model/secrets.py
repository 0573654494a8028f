"""Which of a job's values may be shown. This is the one place that decides it.

Numbers, durations and switches may. Text may only in the fields that are listed here, by their
names in the API, so a field that Nomad adds is hidden until someone lists it.
"""

import hashlib
import json
import re
from typing import Any

from embedded_agent.model.job import Spec

# One of a few words that Nomad defines.
KEYWORD_FIELDS = frozenset({
    "Type", "Operand", "Mode", "Hook", "Affinity", "AccessMode", "AttachmentMode", "AddressMode",
    "ChangeMode", "ChangeSignal", "KillSignal", "DelayFunction", "HealthCheck", "OnUpdate",
    "OnFailure", "Reconcile", "Provider", "Protocol", "Method", "InitialStatus", "GetterMode",
    "PropagationMode", "SpecType", "Status", "Driver", "Perms", "TimeZone",
})  # fmt: skip
# What names a part of the job or of the cluster, or says where and when the job runs. These are
# the operator's own words, so they are shown only where no variable has supplied them.
NAME_FIELDS = frozenset({
    "ID", "ParentID", "Name", "Namespace", "Region", "Datacenters", "NodePool", "Job", "Group",
    "Task", "TaskName", "ServiceName", "Kind", "Cluster", "Label", "PortLabel", "Port",
    "ListenerPort", "HostNetwork", "Source", "Volume", "Devices", "LTarget", "RTarget",
    "Attribute", "Value", "DestinationName", "MetaRequired", "MetaOptional", "Spec", "Specs",
    "Device", "CIDR", "IP",
})  # fmt: skip
SHOWN_FIELDS = KEYWORD_FIELDS | NAME_FIELDS
HIDDEN = "(hidden)"

# The keys of these maps are the operator's own, so one that looks like a field above is not one.
SECRET_MAPS = frozenset({
    "Env", "Config", "Meta", "GetterOptions", "GetterHeaders", "Header", "Policy", "CanaryMeta",
    "TaggedAddresses", "Add", "Set",
})  # fmt: skip
# These are compared and digested whole, whatever their shape.
SECRET_VALUES = frozenset(
    {"EmbeddedTmpl", "GetterSource", "Payload", "Args", "Body", "VaultToken", "ConsulToken"}
)
# The keys below this one are the operator's own names, even where they look like the above.
NAMED_BLOCKS = "Volumes"
DIGEST_PREFIX = "digest:"
_DIGEST = re.compile(DIGEST_PREFIX + "[0-9a-f]{32}")

_IMAGE_DIGEST = re.compile(r"@sha(?:256|512):[0-9a-f]+\Z")
_INTERPOLATION = re.compile(r"\$\{[\w.-]+\}")
_IMAGE = re.compile(
    r"(?:[\w.-]+(?::[0-9]+)?/)?[a-z0-9][a-z0-9._/-]*(?::\w[\w.-]{0,127})?", re.ASCII
)


def is_secret(field: str, value: Any) -> bool:
    """Whether a field's value, or any item of it if it is a list, is text that is not shown."""
    items = value if isinstance(value, list) else [value]
    return field not in SHOWN_FIELDS and not all(isinstance(i, int | float | None) for i in items)


def shown_image(image: Any) -> str | None:
    """Its registry, name, tag and digest. None for what is not spelled like an image."""
    if not isinstance(image, str) or image.startswith(DIGEST_PREFIX):
        return None
    digest = "".join(_IMAGE_DIGEST.findall(image))
    scheme = "".join(re.findall(r"\A[a-z-]+://", image))
    login, _, name = image.removeprefix(scheme).removesuffix(digest).rpartition("@")
    # A login comes before a registry. Without one, what follows the @ may be a part of it.
    if not _IMAGE.fullmatch(_INTERPOLATION.sub("x", name)) or (login and "/" not in name):
        return None
    return scheme + (f"{HIDDEN}@" if login else "") + name + digest


def redact(spec: Spec, salt: str) -> Spec:
    """The job with a salted digest in place of each value that may not be shown.

    Equal values get equal digests, and a digest stays as it is. So a job can be compared with a
    redacted one, even if an earlier release redacted fewer of its fields.
    """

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
        if isinstance(value, list):
            return [walk(key, each) for each in value]
        return digest(value) if is_secret(key, value) else value

    return {key: walk(key, value) for key, value in spec.items()}


def _whole_numbers(value: Any) -> Any:
    """1.0 and 1 are one number to Nomad."""
    if isinstance(value, dict):
        return {key: _whole_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
