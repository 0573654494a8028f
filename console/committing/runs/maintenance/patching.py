"""The work of a maintenance run: empty each batch of nodes, patch it, and bring it back."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from msgspec import field

from console.committing.runs import health
from console.committing.runs.attending import Mark
from console.committing.runs.health import DoesNotFit, Stop, Waiting
from console.committing.runs.journal import Tally
from console.committing.runs.maintenance import emptying
from console.committing.runs.maintenance.choosing import (
    Choice,
    Chooser,
    hindrance_on,
    without_evictions,
)
from console.committing.runs.maintenance.command import Command
from console.committing.runs.maintenance.visits import Stage, Visit, names_of
from console.committing.runs.maintenance.working import Workshop
from console.committing.runs.steps import Steps
from console.committing.runs.work import Work
from console.reports.document import capped
from embedded_agent.analysis.trials import GroupKey
from embedded_agent.model.node import Drain, Node
from embedded_agent.model.state import ClusterState
from embedded_agent.model.text import plural

# For each stage: its mark on the map, and about how much of a node's time has passed by then.
_STAGES: dict[Stage, tuple[Mark, float]] = {
    "to-do": ("to-do", 0),
    "moving": ("moving", 0),
    "drained": ("working", 0.4),
    "working": ("working", 0.4),
    "handed-over": ("working", 0.4),
    "failed": ("failed", 0.4),
    "returning": ("returning", 0.9),
    "done": ("done", 1),
    "skipped": ("failed", 1),
}


class Patching(Work):
    kind: ClassVar[str] = "maintenance"

    visits: list[Visit]
    command: str = ""  # with none, the run waits for the operator
    drain: Drain = field(default_factory=Drain)
    at_most: int = 0
    surge: bool = False
    outages: tuple[GroupKey, ...] = ()  # lone instances that cannot be surged
    steered: tuple[str, ...] = ()  # the nodes to keep this batch's work off

    def __repr__(self) -> str:
        return f"Patching({len(self.visits)} nodes)"  # the command may hold a secret

    def step(self, steps: Steps) -> bool:
        state = steps.state()
        for visit in self._at("to-do", "moving", "drained"):
            if visit.id not in state.nodes:
                self._skip(steps, visit, "it has left the cluster")
        if self._at("moving"):
            self._empty(steps, state)
        elif self._at("working") or (self._at("drained") and not self._at("failed")):
            self._work_on(steps)
        elif self._at("returning", "handed-over"):
            self._bring_back(steps, state)
        elif self._at("failed"):
            self._stop_for_failures(steps)
        elif self._at("to-do"):
            self._begin_batch(steps, state)
        else:
            return False
        return True

    def tally(self) -> Tally:
        share = sum(_STAGES[each.stage][1] for each in self.visits) / max(1, len(self.visits))
        return Tally(len(self._at("done")), len(self.visits), "node", share)

    def marks(self) -> Mapping[str, Mark]:
        marks = {each.id: _STAGES[each.stage][0] for each in self.visits}
        for each in self._at("drained"):
            if each.failure:
                marks[each.id] = "failed"
        return marks

    def still_to_do(self) -> Iterator[str]:
        if handed_over := self._at("handed-over"):
            yield f"Resuming says that you have finished with {names_of(handed_over)}."
        if again := [each for each in self._at("drained") if each.failure]:
            yield f"The command is run again for {names_of(again)}."
        if left := [each for each in self.visits if each.stage not in ("done", "skipped")]:
            yield f"Still to do: {names_of(left)}."
        if self.command:
            yield f"For each drained node it runs: {self.command}"

    def safe_after_all(self, run_id: str) -> Iterator[str]:
        for number, visit in enumerate(self.visits):
            command = Command(run_id, number)
            is_untouched = not (visit.failure or command.has_begun)
            if visit.stage == "working" and (is_untouched or command.exit_code == 0):
                yield visit.id

    def _at(self, *stages: Stage) -> list[Visit]:
        return [each for each in self.visits if each.stage in stages]

    def _chooser(self, steps: Steps, state: ClusterState) -> Chooser:
        return Chooser(state, self.drain, self.outages if self.surge else None, steps.should_stop)

    def _skip(self, steps: Steps, visit: Visit, why: str) -> None:
        visit.stage, visit.failure = "skipped", why
        steps.leave_as_is(f"{visit.name} was skipped: {why}")

    def _begin_batch(self, steps: Steps, state: ClusterState) -> None:
        nodes = [state.nodes[each.id] for each in self._at("to-do")]
        to_do = [node for node in nodes if node.status == "ready" and not node.drain]
        if not to_do:
            for visit, node in zip(self._at("to-do"), nodes, strict=True):
                why = "someone else is draining it" if node.drain else f"it is {node.status}"
                self._skip(steps, visit, why)
            return
        free = [node for node in to_do if not hindrance_on(state, node)]
        if not free:
            steps.wait(lambda now: hindrance_on(now, to_do[0]))
            return
        choice = self._choose(steps, state, free, to_do)
        chosen = {node.id for node in choice.nodes}
        for visit in self._at("to-do"):
            if visit.id in chosen:
                visit.begin(state)
        self.steered = tuple(node.id for node in choice.steered)
        steered = plural(len(self.steered), "node")
        how = f", with its work kept off {steered} still to do" if self.steered else ""
        steps.tell(f"next batch: {names_of(self._at('moving'))}{how}")

    def _choose(
        self, steps: Steps, state: ClusterState, free: list[Node], to_do: list[Node]
    ) -> Choice:
        """From the batch that was proposed next if it can. A node that has to evict goes alone."""
        batch_of = {each.id: each.batch for each in self.visits}
        first = min(batch_of[node.id] for node in free)
        proposed = [node for node in free if batch_of[node.id] == first]
        gentle = without_evictions(state)
        attempts = [(gentle, proposed, self.at_most)]
        if len(free) > len(proposed):
            attempts.append((gentle, free, self.at_most))
        if gentle is not state:
            attempts.append((state, free, 1))
        for supposed, among, at_most in attempts:
            if choice := self._chooser(steps, supposed).choose(among, to_do, at_most):
                return choice
        chooser = self._chooser(steps, state)
        reasons = [f"{node.name}: {chooser.why_stuck(node)}" for node in free[: health.NAMED]]
        raise Stop(f"{plural(len(free), 'node')} can no longer be drained. {'; '.join(reasons)}")

    def _empty(self, steps: Steps, state: ClusterState) -> None:
        batch = [each.id for each in self._at("moving")]
        undrained = [each for each in batch if not state.nodes[each].drain]
        if any(state.nodes[each].eligible for each in batch):
            steps.close(batch)
        elif health.services_on(state, undrained):
            self._move(steps, undrained)
        else:
            self.steered = ()
            steps.steer(())
            steps.restore_counts()
            emptying.finish_drains(steps, batch, self.drain)
            for visit in self._at("moving"):
                visit.stage = "drained"

    def _move(self, steps: Steps, node_ids: list[str]) -> None:
        steps.steer(self.steered)
        state = steps.state()
        try:
            if lone := self._chooser(steps, state).surged(node_ids):
                emptying.scale_up(steps, lone)
            else:
                emptying.move_a_wave(steps, state, node_ids, self.drain)
        except DoesNotFit:
            if not self.steered:
                raise
            self.steered = ()  # moving twice is better than stopping

    def _work_on(self, steps: Steps) -> None:
        if self.command:
            Workshop(steps, self.visits, self.command, self.drain).run()
            return
        drained, state = self._at("drained"), steps.cluster.state
        if in_use := [v for v in drained if not emptying.is_drained(state, v.id, self.drain)]:
            for visit in in_use:
                visit.stage = "moving"
            return
        are = f"{names_of(drained)} {'is' if len(drained) == 1 else 'are'} drained"
        steps.show(f"waiting for you: {are}")
        is_done = steps.operator.confirm(are)
        steps.show("")  # it may be the operator's wish that ended the question
        for visit in drained:
            visit.stage = "returning" if is_done else "handed-over"
        if not is_done:
            raise Stop(f"{are}, and nobody said when the work was done. Resume once it is")

    def _bring_back(self, steps: Steps, state: ClusterState) -> None:
        away = self._at("returning", "handed-over")
        back = [each for each in away if not each.absence(state)]
        if not back:
            steps.wait(lambda now: _until_one_is_back(now, away))
            return
        steps.reopen(each.id for each in back)
        for visit in back:
            steps.wait(visit.missing_system_jobs)
            visit.stage = "done"
        steps.tell(f"done: {names_of(back)}")

    def _stop_for_failures(self, steps: Steps) -> None:
        """The batch's untouched nodes go back to work, as the run may stand still for long."""
        untouched = [each for each in self._at("drained") if not each.failure]
        for visit in untouched:
            visit.stage = "to-do"
        steps.reopen(each.id for each in self._at("to-do"))
        failed = self._at("failed")
        for visit in failed:
            visit.stage = "drained"
        reasons = [f"the command for {each.name} {each.failure}" for each in failed]
        outcome = "it stays" if len(failed) == 1 else "they stay"
        raise Stop(f"{'; '.join(capped(reasons, health.NAMED, str))}, so {outcome} out of service")


def _until_one_is_back(state: ClusterState, away: list[Visit]) -> Waiting | None:
    found = [each.absence(state) for each in away]
    return found[0] if all(found) else None
