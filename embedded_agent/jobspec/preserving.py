"""A job from a file, with the parts that the cluster's copy of it decides."""

from collections.abc import Collection

from embedded_agent.jobspec.admission import InvalidJob, admit
from embedded_agent.model.draft import Preserved
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.rules import Rules

PACK_META = "pack."  # Nomad Pack adds these keys as it runs a job, and not as it renders one


def preserving(job: Job, held: Job, parts: Collection[Preserved], rules: Rules) -> Job:
    """Groups and tasks are matched by name, as Nomad's servers match them."""
    spec = job.spec
    if "pack-meta" in parts:
        spec = _with_pack_meta(spec, held)
    if "counts" in parts:
        spec = spec | {"TaskGroups": [_with_count(each, job, held) for each in spec["TaskGroups"]]}
    if "resources" in parts:
        spec = spec | {"TaskGroups": [_with_resources(each, held) for each in spec["TaskGroups"]]}
    if spec == job.spec:
        return job
    try:
        return admit(spec, namespace=job.namespace, rules=rules)
    except InvalidJob as invalid:
        raise NomadtuiError(f"with what is preserved of the running job, {invalid}") from None


def _with_pack_meta(spec: Spec, held: Job) -> Spec:
    meta = held.stored.get("Meta") or {}
    of_pack = {key: value for key, value in meta.items() if key.startswith(PACK_META)}
    return spec | {"Meta": of_pack | (spec.get("Meta") or {})} if of_pack else spec


def _with_count(group: Spec, job: Job, held: Job) -> Spec:
    running = held.group(group["Name"])
    if running is None:
        return group
    if scaling := group.get("Scaling"):
        # A scaling block with no `min` takes the file's count for it, and not the preserved one.
        least = _named(job.stored, "TaskGroups", group)["Scaling"].get("Min", 0)
        group = group | {"Scaling": scaling | {"Min": least}}
    return group | {"Count": running.count}


def _with_resources(group: Spec, held: Job) -> Spec:
    running, tasks = _named(held.stored, "TaskGroups", group), []
    for task in group.get("Tasks") or ():
        resources = _named(running, "Tasks", task).get("Resources")
        tasks.append(task | {"Resources": resources} if resources else task)
    return group | {"Tasks": tasks}


def _named(parent: Spec, children: str, like: Spec) -> Spec:
    """The group or task of that name, or an empty one."""
    return next((each for each in parent.get(children) or () if each["Name"] == like["Name"]), {})
