"""The constraints that a server adds for what a job uses, in the server's order."""

import re
from collections.abc import Iterable, Iterator

from embedded_agent.jobspec.server.defaults import services_of
from embedded_agent.model.identities import NEEDS_IDENTITIES
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release


def constraint(attribute: str, operator: str, value: str = "") -> Spec:
    return {"LTarget": f"${{attr.{attribute}}}", "Operand": operator, "RTarget": value}


CONSUL_VERSION = constraint("consul.version", "semver", ">= 1.8.0")
_NOMAD_1_8 = constraint("nomad.version", "semver", ">= 1.8.0-dev")
_CNI_PLUGINS = ("bridge", "firewall", "host-local", "loopback", "portmap")
_IMPLIED = re.compile(
    r"\$\{attr\.(?:"
    r"(?:consul|vault)\.(?:[^.]+\.)?version\} semver >= (?:0\.6\.1|1\.[78]\.0|1\.11\.[02])"
    r"|consul\.(?:[^.]+\.)?(?:grpc\} > 0|partition\} = .*)"
    r"|nomad\.version\} semver >= 1\.(?:4\.0|6\.3-dev|7\.0-a|8\.0-dev)"
    r"|nomad\.service_discovery\} = true"
    r"|os\.signals\} set_contains .*"
    r"|plugins\.cni\.version\.[a-z-]+\} semver >= (?:0\.4\.0|1\.4\.2)"
    r"|plugins\.secrets\..+\.version\} is_set"
    r")"
)


def is_implied(text: str) -> bool:
    """Whether a constraint, as `left operator right`, is one that servers add."""
    return _IMPLIED.fullmatch(text) is not None


def add_constraints(job: Spec, release: Release) -> None:
    providers = dict.fromkeys(_secret_providers(job))
    for group in job.get("TaskGroups", ()):
        _constrain(group, providers, release)


def _constrain(group: Spec, secret_providers: Iterable[str], release: Release) -> None:
    tasks = group.get("Tasks", ())
    for owner in (group, *tasks):
        if partition := _partition(owner):
            owner.setdefault("Constraints", []).append(partition)
    vaults = [task["Vault"] for task in sorted(tasks, key=_name) if "Vault" in task]
    _add_unless_set(group, (_version_of("vault", v, ">= 0.6.1", ">= 1.11.0") for v in vaults))
    plugins = (f"plugins.secrets.{provider}.version" for provider in secret_providers)
    _add_unless_set(group, (constraint(each, "is_set") for each in plugins))
    for each in _features(group, release):
        if each not in group["Constraints"]:
            group["Constraints"].append(each)
    if release.constrains_each_owner_of_services:
        for owner in (group, *tasks):
            _add_unless_set(owner, _consul_versions(owner.get("Services", ()), ">= 1.8.0"))
    elif group.get("Services") or not release.overlooks_task_services_alone:
        services = (service for _, service in services_of(group))
        least = ">= 1.8.0" if release.needs_consul_1_8 else ">= 1.7.0"
        _add_unless_set(group, _consul_versions(services, least))
    if release.constrains_by_cni_plugins:
        _add_unless_set(group, _plugins(group))
    if _name_identities(group):
        group.setdefault("Constraints", []).append(NEEDS_IDENTITIES)


def without_repeats(spec: Spec) -> Spec:
    """Take from a stored job the constraints that a server appends again on every submission.

    Sent back with them, a job that nobody has changed would get a new version.
    """

    def strip(owner: Spec) -> Spec:
        found = owner.get("Constraints") or []
        partition = _partition(owner)
        if partition in found:
            found = found[: len(found) - 1 - found[::-1].index(partition)]
        elif found[-1:] == [NEEDS_IDENTITIES]:
            found = found[:-1]
        else:
            return owner
        rest = owner["Constraints"][len(found) :]
        return owner | {"Constraints": found + [c for c in rest if not is_implied(_text(c))]}

    groups = [
        strip(group) | {"Tasks": [strip(task) for task in group.get("Tasks") or ()]}
        for group in spec.get("TaskGroups") or ()
    ]
    return spec | {"TaskGroups": groups}


