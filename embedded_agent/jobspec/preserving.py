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
        of_pack = {
            k: v for k, v in (held.stored.get("Meta") or {}).items() if k.startswith(PACK_META)
        }
        if of_pack:
            spec = spec | {"Meta": of_pack | (spec.get("Meta") or {})}
    if "counts" in parts or "resources" in parts:
        groups = _by_name(held.stored, "TaskGroups")
        kept = [_group(each, groups.get(each["Name"]), parts) for each in spec["TaskGroups"]]
        spec = spec | {"TaskGroups": kept}
    if spec is job.spec:
        return job
    try:
        return admit(spec, namespace=job.namespace, rules=rules)
    except InvalidJob as invalid:
        raise NomadtuiError(f"with what is preserved of the running job, {invalid}") from None


def _by_name(block: Spec, key: str) -> dict[str, Spec]:
    return {each["Name"]: each for each in block.get(key) or ()}


def _group(group: Spec, held: Spec | None, parts: Collection[Preserved]) -> Spec:
    if held is None:
        return group
    if "counts" in parts:
        group = group | {"Count": held.get("Count", 0)}
    if "resources" in parts:
        tasks = _by_name(held, "Tasks")
        kept = [_task(each, tasks.get(each["Name"])) for each in group.get("Tasks") or ()]
        group = group | {"Tasks": kept}
    return group


def _task(task: Spec, held: Spec | None) -> Spec:
    return task | {"Resources": held.get("Resources")} if held else task
