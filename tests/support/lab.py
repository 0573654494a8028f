"""A real Nomad server on loopback, with as many made-up client nodes as you ask for.

The nodes register over Nomad's own client RPC, so the server schedules, plans, drains and
preempts on them exactly as on hardware. They run nothing: `settle` reports their allocations
running, healthy or complete, as a client would.
"""

from __future__ import annotations

import os
import random
import secrets
import shutil
import socket
import struct
import subprocess
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import msgpack
import pytest

Json = dict[str, Any]

# By default an agent binds every interface, asks for updates and dials Consul; a client also
# probes cloud metadata addresses and the Docker socket. These settings turn all of that off.
QUIET = """
bind_addr            = "127.0.0.1"
data_dir             = "{home}/data"
log_level            = "WARN"
disable_update_check = true
advertise {{
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}}
ports {{
  http = {http}
  rpc  = {rpc}
  serf = {serf}
}}
consul {{
  address          = "unix://{home}/no-consul.sock"
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}}
"""
SERVER = """
server {
  enabled          = true
  bootstrap_expect = 1
  heartbeat_grace  = "24h"
}
limits {
  rpc_max_conns_per_client = 0 # every made-up node comes from 127.0.0.1
}
"""
CLIENT = """
client {{
  enabled           = true
  servers           = ["127.0.0.1:{rpc}"]
  network_interface = "lo"
  options = {{
    "fingerprint.allowlist" = "arch,cpu,host,memory,network,nomad,signal,storage"
    "driver.allowlist"      = "raw_exec"
  }}
  {extra}
}}
plugin "raw_exec" {{
  config {{ enabled = true }}
}}
# The Docker plugin dials its socket once, even when it is not on the allowlist.
plugin "docker" {{
  config {{ endpoint = "unix://{home}/no-docker.sock" }}
}}
telemetry {{
  publish_allocation_metrics = true # without it, 1.11 collects no task stats
  prometheus_metrics         = true
}}
"""
CNI_PLUGINS = ("bridge", "firewall", "host-local", "loopback", "portmap")
YEAR_1_TO_1970_S = 62_135_596_800
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def find_nomad(version: str = "") -> str:
    """NOMAD_BIN or the nomad on PATH, or an older one below NOMAD_VERSIONS. Without, tests skip."""
    if version:
        found = shutil.which(
            f"{os.environ.get('NOMAD_VERSIONS', '.tools/nomad')}/{version}/bin/nomad"
        )
    else:
        found = shutil.which(os.environ.get("NOMAD_BIN") or "nomad")
    if not found:
        pytest.skip(f"needs Nomad {version}".strip() + ": see docs/development.md")
    return os.path.abspath(found)


def free_ports() -> dict[str, int]:
    """Below those that the kernel gives to connections, which could take one before Nomad does."""
    while True:
        first = 10_000 + secrets.randbelow(9_990)
        ports = {"http": first, "rpc": first + 1, "serf": first + 2}
        with suppress(OSError):
            for port in ports.values():
                socket.create_server(("127.0.0.1", port)).close()
            return ports


def wait_for(check: Any, what: str, seconds: float = 60) -> Any:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := check():
                return result
        except (httpx.HTTPError, RuntimeError):
            pass
        time.sleep(0.05)
    raise TimeoutError(f"no {what} after {seconds} s")


