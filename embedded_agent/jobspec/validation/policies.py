"""Validation of how a group is updated, migrated, restarted and rescheduled."""

from embedded_agent.hcl.durations import SECOND
from embedded_agent.jobspec.schema import SpecPath
from embedded_agent.jobspec.validation.problem import Problem, Problems, one_of, within
from embedded_agent.model.job import Spec
from embedded_agent.model.release import Release

# Which types of job may have each of a group's policies.
_POLICIES = {
    "Update": ("update", ("service", "system")),
    "Migrate": ("migrate", ("service",)),
    "ReschedulePolicy": ("reschedule", ("service", "batch")),
}


def policy_problems(group: Spec, path: SpecPath, kind: str, release: Release) -> Problems:
    for key, (name, kinds) in _POLICIES.items():
        tolerated = (
            key == "ReschedulePolicy"
            and kind == "sysbatch"
            and release.sysbatch_takes_reschedule_block
        )
        if key in group and kind not in kinds and not tolerated:
            yield Problem((*path, key), f"a {kind} job cannot have a block of type {name}")
    for key, check in _CHECKS.items():
        if key in group:
            yield from check(group[key], (*path, key))


def _update(update: Spec, path: SpecPath) -> Problems:
    yield from within(update["MaxParallel"], 0, None, "max_parallel", (*path, "MaxParallel"))
    yield from within(update.get("Canary", 0), 0, None, "canary", (*path, "Canary"))
    checks = ("checks", "task_states", "manual")
    yield from one_of(update["HealthCheck"], checks, "health_check", (*path, "HealthCheck"))
    if update.get("AutoPromote") and not update.get("Canary"):
        yield Problem((*path, "AutoPromote"), "auto_promote needs a canary of 1 or more")
    at = (*path, "HealthyDeadline")
    if not 0 <= update["MinHealthyTime"] < update["HealthyDeadline"]:
        yield Problem(at, "healthy_deadline must be longer than min_healthy_time")
    if update["ProgressDeadline"] and update["ProgressDeadline"] <= update["HealthyDeadline"]:
        yield Problem(at, "healthy_deadline must be shorter than progress_deadline")
    if update["Stagger"] <= 0:
        yield Problem((*path, "Stagger"), "stagger must be longer than 0s")


def _migrate(migrate: Spec, path: SpecPath) -> Problems:
    yield from within(migrate["MaxParallel"], 0, None, "max_parallel", (*path, "MaxParallel"))
    if check := migrate["HealthCheck"]:
        yield from one_of(check, ("checks", "task_states"), "health_check", (*path, "HealthCheck"))
    if migrate["MinHealthyTime"] > migrate["HealthyDeadline"]:
        yield Problem(path, "healthy_deadline cannot be shorter than min_healthy_time")


def _restart(restart: Spec, path: SpecPath) -> Problems:
    yield from one_of(restart["Mode"], ("delay", "fail"), "mode", (*path, "Mode"))
    if restart["Mode"] == "delay" and not restart["Attempts"]:
        yield Problem((*path, "Attempts"), 'with no attempts, the mode must be "fail"')
    if restart["Interval"] < max(5 * SECOND, restart["Attempts"] * restart["Delay"]):
        message = "interval must be at least 5s, and hold every attempt with its delay"
        yield Problem((*path, "Interval"), message)


def _reschedule(policy: Spec, path: SpecPath) -> Problems:
    attempts, unlimited = policy.get("Attempts", 0), policy.get("Unlimited")
    if attempts > 0 and unlimited:
        yield Problem((*path, "Attempts"), "a number of attempts needs unlimited = false")
    if attempts <= 0 and not unlimited:
        return
    delay, function = policy.get("Delay", 0), policy.get("DelayFunction", "")
    functions = ("constant", "exponential", "fibonacci")
    yield from one_of(function, functions, "delay_function", (*path, "DelayFunction"))
    if delay < 5 * SECOND:
        yield Problem((*path, "Delay"), "delay must be at least 5s")
    if function != "constant" and policy.get("MaxDelay", 0) < delay:
        yield Problem((*path, "MaxDelay"), "max_delay cannot be shorter than delay")
    if not unlimited and policy.get("Interval", 0) < 15 * SECOND:
        yield Problem((*path, "Interval"), "interval must be at least 15s")


def _disconnect(policy: Spec, path: SpecPath) -> Problems:
    if policy.get("LostAfter") and policy.get("StopOnClientAfter"):
        yield Problem(path, "disconnect takes lost_after or stop_on_client_after, but not both")
    ways = ("best_score", "keep_original", "keep_replacement", "longest_running")
    yield from one_of(policy["Reconcile"], ways, "reconcile", (*path, "Reconcile"))


_CHECKS = {
    "Update": _update,
    "Migrate": _migrate,
    "RestartPolicy": _restart,
    "ReschedulePolicy": _reschedule,
    "Disconnect": _disconnect,
}
