"""Validation of a job and its groups, in the stored form."""

from embedded_agent.jobspec.schema import SpecPath
from embedded_agent.jobspec.validation.networks import network_problems
from embedded_agent.jobspec.validation.placement import placement_problems
from embedded_agent.jobspec.validation.policies import policy_problems
from embedded_agent.jobspec.validation.problem import (
    Problem,
    Problems,
    listed,
    named_once,
    one_of,
    within,
)
from embedded_agent.jobspec.validation.services import service_problems
from embedded_agent.jobspec.validation.tasks import task_problems
from embedded_agent.jobspec.validation.volumes import volume_problems
from embedded_agent.model.admission import JobLimits
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release
from embedded_agent.model.secrets import DIGEST_PREFIX

MOST_ALLOCATIONS = 1_000_000  # of one job. It is our own limit, where a server sets none.
MINIMUM_DISK_MB = 10
_TYPES = ("service", "batch", "system", "sysbatch")
_PAYLOADS = ("optional", "required", "forbidden")


def job_problems(job: Spec, release: Release, limits: JobLimits) -> Problems:
    kind = job["Type"]
    if not job["ID"] or " " in job["ID"] or "\0" in job["ID"]:
        yield Problem(("ID",), "a job needs an ID with no spaces in it")
    if not job["Name"]:
        yield Problem(("Name",), "a job's name cannot be empty")
    yield from one_of(kind, _TYPES, "type", ("Type",))
    if not 1 <= (priority := job["Priority"]) <= limits.max_priority:
        message = f"job priority must be between [1, {limits.max_priority}], not {priority}"
        yield Problem(("Priority",), message)
    if not all(job.get("Datacenters") or [job.get("Multiregion")]):
        yield Problem(("Datacenters",), "datacenters must list one or more names")
    yield from _launching(job)
    yield from placement_problems(job, (), release, kind == "system")
    yield from named_once(job, "TaskGroups", "group", ())
    total = 0
    for group, path in listed(job, "TaskGroups", ()):
        yield from _group(group, path, kind, release)
        total += group["Count"]
        yield from _total_count(total, (*path, "Count"), limits)


def _total_count(total: int, path: SpecPath, limits: JobLimits) -> Problems:
    if 0 < limits.max_count < total:
        message = f"a job's counts may add up to {limits.max_count:,} at most (job_max_count)"
        yield Problem(path, message)
    if total > MOST_ALLOCATIONS:
        yield Problem(path, f"nomadtui previews {MOST_ALLOCATIONS:,} allocations of a job at most")


def _group(group: Spec, path: SpecPath, kind: str, release: Release) -> Problems:
    yield from _count(group, (*path, "Count"), kind)
    yield from placement_problems(group, path, release, kind == "system")
    yield from policy_problems(group, path, kind, release)
    disk, at = group["EphemeralDisk"]["SizeMB"], (*path, "EphemeralDisk", "SizeMB")
    yield from within(disk, MINIMUM_DISK_MB, None, "disk", at)
    yield from named_once(group, "Tasks", "task", path)
    for task, task_path in listed(group, "Tasks", path):
        yield from task_problems(task, task_path, release, kind == "system")
        logs = task["LogConfig"]["MaxFiles"] * task["LogConfig"]["MaxFileSizeMB"]
        if disk <= logs:
            yield Problem(at, f'disk must be above the {logs} MiB of logs of "{task["Name"]}"')
    yield from network_problems(group, path)
    yield from service_problems(group, path, release)
    yield from volume_problems(group, path, kind, release)
    leaders = [at for task, at in listed(group, "Tasks", path) if task.get("Leader")]
    if len(leaders) > 1:
        yield Problem((*leaders[1], "Leader"), "only one task of a group can be its leader")
    yield from _time_limits(group, path, kind, release)


def _time_limits(group: Spec, path: SpecPath, kind: str, release: Release) -> Problems:
    if "MaxRunDuration" in group:
        at = (*path, "MaxRunDuration")
        if group["MaxRunDuration"] <= 0:
            yield Problem(at, "max_run_duration must be longer than 0s")
        if kind not in ("batch", "sysbatch"):
            yield Problem(at, f"a {kind} job cannot have a max_run_duration")
    deadline = group.get("Update", {}).get("ProgressDeadline")
    if kind == "service" and deadline and release.kill_timeout_is_within_progress_deadline:
        for task, at in listed(group, "Tasks", path):
            if task["KillTimeout"] > deadline:
                message = "kill_timeout cannot be longer than the group's progress_deadline"
                yield Problem((*at, "KillTimeout"), message)


def _count(group: Spec, path: SpecPath, kind: str) -> Problems:
    count = group["Count"]
    yield from within(count, 0, None, "count", path)
    if kind == "system" and count > 1:
        yield Problem(path, "a system job runs once on each node, so count cannot be above 1")
    if scaling := group.get("Scaling"):
        least, most = scaling["Min"], scaling["Max"]
        if not 0 <= least <= most:
            yield Problem((*path[:-1], "Scaling"), "scaling needs a max that is not below its min")
        yield from within(count, least, most, "with this scaling block, count", path)


def _launching(job: Spec) -> Problems:
    periodic, parameterized = job.get("Periodic", {}), job.get("ParameterizedJob")
    is_launched = {"Periodic": periodic.get("Enabled"), "ParameterizedJob": parameterized}
    for key in is_launched:
        if is_launched[key] and job["Type"] in ("service", "system"):
            yield Problem((key,), "only a batch or sysbatch job can be periodic or parameterized")
    if periodic.get("Enabled") and bool(periodic.get("Spec")) == bool(periodic.get("Specs")):
        yield Problem(("Periodic",), "periodic needs cron or crons, and not both")
    if parameterized:
        path = ("ParameterizedJob",)
        payload = parameterized["Payload"]
        if not payload.startswith(DIGEST_PREFIX):  # as it is in a snapshot
            yield from one_of(payload, _PAYLOADS, "payload", (*path, "Payload"))
        required, optional = (
            parameterized.get(key, ()) for key in ("MetaRequired", "MetaOptional")
        )
        if both := set(required) & set(optional):
            yield Problem(path, f'the meta key "{min(both)}" cannot be required and optional')
