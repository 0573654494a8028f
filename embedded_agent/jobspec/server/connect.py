"""The Envoy tasks and ports that a server adds to a group for Consul Connect."""

import hashlib
import re

from embedded_agent.hcl.durations import SECOND, show_duration
from embedded_agent.jobspec.server.defaults import complete_task
from embedded_agent.jobspec.server.implied import CONSUL_VERSION, constraint
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release

MAX_MESHED = 500  # in one group, where each is compared with all the others
_ENVOY_ARGUMENTS = [
    "-c", "${NOMAD_SECRETS_DIR}/envoy_bootstrap.json",
    "-l", "${meta.connect.log_level}",
    "--concurrency", "${meta.connect.proxy_concurrency}",
    "--disable-hot-restart",
]  # fmt: skip
_GATEWAYS = ("Ingress", "Terminating", "Mesh")
_INTERPOLATION = re.compile(r"\$\{([a-zA-Z0-9_.-]+)\}")


def envoy_kind(service: Spec) -> str:
    """The `Kind` of the task that runs a stored service's proxy, or nothing if it has none."""
    role = _role(service.get("Connect") or {})
    return role and f"connect-{role}:{service['Name']}"


def _role(connect: Spec) -> str:
    if connect.get("SidecarService") is not None:
        return "proxy"
    gateway = connect.get("Gateway") or {}
    return next((name.lower() for name in _GATEWAYS if gateway.get(name) is not None), "")


def add_connect(job: Spec, group: Spec, release: Release) -> None:
    if not group.get("Networks"):
        return
    meshed = [each for each in group.get("Services", ()) if "Connect" in each]
    if sum(1 + len(each.get("Checks", ())) for each in meshed) > MAX_MESHED:
        limit = f"the limit of {MAX_MESHED:,} Connect services and their checks"
        raise NomadtuiError(f'group "{group["Name"]}": it is past {limit}')
    for service in meshed:
        connect = service["Connect"]
        if role := _role(connect):
            service["Name"] = _interpolate(service["Name"], job, group)
            _add_envoy(group, service, role, release)
        elif connect.get("Native"):
            _mark_native(group, service)
    for service in meshed:
        if _role(service["Connect"]) == "proxy":
            _expose_checks(group, service)


def _interpolate(name: str, job: Spec, group: Spec) -> str:
    known = {
        "NOMAD_JOB_NAME": job["Name"],
        "NOMAD_JOB_ID": job["ID"],
        "NOMAD_GROUP_NAME": group["Name"],
    }
    for key, value in (job.get("Meta", {}) | group.get("Meta", {})).items():
        known[f"NOMAD_META_{key}"] = known[f"NOMAD_META_{key.upper()}"] = value
    return _INTERPOLATION.sub(lambda match: str(known.get(match[1], match[0])), name)


def _mark_native(group: Spec, service: Spec) -> None:
    tasks, named = group.get("Tasks", ()), service.get("TaskName")
    for task in tasks:
        if task["Name"] == named or (len(tasks) == 1 and not named):
            task["Kind"], service["TaskName"] = f"connect-native:{service['Name']}", task["Name"]


def _add_envoy(group: Spec, service: Spec, role: str, release: Release) -> None:
    connect, network, kind = service["Connect"], group["Networks"][0], envoy_kind(service)
    name = kind.replace(":", "-", 1)
    if role == "proxy":
        _add_port(network, connect["SidecarService"].get("Port") or name)
    else:
        _bind_gateway(connect["Gateway"], role, network.get("Mode", ""))
    if role == "terminating" and not service.get("PortLabel"):
        service["PortLabel"] = name
        _add_port(network, name)
    if role == "mesh":
        _add_port(network, f"{name}-lan")

    tasks = group.setdefault("Tasks", [])
    task = next((each for each in tasks if each.get("Kind") == kind), None)
    if task is None:
        task = {"Name": name, "Kind": kind} | _envoy_task(group, connect, role, release)
        tasks.append(task)
    elif role != "proxy":
        return  # a gateway that has its task takes no more overrides
    _override(task, connect.get("SidecarTask", {}))
    complete_task(task, group, release)


def _envoy_task(group: Spec, connect: Spec, role: str, release: Release) -> Spec:
    drivers = {task.get("Driver") for task in group["Tasks"]}
    follows_podman = release.gateways_follow_podman
    if role == "proxy":
        follows_podman = release.sidecar_proxies_follow_podman
    podman = follows_podman and "podman" in drivers and "docker" not in drivers
    image = "sidecar_image" if role == "proxy" else "gateway_image"
    task: Spec = {
        "Driver": "podman" if podman else "docker",
        "Config": {"image": f"${{meta.connect.{image}}}", "args": _ENVOY_ARGUMENTS},
        "ShutdownDelay": 5 * SECOND,
        "LogConfig": {"MaxFiles": 2, "MaxFileSizeMB": 2},
        "Resources": {"CPU": 250, "MemoryMB": 128},
        "Constraints": [CONSUL_VERSION, constraint("consul.grpc", ">", "0")],
    }
    if role == "proxy":
        task["Lifecycle"] = {"Hook": "prestart", "Sidecar": True}
    elif group["Networks"][0].get("Mode") == "host":
        task["Config"]["network_mode"] = "host"
    tls = connect.get("Gateway", {}).get("Ingress", {}).get("TLS", {})
    if any(tls.get(key) for key in ("TLSMinVersion", "TLSMaxVersion", "CipherSuites")):
        task["Constraints"].append(constraint("consul.version", "semver", ">= 1.11.2"))
    return task


