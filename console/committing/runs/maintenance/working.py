"""Running the operator's command on a batch's drained nodes."""

import time
from collections.abc import Sequence

from console.committing.runs.maintenance.command import Command
from console.committing.runs.maintenance.emptying import is_drained
from console.committing.runs.maintenance.visits import Visit, names_of
from console.committing.runs.steps import LOOK_S, Steps
from embedded_agent.model.node import Drain

AT_ONCE = 32


class Workshop:
    """A run's first command goes alone, so that a mistake in it costs one node."""

    def __init__(self, steps: Steps, visits: Sequence[Visit], text: str, drain: Drain) -> None:
        """`visits` are all of the run's."""
        self._steps, self._visits, self._text, self._drain = steps, visits, text, drain
        self._running: dict[int, Command] = {}

    def run(self) -> None:
        """Until each drained node has had its turn. After a failure, no other command begins."""
        self._adopt()
        while True:
            self._start_some()
            if not self._running:
                return
            busy = [self._visits[number] for number in self._running]
            self._steps.show(f"running the command for {names_of(busy)}")
            time.sleep(LOOK_S)
            for number in list(self._running):
                self._look_at(number)

    def _adopt(self) -> None:
        """The commands of a run that was killed. One that died with it is run again."""
        for number, visit in enumerate(self._visits):
            if visit.stage == "working":
                command = Command(self._steps.record.id, number)
                if command.is_running or command.exit_code is not None:
                    self._running[number] = command
                elif command.has_begun:
                    visit.stage, visit.failure = "drained", "was cut short"
                else:
                    visit.stage = "drained"
                    self._steps.set_unsafe(visit.id, bool(visit.failure))

    def _start_some(self) -> None:
        stages = {each.stage for each in self._visits}
        if "failed" in stages or self._steps.operator.wish != "run":
            return
        most = AT_ONCE if stages & {"returning", "done"} else 1
        due = [number for number, each in enumerate(self._visits) if each.stage == "drained"]
        for number in due[: max(0, most - len(self._running))]:
            self._start(number)

    def _start(self, number: int) -> None:
        steps, visit, state = self._steps, self._visits[number], self._steps.cluster.state
        if visit.id not in state.nodes or not is_drained(state, visit.id, self._drain):
            visit.stage = "moving"  # someone has put it back in service
            return
        command = Command(steps.record.id, number)
        command.forget()
        visit.stage = "working"
        steps.set_unsafe(visit.id, True)
        steps.tell(f"run the command for {visit.name}")
        command.start(self._text, state.nodes[visit.id])
        self._running[number] = command

    def _look_at(self, number: int) -> None:
        steps, visit, command = self._steps, self._visits[number], self._running[number]
        timeout_s, has_ended = steps.record.timeout_s, not command.is_running
        is_overdue = not has_ended and 0 < timeout_s < time.monotonic() - command.watched_since
        if is_overdue:
            command.end()
        for line in command.new_lines(to_the_end=has_ended or is_overdue):
            steps.tell(f"{visit.name}| {line}")
        if not (has_ended or is_overdue):
            return
        del self._running[number]
        if has_ended and command.exit_code == 0:
            visit.stage, visit.failure = "returning", ""
            steps.set_unsafe(visit.id, False)
            return
        visit.stage, visit.failure = "failed", f"exited with {command.exit_code}"
        if is_overdue:
            visit.failure = f"was ended after {timeout_s:g} s"
        elif command.exit_code is None:
            visit.failure = "was killed"
        steps.save()
