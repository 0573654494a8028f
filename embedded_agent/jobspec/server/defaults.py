"""What a server fills in: the schema's plain defaults, then those that depend on other fields.

The result is sparse. A field that is unset or zero is left out, unless zero means something.
"""

import json
import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from embedded_agent.hcl.durations import HOUR, MINUTE, SECOND
from embedded_agent.jobspec.schema import KINDS, Field, Version
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release
from embedded_agent.model.resources import DEFAULT_CPU_MHZ

MIGRATE = {
    "MaxParallel": 1,
    "HealthCheck": "checks",
    "MinHealthyTime": 10 * SECOND,
    "HealthyDeadline": 5 * MINUTE,
}
UPDATE = MIGRATE | {"Stagger": 30 * SECOND, "ProgressDeadline": 10 * MINUTE}
RESCHEDULE: dict[str, Spec] = {
    "service": {
        "Delay": 30 * SECOND,
        "DelayFunction": "exponential",
        "MaxDelay": HOUR,
        "Unlimited": True,
    },
    "batch": {
        "Attempts": 1,
        "Interval": 24 * HOUR,
        "Delay": 5 * SECOND,
        "DelayFunction": "constant",
    },
}
SERVICE_RESTART = {"Attempts": 2, "Interval": 30 * MINUTE, "Delay": 15 * SECOND, "Mode": "fail"}
BATCH_RESTART = SERVICE_RESTART | {"Attempts": 3, "Interval": 24 * HOUR}
_NAME_PART = re.compile(r"\$\{(JOB|TASKGROUP|TASK|BASE)\}")


class _Kept(NamedTuple):
    fields: dict[str, tuple[bool, Field | None]]  # whether zero is a value; the field, if of blocks
    defaults: Spec


@cache
def _kept(kind: str, version: Version) -> _Kept:
    fields = [field for field in KINDS[kind].fields.values() if field.stored_by(version)]
    return _Kept(
        {f.name: (f.zero is None, f if f.holds_blocks else None) for f in fields},
        {f.name: f.default for f in fields if f.default is not None},
    )


def with_defaults(
    spec: Spec, namespace: str, release: Release, keep_unknown: bool
) -> tuple[Spec, tuple[str, ...]]:
    """A copy of the job, and the names of the settings that this release is too old to keep.

    Later stages may change the copy, but not its free-form maps and lists of scalars.
    """
    too_new: set[str] = set()

    def copy(block: Spec, kind: str) -> Spec:
        fields, defaults = _kept(kind, release.version)
        kept = defaults | {key: value for key, value in block.items() if value is not None}
        for key, value in tuple(kept.items()):
            if key not in fields:
                dropped = KINDS[kind].fields.get(key)
                if dropped or not (keep_unknown or key == "Url"):
                    del kept[key]
                is_set = dropped and dropped.hcl and value and value != dropped.default
                if is_set and dropped and release.version < dropped.since:
                    too_new.add(dropped.hcl)
                continue
            zero_counts, field = fields[key]
            if field is None:
                if not (value or zero_counts) and key in defaults:
                    kept[key] = defaults[key]
            elif field.type[0] == "[":
                kept[key] = [copy(each, field.item) for each in value if each is not None]
            elif field.type[0] == "{":
                kept[key] = {name: copy(each, field.item) for name, each in value.items() if each}
            else:
                kept[key] = copy(value, field.item)
        return kept

    job = copy(spec, "Job")
    job["Namespace"] = job.get("Namespace") or namespace
    _job(job, release)
    return job, tuple(sorted(too_new))


def services_of(group: Spec) -> Iterator[tuple[Spec, Spec]]:
    """Each service, with the group or task that declares it."""
    for owner in (group, *group.get("Tasks", ())):
        for service in owner.get("Services", ()):
            yield owner, service