def _override(task: Spec, overrides: Spec) -> None:
    """Lay a `sidecar_task` block over the task."""
    if overrides.get("Driver") not in (None, "", task.get("Driver")):
        task["Config"] = {}
    for key, value in overrides.items():
        if key in ("Config", "Env", "Meta"):
            task[key] = task.get(key, {}) | value
        elif key in ("Resources", "LogConfig"):
            given = {k: v for k, v in value.items() if v and k not in ("NUMA", "IOPS", "Disabled")}
            task[key] = task[key] | given
        elif value or key in ("ShutdownDelay", "KillTimeout"):
            task[key] = value


def _add_port(network: Spec, label: str) -> None:
    ports = network.setdefault("DynamicPorts", [])
    if all(port.get("Label") != label for port in ports):
        ports.append({"Label": label, "To": -1, "HostNetwork": "default"})


def _bind_gateway(gateway: Spec, role: str, mode: str) -> None:
    proxy = gateway.setdefault("Proxy", {"ConnectTimeout": 5 * SECOND})
    chosen = any(proxy.get(f"EnvoyGateway{key}") for key in _BIND_SETTINGS)
    if chosen or not (mode == "bridge" or mode.startswith("cni/")):
        return
    if role == "ingress":
        ports = {
            service.get("Name", ""): listener.get("Port", 0)
            for listener in gateway["Ingress"].get("Listeners", ())
            for service in listener.get("Services", ())
        }
    else:
        ports = {"wan": -1, "lan": -1} if role == "mesh" else {"default": -1}
    proxy["EnvoyGatewayNoDefaultBind"] = True
    proxy["EnvoyGatewayBindAddresses"] = {
        name: {"Address": "0.0.0.0", "Port": port} for name, port in ports.items()
    }


_BIND_SETTINGS = ("NoDefaultBind", "BindTaggedAddresses", "BindAddresses")


def _expose_checks(group: Spec, service: Spec) -> None:
    network = group["Networks"][0]
    for position, check in enumerate(service.get("Checks", ())):
        speaks_http = check.get("Type", "").lower() in ("http", "grpc")
        if not (check.get("Expose") and speaks_http and check.get("Path", "").startswith("/")):
            continue
        if not check.get("PortLabel"):
            digest = _check_digest(f"{service['Name']}_{position}", check)
            check["PortLabel"] = f"svc_{service['Name']}_ck_{digest}"
            _add_port(network, check["PortLabel"])
        label = service.get("PortLabel", "")
        static = {port.get("Label"): port.get("Value") for port in network.get("ReservedPorts", ())}
        path = {
            "Path": check["Path"],
            "Protocol": check.get("Protocol", ""),
            "LocalPathPort": static.get(label) or (int(label) if label.isdecimal() else 0),
            "ListenerPort": check["PortLabel"],
        }
        proxy = service["Connect"]["SidecarService"].setdefault("Proxy", {})
        paths = proxy.setdefault("Expose", {}).setdefault("Paths", [])
        if path not in ({"Protocol": ""} | each for each in paths):
            paths.append(path)


def _check_digest(prefix: str, check: Spec) -> str:
    """A server names an exposed check's port after these fields, in this order."""

    def text(*keys: str) -> str:
        return "".join("".join(check.get(key, "")) for key in keys)

    def flag(key: str) -> str:
        return "true" if check.get(key) else ""

    counts = {
        "success": check.get("SuccessBeforePassing"),
        "failures": check.get("FailuresBeforeCritical"),
        "failures-before-warning": check.get("FailuresBeforeWarning"),
    }
    parts = [
        prefix,
        text("Name", "Type", "Command", "Args", "Path", "Protocol"),
        *(show_duration(check.get(key, 0)) for key in ("Interval", "Timeout")),
        text("Method", "Body", "OnUpdate", "Notes"),
        flag("TLSSkipVerify"),
        text("TLSServerName"),
        *sorted(name + "".join(values or ()) for name, values in check.get("Header", {}).items()),
        text("AddressMode", "GRPCService"),
        flag("GRPCUseTLS"),
        *(f"{name}:{count}" for name, count in counts.items() if count),
    ]
    return hashlib.sha1("".join(parts).encode(errors="replace")).hexdigest()[:6]
