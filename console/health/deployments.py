"""How far a deployment has come."""

from msgspec import structs

from embedded_agent.model.allocation import Allocation, Deployment, GroupProgress
from embedded_agent.model.state import ClusterState


def recounted(deployment: Deployment, state: ClusterState) -> Deployment:
    """The deployment with counts of what there is now.

    Nomad's own counts only ever grow, so a healthy allocation that was replaced counts twice.
    """
    own = [
        each
        for each in state.allocations_of(deployment.job)
        if each.job_version == deployment.job_version and each.desired == "run"
    ]
    groups = {}
    for name, group in deployment.groups.items():
        healthy, unhealthy, placed = group.healthy, group.unhealthy, group.placed
        if not deployment.has_ended:
            present = [each for each in own if each.group == name and not each.replaced]
            healthy = min(healthy, sum(each.live and each.healthy is True for each in present))
            unhealthy = sum(each.healthy is False for each in present)
            placed = len(present)
        most = max(group.wanted, group.canaries)
        healthy = min(healthy, most)
        unhealthy = min(unhealthy, most - healthy)
        groups[name] = structs.replace(
            group, healthy=healthy, unhealthy=unhealthy, placed=min(placed, most)
        )
    return structs.replace(deployment, groups=groups)


def unhealthy_of(state: ClusterState, deployment: Deployment | None) -> list[Allocation]:
    """The deployment's allocations that run, and have failed to become healthy."""
    if deployment is None:
        return []
    own = (
        a for a in state.allocations_of(deployment.job) if a.job_version == deployment.job_version
    )
    return [each for each in own if each.live and each.healthy is False]


def unpromoted(deployment: Deployment) -> list[GroupProgress]:
    return [group for group in deployment.groups.values() if group.canaries and not group.promoted]


def total(deployment: Deployment) -> GroupProgress:
    groups = deployment.groups.values()
    return GroupProgress(
        wanted=sum(max(group.wanted, group.canaries) for group in groups),
        placed=sum(group.placed for group in groups),
        healthy=sum(group.healthy for group in groups),
        unhealthy=sum(group.unhealthy for group in groups),
    )


def rollout_status(deployment: Deployment) -> str:
    """Nomad's word for a `recounted` deployment, or a closer one where Nomad says `running`."""
    if deployment.status != "running":
        return deployment.status
    if total(deployment).unhealthy:
        return "stalled"
    waiting = unpromoted(deployment)
    are_ready = all(group.healthy >= group.canaries for group in waiting)
    is_manual = not all(group.auto_promote for group in waiting)
    return "awaiting promotion" if are_ready and is_manual else "deploying"
