"""Which changes to a job cannot be made to a running allocation."""

from embedded_agent.model.diff import FieldChange, diff_jobs
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.rules import Rules

# In the API's names, each with what a job file calls it.
_OF_GROUP = {
    "EphemeralDisk": "ephemeral_disk",
    "Networks": "network",
    "Volumes": "volume",
    "Consul": "consul",
}
_OF_TASK = {
    "Driver": "driver",
    "User": "user",
    "Config": "config",
    "Env": "env",
    "Artifacts": "artifact",
    "Vault": "vault",
    "Secrets": "secret",
    "Consul": "consul",
    "Templates": "template",
    "CSIPluginConfig": "csi_plugin",
    "VolumeMounts": "volume_mount",
    "Identity": "identity",
    "Identities": "identity",
}
_OF_RESOURCES = {
    "CPU": "cpu",
    "Cores": "cores",
    "MemoryMB": "memory",
    "MemoryMaxMB": "memory_max",
    "SecretsMB": "secrets",
    "Devices": "device",
    "NUMA": "numa",
    "Networks": "network",
}
_PREFERENCES = {"Affinities": "affinity", "Spreads": "spread"}


def forces_replacement(change: FieldChange, rules: Rules) -> bool:
    return bool(_forcing_field(change, rules))


def replacement_reason(old: Job, new: Job, group: str, rules: Rules, salt: str = "") -> str:
    """What forces the group's allocations to be replaced, or nothing if they can stay."""
    changes = [each for each in diff_jobs(old, new, salt) if each.group in ("", group)]
    if not changes:
        return ""
    before, after = _group_spec(old, group), _group_spec(new, group)
    reasons = []
    for change in changes:
        name = _forcing_field(change, rules)
        if change.path[:1] == ("Meta",) and _is_overridden(change, after):
            name = ""
        elif change.path[:1] == ("Services",) and not change.task:
            name = _connect_field(change, before, after)
        if name:
            reasons.append(_describe(name, change))
    reasons = list(dict.fromkeys(reasons))
    return ", ".join(reasons[:3]) + (f" and {len(reasons) - 3} more" if reasons[3:] else "")


def _forcing_field(change: FieldChange, rules: Rules) -> str:
    match change.path:
        case ():
            return "task" if change.task else ""
        case ("Meta", *_):
            return "meta"
        case (key, *_) if key in _PREFERENCES:
            return "" if rules.affinity_and_spread_update_in_place else _PREFERENCES[key]
        case ("RestartPolicy", "RenderTemplates"):
            return "render_templates"
        case ("LogConfig", "Disabled"):
            return "logs"
        case ("Resources", key, *_):
            return _OF_RESOURCES.get(key, "")
        case ("Services", _, "Connect", "Native" | "Gateway" | "SidecarTask", *_):
            return "connect"
        case ("Services", _, "Connect", "SidecarService", "Port"):
            return "connect"
        case (key, *_) if change.group:
            return (_OF_TASK if change.task else _OF_GROUP).get(key, "")
    return ""


def _group_spec(job: Job, name: str) -> Spec:
    return next((each for each in job.stored.get("TaskGroups") or () if each["Name"] == name), {})


def _is_overridden(change: FieldChange, group: Spec) -> bool:
    """A task sees the innermost value of each meta key, so an outer one may not matter."""

    def sets_it(owner: Spec) -> bool:
        return change.path[1] in (owner.get("Meta") or {})

    by_group = not change.group and sets_it(group)
    return not change.task and (by_group or all(map(sets_it, group.get("Tasks") or ())))


def _connect_field(change: FieldChange, *groups: Spec) -> str:
    """Only a service that both versions have is compared."""
    services = [
        service
        for group in groups
        for at, service in enumerate(group.get("Services") or ())
        if change.path[1] in (service.get("Name"), str(at))
    ]
    if len(services) < 2 or not any(service.get("Connect") for service in services):
        return ""
    moved = change.path[2] in ("PortLabel", "Cluster")
    return "connect" if moved or _forcing_field(change, Rules()) else ""


def _describe(name: str, change: FieldChange) -> str:
    if not change.path:
        return f"task {change.task} {'added' if change.new else 'removed'}"
    if change.path[0] == "Resources" and len(change.path) == 2:
        return f"{name} {change.old or 0} → {change.new or 0}"
    return f"{name} changed"
