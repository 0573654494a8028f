"""One bad afternoon of a small cluster, the same on every run, for snapshots of the views."""

import json
import threading
from dataclasses import replace
from datetime import UTC, datetime

from msgspec import structs

from console.clusters.local import LocalCluster
from console.clusters.operations import Submission
from console.clusters.protocol import Identity
from console.clusters.records import (
    Check,
    Evaluation,
    Event,
    File,
    NodeEvent,
    Service,
    Shortfall,
    TaskEvent,
    TaskReport,
    TaskState,
    Use,
)
from embedded_agent.jobspec.admission import stored_job
from embedded_agent.model.allocation import Allocation, Deployment, GroupProgress, HeldPort
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Drain, HostVolume
from embedded_agent.model.state import ClusterState
from tests.support import build

NOW = datetime(2026, 3, 2, 15, 0, tzinfo=UTC).timestamp()
WEB, DB, ML = (JobKey("default", name) for name in ("web", "db", "ml"))
SOURCE = 'job "web" {\n  # the shop\n  group "app" {\n    count = 3\n  }\n}\n'


def ago(minutes):
    return int((NOW - 60 * minutes) * 10**9)


def job(name, count=1, version=0, minutes=600, **rest):
    stored = build.job(name, count, **rest).stored
    notes = {"Version": version, "SubmitTime": ago(minutes), "Stable": version == 0}
    return stored_job(stored | notes)


def allocation(number, job, index, node, **fields):
    return Allocation(
        f"{number:x}" * 8 + "-0000-4000-8000-000000000000",
        f"{job.id}.app[{index}]",
        job,
        "app",
        node,
        **{"cpu_mhz": 500, "memory_mb": 512, "created_at": NOW - 36000} | fields,
    )


def web_versions():
    update = {"Update": {"MaxParallel": 1, "Canary": 1}}
    return [
        job("web", 3, 1, 7, group=update, CPU=500, MemoryMB=1024),
        job("web", 3, group=update, CPU=500, MemoryMB=512),
    ]


def troubled_state():
    about = {
        "attributes": {"nomad.version": "1.11.3", "os.name": "debian", "cpu.arch": "amd64"},
        "meta": {"rack": "r1"},
    }
    volumes = {"data": HostVolume("/srv/data")}
    nodes = [
        build.node("node-1", reserved=(0,), gpus=2, host_volumes=volumes, **about),
        build.node("node-2", drain=Drain(), eligible=False, **about),
        build.node("node-3", status="down", **about),
        build.node("node-10", 16, numa_nodes=2, pool="batch", memory_mb=65536, **about),
    ]
    nightly = {"Type": "batch", "Periodic": {"Spec": "0 3 * * *", "SpecType": "cron"}}
    child = JobKey("default", "nightly/periodic-1772420400")
    jobs = [
        web_versions()[0],
        job("db", Cores=4, MemoryMB=4096),
        job("ml", 2, minutes=3, Cores=32),
        job("nightly", job=nightly),
        job(child.id, minutes=720, job={"Type": "batch", "ParentID": "nightly"}),
    ]
    http = (HeldPort("10.0.0.1", 24816, "http"),)
    canary = {"job_version": 1, "canary": True, "memory_mb": 1024, "created_at": NOW - 420}
    allocations = [
        allocation(1, WEB, 0, "node-1", ports=http),
        allocation(2, WEB, 1, "node-1"),
        allocation(3, WEB, 2, "node-2"),
        allocation(4, WEB, 0, "node-1", **canary),
        allocation(5, DB, 0, "node-1", cores=0b11110, cpu_mhz=4000, memory_mb=4096),
        allocation(6, child, 0, "node-10", status="complete"),
    ]
    waiting = {"app": GroupProgress(3, 1, 1, canaries=1)}
    deployments = {
        WEB: Deployment("d1" * 18, WEB, 1, "running", "It requires manual promotion", waiting),
        ML: Deployment("d2" * 18, ML, 0, "running", "It is running", {"app": GroupProgress(2)}),
    }
    state = ClusterState().derive(
        nodes=nodes, jobs=jobs, older_jobs=web_versions()[1:], allocations=allocations
    )
    return replace(state, deployments=deployments)


def crashing(*minutes_ago):
    """The events of a task that has crashed at each of these times."""
    events = []
    for minutes in minutes_ago:
        events += [
            TaskEvent("Started", ago(minutes + 0.5), "Task started by client"),
            TaskEvent("Terminated", ago(minutes), "Exit Code: 2", {"exit_code": "2"}),
            TaskEvent("Restarting", ago(minutes), "Task restarting in 15s"),
        ]
    return tuple(events)


