"""A run from its start to its end: locking, the loop of steps, stopping and aborting."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import msgspec
from msgspec import structs

from console.clusters.protocol import Cluster, Unsupported
from console.committing.journal import operator as who
from console.committing.runs import journal, undoing, unfinished
from console.committing.runs.attending import PAUSED, Abort, Leave, Operator
from console.committing.runs.health import Stop
from console.committing.runs.journal import RunRecord, Status
from console.committing.runs.keeper import Keeper, patiently
from console.committing.runs.kinds import work_of
from console.committing.runs.locks import Locked, RunLock
from console.committing.runs.steps import LOOK_S, Overtaken, Steps
from console.committing.runs.work import Work
from console.processes import Process
from embedded_agent.model.draft import Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.outline import SpecsNeeded
from embedded_agent.scheduler.planner import Stopped

DEFAULT_TIMEOUT_S = 3600.0
ATTEMPTS = 8  # at a step that others keep overtaking


class Run:
    """It holds the cluster's locks. Call `proceed` or `abort` once; both block.

    They return the record, whose status is `successful`, `aborted`, `stopped` (for want of room or
    health) or `interrupted` (by the operator or an error). The last two can be resumed.
    """

    def __init__(
        self, cluster: Cluster, record: RunRecord, work: Work | None, lock: RunLock
    ) -> None:
        self._cluster, self._work, self._lock = cluster, work, lock
        self._keeper = Keeper(record, lock, self._progress)

    @classmethod
    def start(
        cls,
        cluster: Cluster,
        work: Work,
        *,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        local_lock: bool = False,
    ) -> "Run":
        """Of work that has been confirmed. Raises if it cannot be journaled or locked."""
        record = RunRecord(
            id=journal.new_id(),
            kind=work.kind,
            time=time.time(),
            by=who(),
            cluster=cluster.identity,
            timeout_s=timeout_s,
            local_lock=local_lock,
        )
        _require_writable(cluster)
        if work.tally().done:
            raise NomadtuiError("this proposal has been run already; make a new one")
        run = cls(cluster, record, work, RunLock(cluster))
        try:
            unfinished.require_none(cluster)
            run._begin()
        except NomadtuiError:
            journal.remove(record.id)
            run._lock.close()
            raise
        return run

    @classmethod
    def resume(
        cls,
        cluster: Cluster,
        record: RunRecord,
        *,
        timeout_s: float | None = None,
        local_lock: bool = False,
    ) -> "Run":
        """Of a record from `unfinished.find`."""
        _require_writable(cluster)
        lock = RunLock(cluster)
        try:
            record = unfinished.find(cluster, record.id)  # it may have moved on before the lock
            record = structs.replace(
                record,
                timeout_s=record.timeout_s if timeout_s is None else timeout_s,
                local_lock=record.local_lock or local_lock,
            )
            work = None if record.is_from_elsewhere else work_of(record)
            run = cls(cluster, record, work, lock)
            lock.acquire(record)
            run._keeper.save(status="running", summary="", process=Process.this_one())
        except NomadtuiError:
            lock.close()
            raise
        return run

    @property
    def record(self) -> RunRecord:
        return self._keeper.record

    def proceed(self, operator: Operator | None = None) -> RunRecord:
        return self._attend(operator or Operator(), self._proceed)

    def abort(self, operator: Operator | None = None) -> RunRecord:
        """Put back every count, and every node that is safe to use."""
        return self._attend(operator or Operator(), self._abort)

    def _begin(self) -> None:
        """The journal comes first, so that no lock is ever left without a run to resume."""
        self._keeper.save(process=Process.this_one())
        self._lock.acquire(self.record)

    def _progress(self) -> dict[str, Any]:
        if self._work is None:
            return {}
        return {"work": msgspec.to_builtins(self._work), "tally": self._work.tally()}

    def _attend(self, operator: Operator, course: Callable[[Steps], Status]) -> RunRecord:
        marks = self._work.marks if self._work else dict
        steps = Steps(self._cluster, self._keeper, operator, marks)
        with closing(self._lock):
            try:
                status = self._unless_aborted(course, steps)
                steps.save()  # or a run that has been taken over could pass for finished
                patiently(self._lock.release, steps.show)
                self._keeper.save(status=status)
            except Stop as stop:
                self._leave(steps, "stopped", str(stop))
            except (KeyboardInterrupt, Leave, Abort, Stopped):
                self._leave(steps, "interrupted", "")
            except NomadtuiError as error:
                self._leave(steps, "interrupted", str(error), is_ours=not isinstance(error, Locked))
            except Exception:
                self._leave(steps, "interrupted", "nomadtui crashed")
                raise
        operator.show(steps.standing())
        return self.record

    def _unless_aborted(self, course: Callable[[Steps], Status], steps: Steps) -> Status:
        try:
            return course(steps)
        except (Abort, Stopped):
            if steps.operator.wish != "abort":
                raise
        steps.operator.wish = "run"
        return self._abort(steps)

    def _proceed(self, steps: Steps) -> Status:
        work = self._work
        if work is None:
            raise NomadtuiError(unfinished.only_there(self.record))

        def one_step() -> bool:
            steps.finish_last_step()
            if steps.operator.wish == "pause":
                self._pause(steps)
            steps.show("choosing the next step")
            try:
                return work.step(steps)
            except SpecsNeeded as needed:  # of a job that appeared while the others were read
                self._cluster.read_specs(needed.keys)
                raise Overtaken(str(needed)) from None

        _insist(lambda: steps.steer(()))  # a killed run may have left some closed
        while _insist(one_step):
            steps.save()
        self._put_all_back(steps)
        return "successful"

    def _pause(self, steps: Steps) -> None:
        steps.steer(())
        self._keeper.save()
        while steps.operator.wish == "pause":
            self._keeper.skip_time()
            steps.show(PAUSED)
            time.sleep(LOOK_S)

    def _abort(self, steps: Steps) -> Status:
        for node_id in _safe_after_all(self.record):
            steps.set_unsafe(node_id, False)
        self._put_all_back(steps)
        return "aborted"

    def _put_all_back(self, steps: Steps) -> None:
        _insist(lambda: steps.reopen(self.record.nodes))
        _insist(steps.restore_counts)
        self._keeper.save(awaited=())

    def _leave(self, steps: Steps, status: Status, why: str, is_ours: bool = True) -> None:
        """The journal is true already, so nothing here has to succeed."""
        steps.operator.wish = "run"
        self._keeper.record = structs.replace(self.record, status=status, summary=why)
        with suppress(NomadtuiError, KeyboardInterrupt, Abort, Leave, Stopped):
            with suppress(NomadtuiError):  # a full disk must not keep the steered nodes closed
                self._keeper.save()
            if is_ours:
                self._keeper.share()  # it fails at once if the cluster is out of reach
                _insist(lambda: steps.steer(()))
                self._keeper.share()


def _insist(step: Callable[[], bool | None]) -> bool:
    for _ in range(ATTEMPTS - 1):
        with suppress(Overtaken):
            return bool(step())
    return bool(step())


def require_startable(cluster: Cluster) -> None:
    """Before the work of a proposal. `Run.start` has the last word."""
    _require_writable(cluster)
    unfinished.require_none(cluster)


def require_resumable(cluster: Cluster, record: RunRecord, *, abort: bool) -> None:
    """Before the operator is asked. `Run.resume` has the last word."""
    _require_writable(cluster)
    if record.is_from_elsewhere and not abort:
        raise NomadtuiError(unfinished.only_there(record))
    RunLock(cluster).close()


def _require_writable(cluster: Cluster) -> None:
    if refusal := cluster.refusal(Draft()):
        raise Unsupported(f"no run can be made: {refusal}")


def _safe_after_all(record: RunRecord) -> list[str]:
    if record.is_from_elsewhere:
        return []
    return [each for each in work_of(record).safe_after_all(record.id) if each in record.nodes]


def abort_preview(cluster: Cluster, record: RunRecord) -> undoing.Undoing:
    """What aborting a run would change, and what it would leave. This blocks."""
    nodes = dict(record.nodes)
    for node_id in _safe_after_all(record):
        nodes[node_id] = structs.replace(nodes[node_id], unsafe=False)
    of_nodes = undoing.of_nodes(cluster, structs.replace(record, nodes=nodes), nodes)
    state = cluster.read_specs(each.job for each in record.counts)
    of_counts = undoing.of_counts(state, record.counts)
    changes, left = of_nodes.changes + of_counts.changes, of_nodes.left + of_counts.left
    return undoing.Undoing(changes, left, tuple(undoing.outages(state, changes)))