def _job(job: Spec, release: Release) -> None:
    job.setdefault("Name", job.setdefault("ID", ""))
    job["Type"] = job["Type"] or "service"
    if release.has_node_pools:
        job["NodePool"] = job.get("NodePool") or "default"
    if release.defaults_to_every_datacenter:
        job["Datacenters"] = job.get("Datacenters") or ["*"]
    if "Periodic" in job:
        job["Periodic"]["TimeZone"] = job["Periodic"]["TimeZone"] or "UTC"
    for link in job.get("UI", {}).get("Links", ()):
        link["Url"] = link.pop("URL", link.get("Url"))

    rolls = job["Type"] == "service" or (job["Type"] == "system" and release.has_system_deployments)
    if rolls or "Update" in job:
        job["Update"] = UPDATE | job.get("Update", {})
    for group in job.get("TaskGroups", ()):
        _inherit(job, group, release)
        _group(job, group, release)

    # The groups have taken what they need of these.
    update = job.pop("Update", {})
    if update.get("MaxParallel", 0) > 0:
        job["Update"] = {key: update[key] for key in ("Stagger", "MaxParallel")}
    for key in ("Reschedule", "Migrate", "ConsulNamespace"):
        job.pop(key, None)


def _inherit(job: Spec, group: Spec, release: Release) -> None:
    kind = job["Type"]
    update = job.get("Update", {})
    # A stored job of a type that has no updates carries a job-level block of zeros.
    if "Update" in group or any(update.values()):
        group["Update"] = UPDATE | update | group.get("Update", {})
    if "Reschedule" in job or "ReschedulePolicy" in group or kind in RESCHEDULE:
        inherited = RESCHEDULE.get(kind, {}) | job.get("Reschedule", {})
        group["ReschedulePolicy"] = inherited | group.get("ReschedulePolicy", {})
    if kind == "sysbatch" and release.sysbatch_takes_reschedule_block:
        group.setdefault("ReschedulePolicy", {"Attempts": 0})
    if "Migrate" in job or "Migrate" in group or kind == "service":
        group["Migrate"] = MIGRATE | job.get("Migrate", {}) | group.get("Migrate", {})
    restart = SERVICE_RESTART if kind in ("service", "system") else BATCH_RESTART
    group["RestartPolicy"] = restart | group.get("RestartPolicy", {})
    if release.fills_in_consul_block:
        group.setdefault("Consul", dict(_kept("Consul", release.version).defaults))
    if "Consul" in group and not group["Consul"].get("Namespace"):
        group["Consul"]["Namespace"] = job.get("ConsulNamespace", "")


def _group(job: Spec, group: Spec, release: Release) -> None:
    group.setdefault("Name", "")
    group.setdefault("Count", group.get("Scaling", {}).get("Min", 1))
    target = {"Namespace": job["Namespace"], "Job": job["ID"], "Group": group["Name"]}
    if "Scaling" in group:
        group["Scaling"] = {"Min": group["Count"], "Max": -1} | group["Scaling"]
        group["Scaling"]["Target"] = target
    if "Volumes" in group:
        volumes = group["Volumes"].items()
        group["Volumes"] = {n: each for n, each in volumes if each.get("Type") in ("host", "csi")}
    if disconnect := group.get("Disconnect"):
        disconnect["Reconcile"] = disconnect["Reconcile"] or "best_score"
        if not disconnect.get("LostAfter"):
            disconnect["LostAfter"] = group.get("MaxClientDisconnect", 0)
        disconnect.setdefault("StopOnClientAfter", group.get("StopAfterClientDisconnect"))
    for task in group.get("Tasks", ()):
        complete_task(task, group, release)
        if "Vault" in task and not task["Vault"].get("Namespace"):
            task["Vault"]["Namespace"] = job.get("VaultNamespace", "")
        for policy in task.get("ScalingPolicies", ()):
            policy.setdefault("Max", -1)
            policy["Target"] = target | {"Task": task["Name"]}
    for owner, service in services_of(group):
        _service(service, job, group["Name"], "" if owner is group else owner["Name"], release)


