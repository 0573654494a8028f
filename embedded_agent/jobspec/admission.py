"""A job as a server admits it: defaults, implied parts, then validation."""

from weakref import WeakValueDictionary

from msgspec import structs

from embedded_agent.jobspec.server.connect import add_connect
from embedded_agent.jobspec.server.defaults import with_defaults
from embedded_agent.jobspec.server.implied import add_constraints, is_implied, without_repeats
from embedded_agent.jobspec.typed import typed_job
from embedded_agent.jobspec.validation.jobs import job_problems
from embedded_agent.jobspec.validation.problem import Problem
from embedded_agent.model.admission import HIGHEST_MAX_PRIORITY, WIDEST_LIMITS
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.release import NEWEST
from embedded_agent.model.resources import Constraint
from embedded_agent.model.rules import Rules

DEFAULT_RULES = Rules()
_SCALING_BOOKKEEPING = ("ID", "CreateIndex", "ModifyIndex")
_admitted: WeakValueDictionary[int, Job] = WeakValueDictionary()  # by identity


class InvalidJob(NomadtuiError):
    """`problem.message` leaves out the group and task, for showing beside a field."""

    def __init__(self, owner: str, problem: Problem) -> None:
        super().__init__(f"{owner}: {problem.message}")
        self.problem = problem


def admit(
    spec: Spec,
    *,
    namespace: str = "default",
    rules: Rules = DEFAULT_RULES,
) -> Job:
    """`namespace` is for a job that names none. Raises `InvalidJob`."""
    limits = rules.admission.limits or WIDEST_LIMITS
    from_server = bool(spec.get("CreateIndex"))
    if from_server:
        spec = without_repeats(spec)
        # A server that holds a higher priority has been configured to allow it.
        if not rules.admission.region:
            limits = structs.replace(limits, max_priority=HIGHEST_MAX_PRIORITY)
    keep_unknown = from_server or rules.version > NEWEST
    stored, too_new = with_defaults(spec, namespace, rules, keep_unknown)
    stored["Priority"] = stored["Priority"] or limits.default_priority
    for group in stored.get("TaskGroups", ()):
        add_connect(stored, group, rules)
    add_constraints(stored, rules)

    if problem := next(job_problems(stored, rules, limits), None):
        raise InvalidJob(_owner(stored, problem), problem)
    job = typed_job(spec | {"Namespace": stored["Namespace"]}, stored, too_new)
    _admitted[id(job)] = job
    return job


def is_as_admitted(job: Job) -> bool:
    """Whether `admit` made this very object, so that its typed fields must agree with its spec."""
    return _admitted.get(id(job)) is job


def stored_job(spec: Spec) -> Job:
    """A job as a server or a snapshot holds it, taken on trust."""
    groups = spec.get("TaskGroups") or ()
    if not any(map(_scales, groups)):
        return typed_job(spec, spec)
    return typed_job(spec, spec | {"TaskGroups": [_without_scaling_ids(each) for each in groups]})


def is_implicit(constraint: Constraint) -> bool:
    """Whether servers add this constraint, for Consul, Vault, CNI, signals and the like."""
    return is_implied(str(constraint))


def _owner(job: Spec, problem: Problem) -> str:
    """Names the innermost job, group or task that the problem is in."""
    match problem.path:
        case ("TaskGroups", group, "Tasks", task, *_):
            return f'task "{job["TaskGroups"][group]["Tasks"][task]["Name"]}"'
        case ("TaskGroups", group, *_):
            return f'group "{job["TaskGroups"][group]["Name"]}"'
    return f'job "{job["ID"]}"'


def _scales(group: Spec) -> bool:
    tasks = group.get("Tasks") or ()
    return bool(group.get("Scaling")) or any(task.get("ScalingPolicies") for task in tasks)


def _without_scaling_ids(group: Spec) -> Spec:
    """A server numbers scaling policies, which is no difference between two jobs."""

    def plain(policy: Spec) -> Spec:
        return {key: value for key, value in policy.items() if key not in _SCALING_BOOKKEEPING}

    tasks = [
        task | {"ScalingPolicies": [plain(each) for each in task.get("ScalingPolicies") or ()]}
        for task in group.get("Tasks") or ()
    ]
    return group | {"Tasks": tasks, "Scaling": group.get("Scaling") and plain(group["Scaling"])}