class Replay:
    """A stream that says its piece and then stays open."""

    def __init__(self, items):
        self._items, self._closed = items, threading.Event()

    def __iter__(self):
        yield from self._items
        self._closed.wait()

    def close(self):
        self._closed.set()


class Recorded:
    """The reading half of `Operations`."""

    stdout = b"\x1b[32mINFO\x1b[0m listening on :8080\nGET /cart 200\n"
    stderr = b"cannot reach db\n"

    def usage(self, allocation):
        return {"main": Use(310, 498)}

    def node_usage(self, node_id):
        return Use(2000, 3072)

    def tasks(self, allocation):
        killed = {"exit_code": "137", "oom_killed": "true"}
        events = (
            TaskEvent("Terminated", ago(6), "Exit Code: 137, OOM Killed", killed),
            TaskEvent("Restarting", ago(5.9), "Task restarting in 15s"),
            TaskEvent("Started", ago(5), "Task started by client"),
        )
        tasks = {"main": TaskState("running", restarts=2, events=events)}
        if allocation.job == DB:
            tasks = {"main": TaskState("pending", restarts=12, events=crashing(3, 2, 1))}
        return TaskReport(allocation.id, *allocation.job, allocation.name, tasks)

    def troubled_tasks(self, namespace):
        troubled = allocation(1, WEB, 0, "node-1"), allocation(5, DB, 0, "node-1")
        return list(map(self.tasks, troubled))

    def checks(self, allocation):
        return [Check("alive", "web", "success", "ok"), Check("ready", "web", "failure", "503")]

    def versions(self, job):
        return web_versions() if job == WEB else []

    def submission(self, job, version):
        return Submission(SOURCE, ())

    def deployments(self, job):
        done = {"app": GroupProgress(3, 3, 3)}
        return [Deployment("d0" * 18, job, 0, "successful", "It completed", done)]

    def evaluations(self, namespace, job_id="", status=""):
        shortfall = Shortfall(3, {}, {"${meta.rack} = r2": 1}, {"cores": 2}, coalesced_failures=1)
        found = [
            Evaluation(
                "e1" * 18, *ML, "blocked", "", "queued-allocs", 50, ago(3), {"app": shortfall}
            ),
            Evaluation("e2" * 18, *WEB, "complete", "", "job-register", 50, ago(7)),
        ]
        return [e for e in found if job_id in ("", e.job_id) and status in ("", e.status)]

    def services(self, namespace):
        web = allocation(1, WEB, 0, "node-1")
        return [Service("s1", *WEB, "web", web.id, "node-1", "10.0.0.1", 24816, ("public",))]

    def node_events(self, node_id):
        return [NodeEvent(datetime(2026, 3, 1, 9, 30, tzinfo=UTC), "Cluster", "Node registered")]

    def raw(self, kind, object_id, namespace=""):
        return {"ID": object_id, "Priority": 50, "Stop": False}

    def events(self, namespace, after=0):
        payload, nobody = json.dumps({"Job": {"ID": "ml"}}).encode(), JobKey("", "")
        return Replay([
            Event(71, "Node", "NodeDrain", "node-2", nobody, "node-2", "ready"),
            Event(72, "Job", "JobRegistered", "ml", ML, "ml", "pending", "", NOW - 180, payload),
        ])  # fmt: skip

    def logs(self, allocation, task, kind, tail):
        return Replay([getattr(self, kind)])

    def files(self, allocation, path):
        changed = datetime(2026, 3, 2, 5, 0, tzinfo=UTC)
        return [
            File("local", changed, True, 40, "drwxrwxrwx"),
            File("notes.txt", changed, False, 2048, "-rw-r--r--"),
            File("pipe", changed, False, 0, "prw-------"),
        ]

    def read_file(self, allocation, path, offset, limit):
        return b"\xef\xbb\xbffirst line\r\nsecond line"


class Scene(LocalCluster):
    title = "the scene"

    def __init__(self, state=None, operations=None):
        super().__init__(Identity("nomad", "staging"))
        self.state, self._operations = state or troubled_state(), operations or Recorded()

    def load(self, progress=None):
        return self.state

    def operations(self):
        return self._operations

    def become(self, state):
        self.state = state
        self._changed()

    def rename_node(self, node_id, name):
        self.become(
            self.state.derive(nodes=[structs.replace(self.state.nodes[node_id], name=name)])
        )
