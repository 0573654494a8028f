"""The claims on volumes once a run has ended, so that a later preview on its state heeds them."""

from msgspec import structs

from embedded_agent.model.volumes import SINGLE_WRITER_MODES, CsiVolume, StickyClaim, Volumes
from embedded_agent.scheduler.placement.volumes.mounts import sticky_claims, written_csi_volumes
from embedded_agent.scheduler.world import World


def volumes_after(world: World) -> Volumes:
    known = world.state.volumes
    if known.dynamic:
        known = structs.replace(known, claims=_sticky_claims(world))
    if known.csi:
        known = structs.replace(known, csi=_with_write_claims(known.csi, world))
    return known


def _sticky_claims(world: World) -> tuple[StickyClaim, ...]:
    """The state after a run drops what has stopped. Nomad keeps it, and its claim, for a while."""
    claims = [
        structs.replace(each, alloc_id="") if each.alloc_id in world.removed else each
        for each in world.state.volumes.claims
        if each.job not in world.stage.purged
    ]
    for each in world.added.values():
        if each.id not in world.removed:
            claims += sticky_claims(each, world.job_of(each), world.node(each.node_id))
    return tuple(dict.fromkeys(claims))


def _with_write_claims(
    before: dict[str, dict[str, CsiVolume]], world: World
) -> dict[str, dict[str, CsiVolume]]:
    after = {namespace: dict(own) for namespace, own in before.items()}
    for each in (*world.removed.values(), *world.stage.stopping, *world.added.values()):
        own = after.get(each.job.namespace)
        if not own:
            continue
        for source, request in written_csi_volumes(each, world.job_of(each)).items():
            if source in own and request.access_mode in SINGLE_WRITER_MODES:
                own[source] = structs.replace(own[source], write_claimed=each.id in world.added)
    return after
