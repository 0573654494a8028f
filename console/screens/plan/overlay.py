"""What a plan, or one wave of it, does to one node."""

from dataclasses import replace
from typing import NamedTuple

from embedded_agent.model.allocation import Allocation
from embedded_agent.model.plan import Plan
from widgets.core_map.occupancy import changes_on


class Overlay(NamedTuple):
    held: list[Allocation]  # before the plan, or before the wave
    gained: list[Allocation]
    lost: list[Allocation]


def overlay(plan: Plan, node_id: str, wave: int = 0) -> Overlay:
    held = list(plan.state.allocations_on(node_id))
    if wave:
        earlier = replace(plan, actions=tuple(a for a in plan.actions if a.wave < wave))
        plan = replace(plan, actions=tuple(a for a in plan.actions if a.wave == wave))
        came, went = changes_on(earlier, node_id)
        gone = {each.id for each in went}
        held = [*(each for each in held if each.id not in gone), *came]
    return Overlay(held, *changes_on(plan, node_id))