def _text(each: Spec) -> str:
    return " ".join(each.get(key) or "" for key in ("LTarget", "Operand", "RTarget")).strip()


def _name(task: Spec) -> str:
    return str(task["Name"])


def _add_unless_set(owner: Spec, implied: Iterable[Spec]) -> None:
    """An author's own constraint on the same attribute wins."""
    found = owner.setdefault("Constraints", [])
    attributes = {each.get("LTarget") for each in found}
    for each in implied:
        if each["LTarget"] not in attributes:
            attributes.add(each["LTarget"])
            found.append(each)


def _consul_versions(services: Iterable[Spec], least: str) -> Iterator[Spec]:
    return (_version_of("consul", s, least, least) for s in services if s["Provider"] == "consul")


def _cluster_prefix(product: str, block: Spec) -> str:
    cluster = block.get("Cluster") or "default"
    return product if cluster == "default" else f"{product}.{cluster}"


def _version_of(product: str, block: Spec, least: str, least_if_named: str) -> Spec:
    prefix = _cluster_prefix(product, block)
    return constraint(f"{prefix}.version", "semver", least if prefix == product else least_if_named)


def _partition(owner: Spec) -> Spec | None:
    consul = owner.get("Consul") or {}
    if not consul.get("Partition"):
        return None
    return constraint(f"{_cluster_prefix('consul', consul)}.partition", "=", consul["Partition"])


def _secret_providers(job: Spec) -> Iterator[str]:
    """Of the whole job: Nomad constrains every group by them."""
    for group in job.get("TaskGroups", ()):
        for task in group.get("Tasks", ()):
            for secret in task.get("Secrets", ()):
                yield secret.get("Provider", "")


def _features(group: Spec, release: Release) -> Iterator[Spec]:
    tasks = group.get("Tasks", ())
    if any(task["Resources"].get("NUMA", {}).get("Affinity", "none") != "none" for task in tasks):
        yield constraint("nomad.version", "semver", ">= 1.6.3-dev")
        yield constraint("kernel.name", "=", "linux")
    signals = {task["KillSignal"] for task in tasks if task.get("KillSignal")} | {
        block["ChangeSignal"]
        for task in tasks
        for block in (task.get("Vault", {}), *task.get("Templates", ()))
        if block.get("ChangeMode") == "signal"
    }
    if signals:
        yield constraint("os.signals", "set_contains", ",".join(sorted(signals)))
    native = [service for _, service in services_of(group) if service["Provider"] == "nomad"]
    if native:
        yield constraint("nomad.service_discovery", "=", "true")
    if release.constrains_nomad_service_checks and any(service.get("Checks") for service in native):
        yield constraint("nomad.version", "semver", ">= 1.4.0")


def _plugins(group: Spec) -> Iterator[Spec]:
    if any(network.get("Mode") == "bridge" for network in group.get("Networks", ())):
        for plugin in _CNI_PLUGINS:
            yield constraint(f"plugins.cni.version.{plugin}", "semver", ">= 0.4.0")
    for service in group.get("Services", ()):
        sidecar = service.get("Connect", {}).get("SidecarService", {})
        if "TransparentProxy" in sidecar.get("Proxy", {}):
            yield constraint("plugins.cni.version.consul-cni", "semver", ">= 1.4.2")
            yield _NOMAD_1_8
    if any("Cron" in task.get("Schedule", {}) for task in group.get("Tasks", ())):
        yield _NOMAD_1_8


def _name_identities(group: Spec) -> bool:
    """Name the services' identities; true if the group has any besides the default ones."""
    found = any(task.get("Identities") for task in group.get("Tasks", ()))
    for _, service in services_of(group):
        if "Identity" not in service:
            continue
        found = True
        if service["Provider"] == "consul":
            task = f"{service['TaskName']}-" if service.get("TaskName") else ""
            name = f"consul-service_{task}{service['Name']}-{service.get('PortLabel', '')}"
            service["Identity"] |= {"Name": name, "ServiceName": service["Name"]}
    return found
