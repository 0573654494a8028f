"""Keeps a run's record the same in memory, in the journal and in the cluster's lock."""

import time
from collections.abc import Callable
from typing import Any

from msgspec import structs

from console.clusters.protocol import Unsupported
from console.committing.runs import journal
from console.committing.runs.journal import RunRecord
from console.committing.runs.locks import Locked, RunLock
from embedded_agent.model.errors import NomadtuiError

# A run lasts hours, and must outlive an election or the restart of a proxy.
OUT_OF_TOUCH_S, RETRY_S = 60, 1


def patiently(ask: Callable[[], object], rest: Callable[[str], object]) -> None:
    """Asks a cluster that does not answer again. `rest` is told why, between the attempts."""
    give_up = time.monotonic() + OUT_OF_TOUCH_S
    while True:
        try:
            ask()
            return
        except (Unsupported, Locked):
            raise
        except NomadtuiError as error:
            if time.monotonic() > give_up:
                raise
            rest(f"out of touch with the cluster: {error}")
            time.sleep(RETRY_S)


class Keeper:
    def __init__(
        self, record: RunRecord, lock: RunLock, progress: Callable[[], dict[str, Any]]
    ) -> None:
        """`progress` gives the record's fields that its work decides."""
        self.record, self._lock, self._progress = record, lock, progress
        self._counted_at = time.monotonic()

    @property
    def worked_s(self) -> float:
        return self.record.worked_s + time.monotonic() - self._counted_at

    def skip_time(self) -> None:
        """Leave the time since the last save out of the estimate."""
        self._counted_at = time.monotonic()

    def save(self, record: RunRecord | None = None, **fields: Any) -> None:
        """To the journal alone. If that fails, the run must not take its next step."""
        worked_s, self._counted_at = self.worked_s, time.monotonic()
        fields |= self._progress()
        self.record = structs.replace(record or self.record, worked_s=worked_s, **fields)
        journal.save(self.record)

    def share(self) -> None:
        """Raises `Locked` if the run is no longer ours."""
        self._lock.renew(self.record)
