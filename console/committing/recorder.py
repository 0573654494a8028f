"""Keeps one commit's receipt and its entry in the journal in step with its writes."""

import logging
import threading
import time
from collections.abc import Callable

from msgspec import structs

from console.clusters.protocol import Identity, Receipt, RolloutStatus
from console.clusters.writes import Sent, TaskEvent, Write
from console.committing import journal
from console.committing.journal import Entry, Fate, Status, WriteRecord
from console.committing.kept_preview import KeptPreview
from console.reports.changes import describe
from console.variable_values import concealed
from embedded_agent.model.draft import Change, Draft
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Plan

log = logging.getLogger(__name__)


class Recorder:
    """The commit's own thread reports its writes here. Any other thread may `close` it."""

    def __init__(
        self, cluster: Identity, draft: Draft, warn: Callable[[str], object], run: str = ""
    ) -> None:
        self._cluster, self._draft, self._warn, self._run = cluster, draft, warn, run
        self._lock = threading.RLock()
        self._writes: list[Write] = []
        self._sent: list[Sent] = []
        self._entry: Entry | None = None
        self._closed = self._has_warned = False
        self._error = ""

    @property
    def receipt(self) -> Receipt:
        with self._lock:
            if not self._entry:
                return Receipt((), self._draft.changes, self._error)
            return Receipt(
                self._changes("done"),
                self._changes("not_done"),
                self._error,
                unknown=self._changes("unknown"),
                first_index=min((each.index for each in self._sent), default=0),
                launched=tuple(each.launched for each in self._sent if each.launched),
                last_restart=self._last_restart(),
            )

    @property
    def is_closed(self) -> bool:
        return self._closed

    def open(self, writes: list[Write], plan: Plan) -> None:
        """Nothing is saved until the first write is about to be sent."""
        words = (tuple(describe(each, plan.state) for each in write.changes) for write in writes)
        records = tuple(WriteRecord(each, "not_done") for each in words)
        with self._lock:
            if not self._closed:
                self._writes = writes
                self._entry = journal.new_entry(
                    self._cluster, records, concealed(KeptPreview.of(plan)), self._run
                )

    def about_to_send(self, number: int) -> bool:
        """Journal the write as unknown. False if the commit was closed, and it must not be sent."""
        with self._lock:
            if not self._closed:
                self._set_fate(number, "unknown")
            return not self._closed

    def made(self, number: int, sent: Sent) -> None:
        with self._lock:
            self._sent.append(sent)
            self._set_fate(number, "done")

    def refused(self, number: int) -> None:
        with self._lock:
            self._set_fate(number, "not_done")

    def withdraw(self) -> None:
        """Nothing was written, and the commit will begin again."""
        with self._lock:
            if self._entry:
                journal.remove(self._entry.id)
            self._entry = None

    def close(self, status: Status, error: str = "") -> None:
        """Only the first call counts."""
        with self._lock:
            if not self._closed:
                self._save(status=status, summary=concealed(error))
                self._closed, self._error = True, error
                journal.prune()

    def followed(self, rollout: RolloutStatus) -> None:
        with self._lock:
            entry = self._entry
            if entry and not self._error and entry.status != rollout.status:
                self._save(status=rollout.status, summary=concealed(rollout.summary))

    def _last_restart(self) -> TaskEvent | None:
        made = reversed(self._writes[: len(self._sent)])
        return next(filter(None, (write.restart_in_turn for write in made)), None)

    def _changes(self, fate: Fate) -> tuple[Change, ...]:
        assert self._entry
        pairs = zip(self._writes, self._entry.writes, strict=True)
        return tuple(c for write, record in pairs if record.fate == fate for c in write.changes)

    def _set_fate(self, number: int, fate: Fate) -> None:
        assert self._entry
        records = list(self._entry.writes)
        evidence = self._writes[number].evidence if fate == "unknown" else None
        sent_at = records[number].sent_at or time.time()
        records[number] = WriteRecord(records[number].changes, fate, sent_at, evidence)
        log.debug("%s: %s", "; ".join(records[number].changes), fate)
        self._save(writes=tuple(records))

    def _save(self, **fields: object) -> None:
        """A full disk must not keep an operator from mending a cluster, so it only warns."""
        if not self._entry:
            return
        self._entry = structs.replace(self._entry, **fields)
        try:
            journal.save(self._entry)
        except NomadtuiError as error:
            journal.remove(self._entry.id)  # what was saved before would call this write not done
            if not self._has_warned:
                self._has_warned = True
                self._warn(f"this commit is not in the history: {error}")
