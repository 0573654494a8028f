"""The one way to a changed cluster: prepare, journal, send, verify, follow."""

import logging
import math
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from msgspec import structs

from console.clusters.protocol import (
    INTERRUPTED,
    Cluster,
    Conflict,
    Receipt,
    RolloutStatus,
    Unsupported,
)
from console.clusters.specs import preview_on
from console.clusters.writes import FateUnknown, Write
from console.committing import history
from console.committing.expectation import require_same_plan
from console.committing.recorder import Recorder
from console.committing.review import Reviewed
from embedded_agent.jobspec.concealing import without_secrets
from embedded_agent.model.errors import NomadtuiError

ATTEMPTS = 20
NOTHING_TO_DO = "nothing to do"

log = logging.getLogger(__name__)


class Risky(NomadtuiError):
    """Nothing was written, since the plan has a risk that nobody has accepted."""


class Commit:
    """One confirmed plan, on its way to a cluster that others may be changing too."""

    def __init__(
        self,
        cluster: Cluster,
        confirmed: Reviewed,
        *,
        force: bool = False,
        warn: Callable[[str], object] = log.warning,
        progress: Callable[[str], object] = log.debug,
        run: str = "",
    ) -> None:
        """`force` accepts the plan's risk. `run` is the ID of the run whose step this is.

        `warn` hears of trouble with the journal, and `progress` of the waits between restarts.
        """
        if confirmed.refusal:
            raise Unsupported(f"nothing was committed: {confirmed.refusal}")
        if confirmed.risk and not force:
            raise Risky(f"nothing was committed, since {confirmed.risk}")
        self._cluster, self._confirmed, self._progress = cluster, confirmed, progress
        self.plan = confirmed.plan  # made again, to the same effect, if the cluster has moved
        self._recorder = Recorder(cluster.identity, confirmed.draft, warn, run)
        self._deadline = math.inf  # for the waits between restarts

    @property
    def receipt(self) -> Receipt:
        return self._recorder.receipt

    def run(self, timeout_s: float = 0) -> Receipt:
        """Make the writes in order, up to the first that fails. This blocks.

        `timeout_s` limits the waits between restarts that go in turn; 0 is no limit.
        Raises `PlanChanged`, with nothing written, if the plan is no longer the confirmed one.
        """
        self._deadline = time.monotonic() + (timeout_s or math.inf)
        try:
            history.settle(self._cluster, self._confirmed.draft)
            if self._confirmed.draft.changes:
                self._write_unless_changed()
        except BaseException:
            self.interrupt()
            raise
        return self.receipt

    def interrupt(self) -> Receipt:
        """From any thread. No further write is sent, and the one under way stays unknown."""
        self._recorder.close("interrupted", INTERRUPTED)
        return self.receipt

    def follow(self, timeout_s: float = 0) -> Iterator[RolloutStatus]:
        """The last report is still `running` if time ran out. 0 is no limit."""
        if not self._confirmed.draft.changes:
            yield RolloutStatus("successful", NOTHING_TO_DO)
            return
        for rollout in until(timeout_s, self._cluster.follow(self.receipt, self.plan)):
            self._recorder.followed(rollout)
            yield rollout

    def _write_unless_changed(self) -> None:
        draft = self._confirmed.draft
        for attempt in range(ATTEMPTS):
            if self._cluster.state is not self.plan.state:
                self.plan = preview_on(self._cluster, draft)
                require_same_plan(draft, self._confirmed.plan, self.plan)
            try:
                self._write_all(self._cluster.prepare(draft, self.plan))
                return
            except Conflict:
                log.debug("someone else wrote first; planning again")
                self._recorder.withdraw()
                time.sleep(random.uniform(0, 0.01 * attempt))  # so that rivals fall out of step
        raise NomadtuiError(
            f"others changed the cluster first, {ATTEMPTS} times over; nothing was committed"
        )

    def _write_all(self, writes: list[Write]) -> None:
        recorder = self._recorder
        recorder.open(writes, self.plan)
        try:
            for number, write in enumerate(writes):
                if not recorder.about_to_send(number):
                    return
                self._send(number, write)
                self._cluster.verify(write)
                if write.restart_in_turn and write is not writes[-1]:
                    self._wait_for_restart(write)
        except NomadtuiError as error:
            if isinstance(error, Conflict) and not self.receipt.done:
                raise
            log.debug("stopped by %s", type(error).__name__)  # its text may quote a job
            recorder.close("failed", without_secrets(str(error), self._confirmed.draft))
        else:
            recorder.close("detached")

    def _send(self, number: int, write: Write) -> None:
        try:
            sent = self._cluster.send(write, self.plan)
        except FateUnknown:
            raise
        except NomadtuiError:
            self._recorder.refused(number)
            raise
        self._recorder.made(number, sent)

    def _wait_for_restart(self, write: Write) -> None:
        receipt = Receipt(write.changes, last_restart=write.restart_in_turn)
        # With no outcome, as the rest of the plan is not waited for.
        for rollout in self._cluster.follow(receipt, replace(self.plan, outcome=())):
            self._progress(rollout.summary)
            if rollout.status == "successful" or self._recorder.is_closed:
                return
            if rollout.status != "running":
                raise NomadtuiError(f"{rollout.summary}, so the rest was not restarted")
            if time.monotonic() >= self._deadline:
                raise NomadtuiError(f"the timeout has passed, and {rollout.summary}")
        self.interrupt()  # the cluster has been closed


def until(timeout_s: float, reports: Iterator[RolloutStatus]) -> Iterator[RolloutStatus]:
    """The reports that come in time, and at least one. 0 is no limit."""
    deadline = time.monotonic() + (timeout_s or math.inf)
    for rollout in reports:
        yield rollout
        if time.monotonic() >= deadline:
            return


def with_note(rollout: RolloutStatus, why: str) -> RolloutStatus:
    """For a rollout that was not followed to its end."""
    return structs.replace(rollout, summary=f"{rollout.summary} ({why})".lstrip())
