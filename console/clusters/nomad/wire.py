"""The base of the structs that Nomad's answers are decoded into."""

from msgspec import Struct

_ACRONYMS = {"id", "ip", "mb", "cidr", "csi"}


def _spelling(field: str) -> str:
    return "".join(word.upper() if word in _ACRONYMS else word.title() for word in field.split("_"))


class Record(Struct, frozen=True, gc=False, rename=_spelling):
    """`node_id` reads `NodeID`. Nomad sends an empty list or map as null, or leaves it out."""
