"""Validation of a group's services and their checks."""

import re

from embedded_agent.hcl.durations import SECOND
from embedded_agent.jobspec.schema import SpecPath
from embedded_agent.jobspec.validation.problem import Problem, Problems, listed, one_of
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release

_INTERPOLATION = re.compile(r"\$\{[a-zA-Z0-9_.-]+\}")
_DNS_LABEL = re.compile(r"[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?")
_CHECK_TYPES = {"consul": ("http", "tcp", "grpc", "script"), "nomad": ("http", "tcp")}


def service_problems(group: Spec, path: SpecPath, release: Release) -> Problems:
    providers = set()
    for owner, owner_path in ((group, path), *listed(group, "Tasks", path)):
        seen = set()
        for service, at in listed(owner, "Services", owner_path):
            yield from _service(service, at, release)
            if owner is not group and "Connect" in service:
                yield Problem((*at, "Connect"), "connect belongs in a group's service")
            if (identity := (service["Name"], service.get("PortLabel", ""))) in seen:
                yield Problem(at, f'there is already a service "{service["Name"]}" on that port')
            seen.add(identity)
            providers.add(service["Provider"])
            if len(providers) > 1:
                yield Problem((*at, "Provider"), "a group's services must all have one provider")


def _service(service: Spec, path: SpecPath, release: Release) -> Problems:
    name, provider = service["Name"], service["Provider"]
    # The client fills these in later. Nomad counts each as seven characters.
    if not _DNS_LABEL.fullmatch(_INTERPOLATION.sub("x" * 7, name)):
        message = f'the service name "{name}" must be up to 63 letters, digits and inner dashes'
        yield Problem((*path, "Name"), message)
    yield from one_of(provider, tuple(_CHECK_TYPES), "provider", (*path, "Provider"))
    if provider == "nomad" and "Connect" in service:
        yield Problem((*path, "Connect"), "connect needs the provider consul")
    for check, at in listed(service, "Checks", path):
        if provider == "nomad" and not release.has_nomad_service_checks:
            yield Problem(at, "before Nomad 1.4, only the provider consul has checks")
        yield from _check(check, at, service)


def _check(check: Spec, path: SpecPath, service: Spec) -> Problems:
    kind, allowed = check.get("Type", "").lower(), _CHECK_TYPES.get(service["Provider"], ())
    yield from one_of(kind, allowed, "a check's type", (*path, "Type"))
    if kind == "http" and not check.get("Path"):
        yield Problem(path, "an http check needs a path")
    if kind == "script" and not check.get("Command"):
        yield Problem(path, "a script check needs a command")
    needs_port = check["Type"] in ("http", "tcp", "grpc")
    if needs_port and not (check.get("PortLabel") or service.get("PortLabel")):
        yield Problem(path, "the check needs a port, of its own or its service's")
    for key in ("Interval", "Timeout"):
        if check.get(key, 0) < SECOND:
            yield Problem((*path, key), f"a check's {key.lower()} must be set, to 1s or more")