def make_node(
    name: str,
    *,
    datacenter: str = "dc1",
    pool: str = "default",
    node_class: str = "",
    numa_nodes: int = 2,
    cores: int = 16,
    mhz: int | list[int] = 2500,
    memory_mb: int = 65536,
    disk_mb: int = 500_000,
    reserved_cores: tuple[int, ...] = (),
    reserved_cpu: int = 0,
    reserved_memory_mb: int = 0,
    reserved_ports: str = "",
    gpus: int = 0,
    gpu_model: str = "A100",
    gpu_memory_mib: int = 40960,
    drivers: tuple[str, ...] = ("docker", "exec", "raw_exec"),
    host_volumes: tuple[str, ...] = (),
    attributes: dict[str, str] | None = None,
    meta: dict[str, str] | None = None,
) -> Json:
    """A node as a client would register it. `mhz` is one speed, or one for each core."""
    speeds = mhz if isinstance(mhz, list) else [mhz] * cores
    numa_of = [core * numa_nodes // cores for core in range(cores)]
    usable = [core for core in range(cores) if core not in reserved_cores]
    topology = {
        "Nodes": bytes(range(numa_nodes)),
        "Distances": [
            bytes(10 if a == b else 21 for b in range(numa_nodes)) for a in range(numa_nodes)
        ],
        "Cores": [
            {
                "ID": core,
                "NodeID": numa_of[core],
                "SocketID": numa_of[core],
                "Grade": True,
                "Disable": core in reserved_cores,
                "BaseSpeed": speeds[core],
            }
            for core in range(cores)
        ],
        "OverrideWitholdCompute": reserved_cpu,
    }
    gpu = {
        "Vendor": "nvidia",
        "Type": "gpu",
        "Name": gpu_model,
        "Attributes": {"memory": {"Int": gpu_memory_mib, "Unit": "MiB"}},
        "Instances": [
            {
                "ID": f"GPU-{name}-{i}",
                "Healthy": True,
                "Locality": {"PciBusID": f"0000:{0x10 + i:02x}:00.0"},
            }
            for i in range(gpus)
        ],
    }
    address = {"Family": "ipv4", "Alias": "default", "Address": "127.0.0.1"}
    return {
        "ID": str(uuid.uuid4()),
        "SecretID": str(uuid.uuid4()),
        "Name": name,
        "Datacenter": datacenter,
        "NodePool": pool,
        "NodeClass": node_class,
        "Status": "ready",
        "Meta": meta or {},
        "Attributes": {
            "kernel.name": "linux",
            "cpu.arch": "amd64",
            "nomad.version": "1.11.3",
            "nomad.service_discovery": "true",
            "consul.version": "1.20.0",
            "consul.grpc": "8502",
            "vault.version": "1.18.0",
            "os.signals": "SIGHUP,SIGINT,SIGKILL,SIGQUIT,SIGTERM,SIGUSR1,SIGUSR2",
            **{f"plugins.cni.version.{plugin}": "v1.6.0" for plugin in CNI_PLUGINS},
            "unique.hostname": name,
            "cpu.numcores": str(cores),
            "cpu.totalcompute": str(sum(speeds)),
            "numa.node.count": str(numa_nodes),
            **{f"driver.{driver}": "1" for driver in drivers},
            **(attributes or {}),
        },
        "Drivers": {driver: {"Detected": True, "Healthy": True} for driver in drivers},
        "HostVolumes": {v: {"Name": v, "Path": f"/srv/{v}"} for v in host_volumes},
        "NodeResources": {
            "Cpu": {"CpuShares": sum(speeds), "TotalCpuCores": cores, "ReservableCpuCores": usable},
            "Processors": {"Topology": topology},
            "Memory": {"MemoryMB": memory_mb},
            "Disk": {"DiskMB": disk_mb},
            "Devices": [gpu] if gpus else [],
            "Networks": [
                {
                    "Mode": "host",
                    "Device": "lo",
                    "CIDR": "127.0.0.1/32",
                    "IP": "127.0.0.1",
                    "MBits": 1000,
                },
                {"Mode": "bridge"},
            ],
            "NodeNetworks": [
                {"Mode": "host", "Device": "lo", "Speed": 1000, "Addresses": [address]},
                {"Mode": "bridge", "Device": "nomad"},
            ],
            "MinDynamicPort": 20000,
            "MaxDynamicPort": 32000,
        },
        "ReservedResources": {
            "Cpu": {"CpuShares": reserved_cpu, "ReservedCpuCores": list(reserved_cores)},
            "Memory": {"MemoryMB": reserved_memory_mb},
            "Networks": {"ReservedHostPorts": reserved_ports},
        },
    }


def make_job(
    name: str,
    count: int = 1,
    *,
    job: Json | None = None,
    group: Json | None = None,
    **resources: Any,
) -> Json:
    """A one-task service job in API form; `resources` are API fields such as Cores=2."""
    task = {
        "Name": "main",
        "Driver": "raw_exec",
        "Resources": resources,
        "Config": {"command": "/bin/sleep", "args": ["3600"]},
    }
    task_group = {"Name": "app", "Count": count, "Tasks": [task], **(group or {})}
    return {"ID": name, "Name": name, "Type": "service", "TaskGroups": [task_group], **(job or {})}


class Lab:
    """`with Lab() as lab:` starts the server, and stops all it started on the way out."""

    def __init__(self, *, config: str = "", acl: bool = False, nomad: str | None = None) -> None:
        self.nomad, self.acl, self.token = nomad or find_nomad(), acl, ""
        self.config = SERVER + config + ("\nacl { enabled = true }\n" if acl else "")
        self.nodes: dict[str, Json] = {}
        self._agents: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Lab:
        memory = "/dev/shm" if os.path.isdir("/dev/shm") else None
        self.home = Path(tempfile.mkdtemp(prefix="nomad-lab-", dir=memory))
        self.home.chmod(0o755)
        try:
            self.ports = self._start("server", self.config, [])
            self.address = f"http://127.0.0.1:{self.ports['http']}"
            self.http = httpx.Client(base_url=self.address, timeout=300, trust_env=False)
            wait_for(
                lambda: (
                    self.api("GET", "/.well-known/jwks.json")["keys"]
                    if self.version >= (1, 7)
                    else self.api("GET", "/v1/status/leader")
                ),
                "leader",
            )
            if self.acl:
                self.token = self.api("POST", "/v1/acl/bootstrap")["SecretID"]
                self.http.headers["X-Nomad-Token"] = self.token
            self._socket = socket.create_connection(("127.0.0.1", self.ports["rpc"]))
            self._socket.sendall(b"\x01")  # selects the plain msgpack RPC protocol
            self._replies = msgpack.Unpacker(
                self._socket.makefile("rb", buffering=0), raw=True, strict_map_key=False
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for agent in self._agents:
            agent.kill()
            agent.wait()
        shutil.rmtree(self.home, ignore_errors=True)

    @property
    def version(self) -> tuple[int, ...]:
        if not hasattr(self, "_version"):
            text = subprocess.run([self.nomad, "version"], capture_output=True, text=True).stdout
            self._version = tuple(int(n) for n in text.split()[1].lstrip("v").split(".")[:2])
        return self._version

    def _start(self, name: str, config: str, wrapper: list[str]) -> dict[str, int]:
        home, ports = self.home / name, free_ports()
        home.mkdir()
        if wrapper:
            shutil.chown(home, 65534, 65534)
        (home / "agent.hcl").write_text(QUIET.format(home=home, **ports) + config)
        with (home / "log").open("wb") as log:
            self._agents.append(
                subprocess.Popen(
                    [*wrapper, self.nomad, "agent", f"-config={home}/agent.hcl"],
                    stdout=log,
                    stderr=log,
                    cwd=home,
                    env={"PATH": os.environ["PATH"], "HOME": str(home)},
                )
            )
        return ports

    def api(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        response = self.http.request(method, path, json=body, params=query)
        if response.is_error:
            raise RuntimeError(f"{method} {path}: {response.status_code} {response.text}")
        return response.json() if response.content else None

    def _rpc(self, method: str, node: Json, **args: Any) -> None:
        body = {"Region": "global", "AuthToken": node["SecretID"], **args}
        self._socket.sendall(
            msgpack.packb({"ServiceMethod": method, "Seq": 0}, use_bin_type=False)
            + msgpack.packb(body, use_bin_type=False)
        )
        header, _ = next(self._replies), next(self._replies)
        if header.get(b"Error"):
            raise RuntimeError(f"{method}: {header[b'Error'].decode()}")

    def add_node(self, node: Json) -> str:
        """Register a node from `make_node`; returns its ID."""
        self._rpc("Node.Register", {"SecretID": ""}, Node=node)
        self.nodes[node["ID"]] = node
        return node["ID"]

    def update_meta(self, node_id: str, meta: dict[str, str]) -> None:
        """Register a made-up node again, as a client does when its metadata has changed."""
        node = self.nodes[node_id]
        node["Meta"] = meta
        self._rpc("Node.Register", node, Node=node)

    def set_node_status(self, node_id: str, status: str) -> None:
        """Mark a made-up node `down`, `disconnected` or `ready`."""
        self._rpc("Node.UpdateStatus", self.nodes[node_id], NodeID=node_id, Status=status)
        self.nodes[node_id]["Status"] = status

    def add_client(self, name: str, *, client_config: str = "", fsroot: Path | None = None) -> Json:
        """Start a real, unprivileged client, and return the node that it fingerprinted.

        With `fsroot`, it sees that tree's sys/devices/system and proc/cpuinfo as the host's.
        That needs root. As root, the nomad binary and `fsroot` must be readable by every user.
        """
        wrapper = NOBODY if os.geteuid() == 0 else []
        if fsroot:
            mounts = (
                'mount --bind "$0/sys/devices/system" /sys/devices/system && '
                'mount --bind "$0/proc/cpuinfo" /proc/cpuinfo && exec "$@"'
            )
            wrapper = ["unshare", "--mount", "sh", "-c", mounts, str(fsroot), *NOBODY]
        config = f'name = "{name}"\n' + CLIENT.format(
            rpc=self.ports["rpc"], home=self.home, extra=client_config
        )
        self._start(name, config, wrapper)

        def registered() -> Any:
            if self._agents[-1].poll() is not None:
                raise ChildProcessError((self.home / name / "log").read_text()[-1500:])
            nodes = self.api("GET", "/v1/nodes")
            return [n for n in nodes if (n["Name"], n["Status"]) == (name, "ready")]

        return self.api("GET", f"/v1/node/{wait_for(registered, name)[0]['ID']}")

    def run(self, job: Json) -> Json:
        return self.api("POST", "/v1/jobs", {"Job": job})

    def plan(self, job: Json) -> Json:
        return self.api("POST", f"/v1/job/{job['ID']}/plan", {"Job": job, "Diff": True})

    def preemption(self, enabled: bool = True, algorithm: str = "binpack") -> None:
        kinds = ("System", "SysBatch", "Batch", "Service")
        self.api(
            "PUT",
            "/v1/operator/scheduler/configuration",
            {
                "SchedulerAlgorithm": algorithm,
                "PreemptionConfig": {f"{kind}SchedulerEnabled": enabled for kind in kinds},
            },
        )

    def report(self, alloc: Json, status: str) -> None:
        """Report one allocation's client status, such as `failed`."""
        self._report([(alloc, status)])

    def crash(self, alloc_id: str, node_id: str) -> None:
        """A healthy allocation fails, so long ago that any reschedule delay has passed."""
        seconds = int(time.time()) - 2 * 3600 + YEAR_1_TO_1970_S
        finished = struct.pack(">Bqih", 1, seconds, 0, -1)  # Go's binary form of a UTC time
        update = {
            "ID": alloc_id,
            "NodeID": node_id,
            "ClientStatus": "failed",
            "DeploymentStatus": {"Healthy": True},
            "TaskStates": {"main": {"State": "dead", "Failed": True, "FinishedAt": finished}},
        }
        self._send_updates([update])

    def _report(self, updates: list[tuple[Json, str]]) -> None:
        self._send_updates(
            [
                {
                    "ID": alloc["ID"],
                    "NodeID": alloc["NodeID"],
                    "ClientStatus": status,
                    "DeploymentStatus": {"Healthy": status != "failed"},
                }
                for alloc, status in updates
            ]
        )

    def _send_updates(self, updates: list[Json]) -> None:
        by_node: dict[str, list[Json]] = defaultdict(list)
        for update in updates:
            by_node[update["NodeID"]].append(update)
        # The server answers this call only after a 50 ms batching window, so each
        # node gets a connection of its own and up to 50 are in flight at once.
        nodes = list(by_node)
        for start in range(0, len(nodes), 50):
            lines = []
            for node_id in nodes[start : start + 50]:
                line = socket.create_connection(("127.0.0.1", self.ports["rpc"]))
                body = {
                    "Region": "global",
                    "AuthToken": self.nodes[node_id]["SecretID"],
                    "Alloc": by_node[node_id],
                }
                line.sendall(
                    b"\x01"
                    + msgpack.packb({"ServiceMethod": "Node.UpdateAlloc", "Seq": 0})
                    + msgpack.packb(body, use_bin_type=False)
                )
                lines.append(line)
            for line in lines:
                with line, line.makefile("rb", buffering=0) as replies:
                    header = next(msgpack.Unpacker(replies, raw=True))
                if header.get(b"Error"):
                    raise RuntimeError(f"Node.UpdateAlloc: {header[b'Error'].decode()}")

    def step(self) -> int:
        """Report once what clients would; returns how many allocations changed."""
        live = 'ClientStatus == "pending" or ClientStatus == "running"'
        if self.version >= (1, 11):  # only spares the transfer; older filters lack `is nil`
            live = (
                f'({live}) and (ClientStatus == "pending" or DesiredStatus != "run"'
                " or DeploymentStatus is nil)"
            )
        updates = []
        for alloc in self.api(
            "GET", "/v1/allocations", namespace="*", task_states="false", filter=live
        ):
            if self.nodes.get(alloc["NodeID"], {}).get("Status") != "ready":
                continue
            if alloc["DesiredStatus"] != "run":
                updates.append((alloc, "complete"))
            elif alloc["ClientStatus"] == "pending" or not alloc.get("DeploymentStatus"):
                updates.append((alloc, "running"))
        self._report(updates)
        return len(updates)

    def settle(self, quiet: float = 0.3, seconds: float = 600) -> None:
        """Step until no evaluation is pending and nothing has changed for `quiet` seconds."""
        changed = time.monotonic()
        deadline = changed + seconds
        while time.monotonic() - changed < quiet:
            pending = self.api("GET", "/v1/evaluations", namespace="*", status="pending")
            if self.step() or any(not e.get("WaitUntil") for e in pending):
                changed = time.monotonic()
            if time.monotonic() > deadline:
                raise TimeoutError("the cluster did not settle")
            time.sleep(0.05)


def populate(lab: Lab, nodes: int, allocs: int, seed: int = 1) -> None:
    """A mixed fleet in two datacenters, running jobs of up to 100 allocations."""
    rng = random.Random(seed)
    for i in range(nodes):
        shape = rng.choice(
            [
                {"node_class": "general", "cores": 16, "numa_nodes": 1},
                {
                    "node_class": "general",
                    "cores": 32,
                    "memory_mb": 131072,
                    "reserved_cores": (0, 1),
                },
                {
                    "node_class": "compute",
                    "cores": 64,
                    "numa_nodes": 4,
                    "memory_mb": 262144,
                    "reserved_cores": (0, 32),
                    "reserved_memory_mb": 2048,
                },
                {"node_class": "gpu", "cores": 32, "memory_mb": 262144, "gpus": 4},
            ]
        )
        lab.add_node(
            make_node(
                f"node-{i:05}", datacenter=f"dc{i % 2 + 1}", meta={"rack": f"r{i % 8}"}, **shape
            )
        )
    per_job = max(1, min(100, allocs // 10))
    for i, start in enumerate(range(0, allocs, per_job)):
        cpu = {"Cores": rng.choice([1, 2])} if i % 5 == 4 else {"CPU": rng.choice([250, 500, 1000])}
        lab.run(
            make_job(
                f"svc-{i:04}",
                min(per_job, allocs - start),
                job={"Priority": rng.choice([20, 50, 70]), "Datacenters": ["dc1", "dc2"]},
                group={"Networks": [{"DynamicPorts": [{"Label": "http"}]}]},
                MemoryMB=rng.choice([256, 1024, 4096]),
                **cpu,
            )
        )
    lab.settle()
