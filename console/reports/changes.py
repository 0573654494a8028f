"""What reports call jobs, allocations, nodes and staged changes."""

from collections.abc import Iterable

from embedded_agent.jobspec.concealing import shown_edit
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation
from embedded_agent.model.draft import (
    AddNode,
    CancelDrain,
    Change,
    ConfigureScheduler,
    DeleteVariable,
    DrainNode,
    EvaluateJob,
    FailDeployment,
    InPlace,
    LaunchJob,
    LoseNode,
    PromoteJob,
    PublishHardware,
    PutVariable,
    RepairNode,
    RescheduleAllocation,
    ReserveCores,
    RestartAllocation,
    RevertJob,
    RunJob,
    ScaleGroup,
    SetEligibility,
    SignalAllocation,
    StopJob,
)
from embedded_agent.model.hardware_record import META_KEY
from embedded_agent.model.job import JobKey
from embedded_agent.model.node import Drain
from embedded_agent.model.scheduler_settings import TITLES
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import clean, plural


def job_name(key: JobKey) -> str:
    return key.id if key.namespace == "default" else f"{key.namespace}/{key.id}"


def allocation_name(allocation: Allocation) -> str:
    return job_name(allocation.job._replace(id=allocation.name))


def by_name(allocations: Iterable[Allocation]) -> list[Allocation]:
    """With `web[2]` before `web[10]`."""
    return sorted(allocations, key=lambda each: (each.job, each.group, len(each.name), each.name))


def node_name(state: ClusterState, node_id: str) -> str:
    return state.node_name(node_id)


def describe(change: Change, state: ClusterState) -> str:
    """Such as `drain node-1`. It is one line, safe for a terminal, and holds no secret."""
    return clean(_words(change, state))


def _words(change: Change, state: ClusterState) -> str:
    match change:
        case RunJob(job=job, edits=edits):
            verb = "update" if job.key in state.jobs and not state.jobs[job.key].stopped else "run"
            settings = ", ".join(shown_edit(each.field, each.value) for each in edits)
            return f"{verb} {job_name(job.key)}" + (f" with {settings}" if edits else "")
        case StopJob(job=key, purge=purge):
            return f"{'purge' if purge else 'stop'} {job_name(key)}"
        case ScaleGroup():
            return _scaling(change, state)
        case RevertJob(job=key, back_to=old):
            return f"revert {job_name(key)} to version {old.version}"
        case LaunchJob(job=key):
            return f"launch a run of {job_name(key)}"
        case PromoteJob(job=key, groups=groups):
            owners = ", ".join(f"{job_name(key)}.{group}" for group in groups)
            return f"promote the canaries of {owners or job_name(key)}"
        case FailDeployment(job=key, back_to=stable):
            back = f", which reverts it to version {stable.version}" if stable else ""
            return f"fail the deployment of {job_name(key)}{back}"
        case EvaluateJob(job=key):
            return f"evaluate {job_name(key)} again"
        case RescheduleAllocation():
            return f"reschedule {_allocation(change, state)}"
        case RestartAllocation(in_turn=True):
            return f"restart {_tasks(change, state)} in place, and wait until it runs again"
        case RestartAllocation():
            return f"restart {_tasks(change, state)} in place"
        case SignalAllocation(signal=signal):
            return f"send {signal} to {_tasks(change, state)}"
        case AddNode(like_id=like_id, count=count):
            return f"suppose {plural(count, 'more node')} like {node_name(state, like_id)}"
        case PutVariable():
            return _variable(change)
        case DeleteVariable(variable=variable):
            return f"delete the variable {variable}"
        case ConfigureScheduler(settings=settings, was=was):
            changed = (name for name in TITLES if settings.in_words(name) != was.in_words(name))
            return "set " + ", ".join(f"{TITLES[n]} to {settings.in_words(n)}" for n in changed)
    node = node_name(state, change.node_id)
    match change:
        case DrainNode(drain=drain):
            return f"drain {node}{_drain_terms(drain)}"
        case CancelDrain(eligible=False):
            return f"cancel the drain of {node}, which stays ineligible"
        case CancelDrain():
            return f"cancel the drain of {node}"
        case SetEligibility(eligible=eligible):
            return f"make {node} {'eligible' if eligible else 'ineligible'}"
        case RepairNode():
            return f"move work off the cores that {node} no longer offers"
        case PublishHardware(record=record):
            return f"publish the hardware of {node}: {len(record):,} bytes in meta.{META_KEY}"
        case LoseNode():
            return f"suppose {node} is lost"
        case ReserveCores(cores=cores):
            return f"suppose {node} reserves {cpuset.named(cores)}"


def _scaling(change: ScaleGroup, state: ClusterState) -> str:
    job = state.jobs.get(change.job)
    group = job.group(change.group) if job else None
    before = f" from {group.count:,}" if group and group.count != change.count else ""
    return f"scale {job_name(change.job)}.{change.group}{before} to {change.count:,}"


def _variable(change: PutVariable) -> str:
    """Its keys are named, and never its values."""
    if not change.index:
        return f"create the variable {change.variable} with {', '.join(change.items)}"
    edits = (f"{'set' if key in change.items else 'remove'} {key}" for key in change.changed)
    return f"change the variable {change.variable}: {', '.join(edits) or 'replace its items'}"


def _allocation(change: RescheduleAllocation | InPlace, state: ClusterState) -> str:
    names = (each.name for each in state.allocations_of(change.job) if each.id == change.alloc_id)
    return next(names, change.alloc_id[:8])


def _tasks(change: InPlace, state: ClusterState) -> str:
    allocation = f"{_allocation(change, state)} ({change.alloc_id[:8]})"
    return f"task {change.task} of {allocation}" if change.task else allocation


def _drain_terms(drain: Drain) -> str:
    seconds = drain.deadline_s
    if seconds == Drain().deadline_s:
        deadline = ""
    elif seconds > 0:
        deadline = f" within {seconds:g} s" if seconds % 60 else f" within {seconds / 60:g} min"
    else:
        deadline = " at once" if seconds else " with no deadline"
    return deadline + (", leaving system jobs" if drain.ignore_system else "")
