"""What the journal keeps of the preview that the operator confirmed."""

from msgspec import Struct

from embedded_agent.model import cpuset
from embedded_agent.model.plan import Action, ActionKind, Plan, Verdict

KEPT_STEPS = 2000


class Step(Struct, frozen=True, omit_defaults=True):
    kind: ActionKind
    wave: int
    name: str
    from_node: str = ""
    node: str = ""
    cores: str = ""
    certain: bool = False
    reason: str = ""

    @classmethod
    def of(cls, action: Action) -> "Step":
        return cls(
            action.kind,
            action.wave,
            action.allocation.name,
            from_node=action.from_node.name if action.from_node else "",
            node=action.node.name if action.node else "",
            cores=cpuset.show(action.cores),
            certain=action.certain,
            reason=action.reason,
        )


class KeptPreview(Struct, frozen=True):
    verdict: Verdict
    headline: str
    step_count: int
    steps: tuple[Step, ...]
    failures: tuple[str, ...]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, plan: Plan) -> "KeptPreview":
        return cls(
            plan.verdict,
            plan.headline,
            len(plan.actions),
            tuple(map(Step.of, plan.actions[:KEPT_STEPS])),
            tuple(f"{each.job.id}.{each.group}: {each.reason}" for each in plan.failures),
            plan.warnings,
        )
