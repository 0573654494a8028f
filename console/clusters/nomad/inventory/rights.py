"""Telling an empty list from one that the token may not see. Nomad answers both alike."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from console.clusters.nomad.access import own_policies
from console.clusters.nomad.api import Api
from console.clusters.nomad.failures import denied
from embedded_agent.hcl.reader import Section

T = TypeVar("T")


class Right(NamedTuple):
    words: str
    block: str  # of an ACL policy
    granted_by: str = ""  # any of these policies and capabilities; with none, by any at all


LIST_VARIABLES = Right('"list" on any path of variables', "variables", "list read")
READ_POOLS = Right("node_pool:read", "node_pool", "read write")
USE_A_NAMESPACE = Right("a capability in any namespace", "namespace")
READ_JOBS = Right("read-job", "namespace", "read write scale read-job")
LIST_CSI_VOLUMES = Right(
    "csi-list-volume",
    "namespace",
    "read write csi-list-volume csi-read-volume csi-mount-volume list-jobs",
)
READ_HOST_VOLUMES = Right(
    "host-volume-read",
    "namespace",
    "read write host-volume-read host-volume-create host-volume-register host-volume-write",
)
LIST_SCALING_POLICIES = Right(
    "list-scaling-policies", "namespace", "read write scale list-scaling-policies read-job"
)


def unless_hidden(api: Api, right: Right, listed: list[T]) -> list[T]:
    """The list, or a denial if it is empty and none of the token's policies grants the right."""
    if listed or (policies := own_policies(api)) is None:
        return listed
    granted = {word for policy in policies for word in _granted(policy, right.block)} - {"deny"}
    if right.granted_by:
        granted &= set(right.granted_by.split())
    if not granted:
        raise denied(api.address, right.words, has_token=bool(api.connection.token.strip()))
    return listed


def _granted(section: Section, block: str, is_inside: bool = False) -> Iterator[str]:
    """The policies and capabilities at any depth of the blocks of this name."""
    if is_inside:
        if policy := section.values.get("policy"):
            yield str(policy)
        yield from section.values.get("capabilities") or ()
    for name in section.values:
        if is_inside and name == "variables":
            continue  # its "read" is not the namespace's
        for inner in section.sections(name):
            yield from _granted(inner, block, is_inside or name == block)
