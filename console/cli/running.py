"""The course of a command that makes a run: show, ask, follow, report."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from msgspec import Struct
from rich.cells import set_cell_size

from console.cli import output
from console.cli.applying import confirm
from console.cli.commands.plan import DOES_NOT_FIT
from console.cli.main import ERROR
from console.clusters.protocol import Cluster
from console.committing.runs.attending import Operator, Standing
from console.committing.runs.journal import RunRecord
from console.committing.runs.report import progress_words, run_blocks, run_fields
from console.committing.runs.run import DEFAULT_TIMEOUT_S, Run
from console.committing.runs.unfinished import WAYS_ON
from console.committing.runs.work import Work
from console.reports.cluster import Json, cluster_line
from console.reports.document import Block
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean

QUIET_S = 15  # in a log, between two lines about one wait


class RunTerms(Struct, frozen=True):
    yes: bool = False
    timeout_s: float | None = None  # of each wait; 0 is none
    local_lock: bool = False
    output_format: str = "text"


class Terminal(Operator):
    """Events as lines of standard error. On a terminal, a last line shows the progress."""

    def __init__(self) -> None:
        self._standing: Standing | None = None
        self._said_at = time.monotonic()

    def tell(self, text: str) -> None:
        self.wipe()
        output.remark(f"{time.strftime('%H:%M:%S')}  {clean(text.expandtabs())}")
        self._said_at = time.monotonic()

    def show(self, standing: Standing) -> None:
        before, self._standing = self._standing, standing
        line = ": ".join(filter(None, (progress_words(standing), standing.activity)))
        if width := output.columns(sys.stderr):
            with suppress(OSError):
                output.progress(set_cell_size(clean(line), width - 1).rstrip(), 0, 0)
        elif before and before.record.tally.done != standing.record.tally.done:
            self.tell(progress_words(standing))
        elif time.monotonic() > self._said_at + QUIET_S:
            self.tell(line)

    def wipe(self) -> None:
        with suppress(OSError):  # a terminal that has gone must not keep a run from ending well
            output.progress("", 0, 0)

    def confirm(self, question: str) -> bool:
        self.wipe()
        _forget_typeahead()
        while True:
            output.remark(f"{clean(question)}. Press Enter once the work there is done.")
            answer = sys.stdin.readline()
            if answer.strip().lower() in ("", "y", "yes", "done"):  # "stop" or "wait" is no yes
                return bool(answer)


def _forget_typeahead() -> None:
    """An Enter that was pressed during the drain must not stand for a patch."""
    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def start_run(
    cluster: Cluster,
    work: Work,
    terms: RunTerms,
    blocks: Callable[[], Iterable[Block]],
    fields: Callable[[], Json],
) -> int:
    """`blocks` and `fields` give the proposal. Call `run.require_startable` before making that."""
    ask(cluster, terms, blocks(), f"Start this run on {cluster.identity.name}?")
    timeout_s = DEFAULT_TIMEOUT_S if terms.timeout_s is None else terms.timeout_s
    run = Run.start(cluster, work, timeout_s=timeout_s, local_lock=terms.local_lock)
    return attend(cluster, run.proceed, terms, fields())


def ask(cluster: Cluster, terms: RunTerms, blocks: Iterable[Block], question: str) -> None:
    """Returns only if the operator has been shown the blocks, and agrees."""
    try:
        if terms.output_format != "json":
            output.show([cluster_line(cluster), *blocks], terms.output_format)
        elif not terms.yes:
            output.show([cluster_line(cluster), *blocks], stream=sys.stderr)
    except OSError as error:
        cause = f"the preview could not be shown ({error.strerror})"
        raise NomadtuiError(f"nothing was committed: {cause}") from None
    if not terms.yes:
        confirm(question)
    if terms.output_format != "json" or not terms.yes:
        output.remark("")


def attend(
    cluster: Cluster, course: Callable[[Operator], RunRecord], terms: RunTerms, fields: Json
) -> int:
    """`course` is a run's `proceed` or `abort`. Returns the exit code."""
    terminal = Terminal()
    record = course(terminal)
    terminal.wipe()
    with suppress(OSError):  # a reader that has gone changes nothing of what was done
        if terms.output_format == "json":
            output.report(cluster, "json", tuple, lambda: fields | {"run": run_fields(record)})
        else:
            print()
            output.show(run_blocks(record), terms.output_format)
    if not record.is_finished:
        if terms.output_format == "json" or not sys.stdout.isatty():  # or it has just been said
            output.warn(record.summary or record.status)
        output.remark(WAYS_ON)
        return DOES_NOT_FIT if record.status == "stopped" else ERROR
    is_partial = record.status == "successful" and record.tally.done < record.tally.total
    return DOES_NOT_FIT if is_partial and record.left else 0
