"""How much of the cluster the token may see. Nomad leaves out the rest without saying so."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from console.clusters.nomad.api import OWN_TOKEN, Api, segment
from console.clusters.nomad.failures import Barred, Denied, NotFound, Refused
from console.clusters.nomad.wire import Record
from embedded_agent.hcl.reader import Section, read_plain
from embedded_agent.model.errors import InputError

# For each kind of rule: the capability that lists need, and the policies that grant it.
_READING = {
    "namespace": ("read-job", {"read", "write", "scale"}),
    "node_pool": ("read", {"read", "write"}),
}


class Sight(NamedTuple):
    every_namespace: bool
    every_pool: bool
    is_management: bool = False  # or ACLs are off


class _Named(Record, frozen=True):
    id: str = ""
    name: str = ""


class _Token(Record, frozen=True):
    accessor_id: str = ""
    type: str = "client"
    policies: list[str] | None = None
    roles: list[_Named] | None = None


class _Role(Record, frozen=True):
    policies: list[_Named] | None = None


class _Policy(Record, frozen=True):
    rules: str = ""


def read_sight(api: Api) -> Sight:
    try:
        token = _own_token(api)
        if token.type == "management":
            return Sight(True, True, is_management=True)
        policies = list(_policies(api, token))
    except (Denied, Barred, Refused, InputError):
        return Sight(False, False)  # such as a workload identity, which has no policies to read
    return Sight(*(_reads_all(policies, kind) for kind in _READING))


def own_policies(api: Api) -> list[Section] | None:
    """None if the token needs none, or they cannot be read."""
    try:
        token = _own_token(api)
        return None if token.type == "management" else list(_policies(api, token))
    except (Denied, Barred, Refused, InputError):
        return None


def _own_token(api: Api) -> _Token:
    """Each version has its own way to say that ACLs are off, or that we have no token."""
    try:
        token = api.get(OWN_TOKEN, _Token)
    except (Denied, Refused) as error:
        if "ACL support disabled" in str(error):
            return _Token(type="management")
        if api.connection.token:
            raise
        return _Token(policies=["anonymous"])
    return _Token(type="management") if token.accessor_id == "acls-disabled" else token


def _policies(api: Api, token: _Token) -> Iterator[Section]:
    names = set(token.policies or ())
    for link in token.roles or ():
        role = api.get(f"/v1/acl/role/{segment(link.id)}", _Role)
        names.update(policy.name for policy in role.policies or ())
    for name in names:
        try:
            rules = api.get(f"/v1/acl/policy/{segment(name)}", _Policy).rules
        except NotFound:
            continue  # a token may name a policy that does not exist
        yield read_plain(rules, name)


def _reads_all(policies: list[Section], kind: str) -> bool:
    """The closest pattern alone decides for a name, so every pattern must grant it, and `*` too."""
    capability, granting = _READING[kind]
    granted: dict[str, set[str]] = defaultdict(set)
    for policy in policies:
        for block in policy.sections(kind):
            labelled = [(name, rule) for name in block.values for rule in block.sections(name)]
            for pattern, rule in labelled or [("default", block)]:
                level = str(rule.values.get("policy"))
                granted[pattern].add(capability if level in granting else level)
                granted[pattern].update(rule.values.get("capabilities") or ())
    return "*" in granted and all(
        capability in each and "deny" not in each for each in granted.values()
    )
