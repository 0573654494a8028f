"""The demo's jobs."""

from typing import Any

from msgspec import structs

from console.clusters.demo.machines import GIB
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.rules import EMBEDDED_RULES


def _job(
    name: str,
    priority: int,
    image: str,
    resources: Spec,
    *,
    names: tuple[str, str] = ("app", "server"),
    group: Spec | None = None,
    **job: Any,
) -> Job:
    task = {
        "Name": names[1],
        "Driver": "docker",
        "Config": {"image": image},
        "Resources": resources,
    }
    groups = [{"Name": names[0], "Count": 1, "Tasks": [task], **(group or {})}]
    spec = {"ID": name, "Name": name, "Priority": priority, "TaskGroups": groups, **job}
    return admit(spec, rules=EMBEDDED_RULES)


def _shared(mhz: int, gib: int) -> Spec:
    return {"CPU": mhz, "MemoryMB": gib * GIB}


def _pinned(cores: int, gib: int, affinity: str = "prefer") -> Spec:
    return {"Cores": cores, "MemoryMB": gib * GIB, "NUMA": {"Affinity": affinity}}


def _port(label: str, static: int = 0) -> Spec:
    kind = "ReservedPorts" if static else "DynamicPorts"
    return {"Networks": [{kind: [{"Label": label, "Value": static}]}]}


def _rolling(max_parallel: int, **update: Any) -> Spec:
    return _port("http") | {"Update": {"MaxParallel": max_parallel, **update}}


def workloads() -> dict[str, Job]:
    compute_only = {"LTarget": "${node.class}", "Operand": "=", "RTarget": "compute"}
    gpu = {"Devices": [{"Name": "nvidia/gpu", "Count": 1}]}
    jobs = [
        # examples/db.nomad.hcl is this job, with twice the cores and memory.
        _job(
            "db",
            80,
            "postgres:17",
            _pinned(4, 16, "require"),
            names=("db", "pg"),
            group=_port("sql", 5432) | {"Constraints": [compute_only]},
        ),
        _job("kafka", 75, "apache/kafka:4.0.0", _pinned(4, 16), group=_port("broker")),
        _job("search", 75, "opensearch:3", _pinned(6, 24), group=_port("http")),
        _job("cache", 60, "valkey:8", _pinned(2, 8), group=_port("cache")),
        _job("inference", 70, "example/inference:5", _pinned(6, 32) | gpu, group=_port("grpc")),
        _job("transcode", 20, "example/transcode:2", _pinned(4, 8), names=("work", "ffmpeg")),
        _job(
            "reports",
            30,
            "example/reports:9",
            _pinned(8, 48),
            names=("nightly", "run"),
            Type="batch",
            Namespace="analytics",
        ),
        _job("ingress", 90, "traefik:3", _shared(2000, 1), group=_port("https", 443)),
        _job("frontend", 50, "example/frontend:31", _shared(1500, 2), group=_rolling(4)),
        _job(
            "api",
            60,
            "example/api:112",
            _shared(2500, 4),
            group=_rolling(3, Canary=1, AutoPromote=True),
        ),
        _job("auth", 70, "example/auth:7", _shared(800, 1), group=_rolling(2)),
        _job("worker", 30, "example/worker:48", _shared(2000, 6), names=("queue", "consumer")),
        _job(
            "metrics",
            90,
            "prom/node-exporter:v1.9.1",
            _shared(200, 1),
            names=("agent", "exporter"),
            group=_port("metrics", 9100),
            Type="system",
        ),
    ]
    return {job.id: job for job in jobs}


def training() -> Job:
    """The job `train`, which needs more memory than any node that is up has."""
    resources, names = _shared(6000, 320), ("model", "trainer")
    return _job("train", 40, "example/train:4", resources, names=names, Namespace="analytics")


def registered(job: Job, job_id: str, count: int) -> Job:
    """A workload under a name and with a count. Far quicker than admitting it again."""

    def changed(spec: Spec) -> Spec:
        groups = [spec["TaskGroups"][0] | {"Count": count}]
        return spec | {"ID": job_id, "Name": job_id, "TaskGroups": groups}

    return structs.replace(
        job,
        id=job_id,
        groups=(structs.replace(job.groups[0], count=count),),
        stable=True,
        modify_index=1,
        spec=changed(job.spec),
        stored=changed(job.stored),
    )