def complete_task(task: Spec, group: Spec, release: Release) -> None:
    task.setdefault("Name", "")
    task["RestartPolicy"] = group["RestartPolicy"] | task.get("RestartPolicy", {})
    task["KillTimeout"] = task.get("KillTimeout") or 5 * SECOND
    _resources(task["Resources"])
    for artifact in task.get("Artifacts", ()):
        if "RelativeDest" not in artifact:
            name = posixpath.basename(artifact.get("GetterSource", "").rstrip("/"))
            artifact["RelativeDest"] = "local/" + (name if artifact["GetterMode"] == "file" else "")
    for template in task.get("Templates", ()):
        template.setdefault("ChangeSignal", "SIGHUP" if template["ChangeMode"] == "signal" else "")
    if "Vault" in task:
        task["Vault"]["ChangeMode"] = task["Vault"]["ChangeMode"] or "restart"
    if release.has_workload_identities:
        _identities(task)
    for key in ("Vault", "Identity", "Templates", "Identities"):
        for block in _as_list(task.get(key, [])):
            if block.get("ChangeSignal"):
                block["ChangeSignal"] = block["ChangeSignal"].upper()


def _as_list(value: Any) -> list[Spec]:
    return value if isinstance(value, list) else [value]


def _resources(resources: Spec) -> None:
    resources.setdefault("CPU", 0 if "Cores" in resources else DEFAULT_CPU_MHZ)


def _identities(task: Spec) -> None:
    identity, others = task.get("Identity", {}), []
    for each in task.get("Identities", ()):
        if each.get("Name", "") in ("", "default"):
            identity = each
        else:
            others.append(each)
    if identity.get("Name", "") in ("", "default"):
        identity = identity | {"Name": "default", "Audience": ["nomadproject.io"]}
    task["Identity"], task["Identities"] = identity, others


def _service(service: Spec, job: Spec, group: str, task: str, release: Release) -> None:
    parts = {"JOB": job["Name"], "TASKGROUP": group, "TASK": task or "group"}
    parts["BASE"] = "-".join(parts.values())
    name = service.get("Name") or "-".join(filter(None, (job["Name"], group, task)))
    service["Name"] = _NAME_PART.sub(lambda match: str(parts[match[1]]), name)
    service["Namespace"] = job["Namespace"] if service["Provider"] == "nomad" else "default"
    names_tasks = release.services_name_their_task
    if names_tasks and task != "group":
        service["TaskName"] = service.get("TaskName") or task

    shared_restart = service.pop("CheckRestart", None)
    for check in service.get("Checks", ()):
        quoted = json.dumps(service["Name"], ensure_ascii=False)
        check["Name"] = check.get("Name") or f"service: {quoted} check"
        check["OnUpdate"] = check.get("OnUpdate") or service["OnUpdate"]
        if task:
            check.pop("TaskName", None)
        if names_tasks and not check.get("TaskName") and service.get("TaskName") != "group":
            check["TaskName"] = service.get("TaskName", "")
        if shared_restart is not None or "CheckRestart" in check:
            own = {k: v for k, v in check.get("CheckRestart", {}).items() if v or k == "Grace"}
            check["CheckRestart"] = {"Grace": SECOND} | (shared_restart or {}) | own

    connect = service.get("Connect", {})
    if "SidecarTask" in connect:
        _resources(connect["SidecarTask"]["Resources"])
    proxy = connect.get("SidecarService", {}).get("Proxy", {})
    if "ExposeConfig" in proxy:  # the API's older names
        proxy["Expose"] = proxy.pop("ExposeConfig")
    if "Path" in proxy.get("Expose", {}):
        proxy["Expose"]["Paths"] = proxy["Expose"].pop("Path")
    for address in _bind_addresses(connect):
        address.pop("Name", None)


def _bind_addresses(connect: Spec) -> list[Spec]:
    proxy = connect.get("Gateway", {}).get("Proxy", {})
    return list(proxy.get("EnvoyGatewayBindAddresses", {}).values())
