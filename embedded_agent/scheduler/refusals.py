"""Why a cluster's servers would not register a job that is valid in itself.

Each rule is a function, and `_RULES` lists them. Where Nomad has words for a refusal, so do we.
"""

from collections.abc import Callable, Iterator

from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.job import Job, Spec
from embedded_agent.model.state import ClusterState

Reasons = Iterator[str]


def require_admissible(job: Job, state: ClusterState) -> None:
    for rule in _RULES:
        for reason in rule(job, state):
            raise NomadtuiError(reason)


def _region(job: Job, state: ClusterState) -> Reasons:
    """A job that names no region is given "global", which stands for the one that it is sent to."""
    admission, region = state.rules.admission, job.spec.get("Region") or "global"
    if not admission.region or region in ("global", admission.region) or _is_multiregion(job):
        return
    if region in admission.other_regions:
        yield (
            f'job "{job.id}" is for the region "{region}", and this preview is of'
            f' "{admission.region}"; pass --region {region}'
        )
    else:
        known = ", ".join(sorted((admission.region, *admission.other_regions)))
        yield f'job "{job.id}": No path to region "{region}"; the servers know {known}'


def _namespace(job: Job, state: ClusterState) -> Reasons:
    admission = state.rules.admission
    capabilities = admission.namespaces.get(job.namespace)
    if capabilities is None:
        if admission.sees_every_namespace:
            hint = near_miss(job.namespace, admission.namespaces)
            yield f'job "{job.id}" is in nonexistent namespace "{job.namespace}"{hint}'
        return
    barred = f'is not allowed in namespace "{job.namespace}"'
    for group in job.groups:
        for task in group.tasks:
            if not capabilities.drivers.allows(task.driver):
                yield f'job "{job.id}", task "{task.name}": the driver "{task.driver}" {barred}'
        for network in group.networks:
            if not capabilities.network_modes.allows(network.mode):
                mode = f'the network mode "{network.mode}"'
                yield f'job "{job.id}", group "{group.name}": {mode} {barred}'


def _node_pool(job: Job, state: ClusterState) -> Reasons:
    pools = state.rules.pools
    if pools and job.pool != "all" and job.pool not in pools:
        yield f'job "{job.id}": there is no node pool "{job.pool}"{near_miss(job.pool, pools)}'


def _limits(job: Job, state: ClusterState) -> Reasons:
    """Reading a job checks these too, but a script may have read it for some other cluster."""
    admission = state.rules.admission
    if not admission.region or not (limits := admission.limits):
        return
    if job.priority > limits.max_priority:
        yield f'job "{job.id}": job priority must be between [1, {limits.max_priority}]'
    total = sum(group.count for group in job.groups)
    if 0 < limits.max_count < total:
        yield f'job "{job.id}": its counts add up to more than job_max_count, {limits.max_count:,}'


def _vault(job: Job, state: ClusterState) -> Reasons:
    limits = state.rules.admission.limits
    if not limits:
        return
    for task in _stored_tasks(job):
        vault = task.get("Vault")
        if vault and (name := vault.get("Cluster") or "default") in limits.disabled_vaults:
            place = f'job "{job.id}", task "{task["Name"]}"'
            yield f'{place}: Vault "{name}" not enabled but used in the job'


def _change_of_kind(job: Job, state: ClusterState) -> Reasons:
    current = state.jobs.get(job.key)
    if current and _kind(current) != _kind(job):
        yield (
            f'job "{job.id}": Nomad cannot change a job\'s type, or whether it is periodic or'
            " parameterized; purge the job first"
        )


def _kind(job: Job) -> tuple[str, bool, bool]:
    return job.type, job.is_template, bool(job.stored.get("Periodic"))


def _enterprise_features(job: Job, state: ClusterState) -> Reasons:
    if state.rules.edition != "community":
        return
    rejected = "requires Nomad Enterprise, so this cluster would reject it"
    for group in job.groups:
        for task in group.tasks:
            if (affinity := task.resources.numa.affinity) != "none":
                cure = f"set {group.name}/{task.name}.numa=none"
                yield f'task "{task.name}": numa affinity "{affinity}" {rejected}; {cure}'
    for feature in _licensed_blocks(job):
        yield f'job "{job.id}": {feature} {rejected}'


def _licensed_blocks(job: Job) -> Iterator[str]:
    if _is_multiregion(job):
        yield "multiregion"
    for owner in (*(job.stored.get("TaskGroups") or ()), *_stored_tasks(job)):
        if owner.get("Schedule") is not None:
            yield "a task's schedule"
        vault = owner.get("Vault") or {}
        if vault.get("Namespace"):
            yield "a Vault namespace"
        if _names_a_cluster(vault):
            yield "a non-default Vault cluster"
        services = [each for each in owner.get("Services") or () if each.get("Provider") != "nomad"]
        if any(map(_names_a_cluster, (owner.get("Consul") or {}, *services))):
            yield "a non-default Consul cluster"


def _names_a_cluster(block: Spec) -> bool:
    return block.get("Cluster") not in (None, "", "default")


def _is_multiregion(job: Job) -> bool:
    return bool((job.stored.get("Multiregion") or {}).get("Regions"))


def _stored_tasks(job: Job) -> Iterator[Spec]:
    for group in job.stored.get("TaskGroups") or ():
        yield from group.get("Tasks") or ()


_RULES: tuple[Callable[[Job, ClusterState], Reasons], ...] = (
    _region,
    _namespace,
    _node_pool,
    _limits,
    _enterprise_features,
    _vault,
    _change_of_kind,
)
