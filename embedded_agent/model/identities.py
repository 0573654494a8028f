"""The workload identities that a server's own configuration adds to jobs.

Servers that use Vault or Consul give them to every task and service that needs one. We cannot see
that configuration, but the job that the server holds shows its effect.
"""

from embedded_agent.model.job import Spec

NEEDS_IDENTITIES = {
    "LTarget": "${attr.nomad.version}",
    "Operand": "semver",
    "RTarget": ">= 1.7.0-a",
}


def with_identities_of(held: Spec, job: Spec) -> Spec:
    """`job` as the server that holds `held` would store it. Both are in their stored form."""
    groups = [_group(old, new) for old, new in _pairs(held, job, "TaskGroups")]
    return job | {"TaskGroups": groups}


def _pairs(old: Spec, new: Spec, key: str) -> list[tuple[Spec, Spec]]:
    by_name = {each.get("Name"): each for each in old.get(key) or ()}
    return [(by_name.get(each.get("Name"), {}), each) for each in new.get(key) or ()]


def _group(old: Spec, new: Spec) -> Spec:
    if NEEDS_IDENTITIES not in (old.get("Constraints") or ()):
        return new
    tasks = [_task(before, task, new) for before, task in _pairs(old, new, "Tasks")]
    group = _services(old, new) | {"Tasks": tasks}
    owners = (group, *tasks)
    has_any = any(task.get("Identities") for task in tasks) or any(
        service.get("Identity") for owner in owners for service in owner.get("Services") or ()
    )
    constraints = new.get("Constraints") or []
    if has_any and NEEDS_IDENTITIES not in constraints:
        group["Constraints"] = [*constraints, NEEDS_IDENTITIES]
    return group


def _task(old: Spec, new: Spec, group: Spec) -> Spec:
    uses = {"vault": new.get("Vault"), "consul": new.get("Consul") or group.get("Consul")}
    own = new.get("Identities") or []
    implied = {f"{name}_{block.get('Cluster')}" for name, block in uses.items() if block}
    implied -= {each.get("Name") for each in own}
    added = [each for each in old.get("Identities") or () if each.get("Name") in implied]
    return _services(old, new) | {"Identities": own + added}


def _services(old: Spec, new: Spec) -> Spec:
    services = [
        each if each.get("Identity") else each | {"Identity": before.get("Identity")}
        for before, each in _pairs(old, new, "Services")
    ]
    return new | {"Services": services}
