"""The scheduler's settings. Changing one is previewed like any other change."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from console.clusters.inventory.records import SchedulerConfiguration
from console.screens.listing import cells
from console.screens.listing.view import AS_GIVEN, Action, Source, View
from console.screens.protocol import Console
from embedded_agent.model.draft import ConfigureScheduler
from embedded_agent.model.scheduler_settings import TITLES, SchedulerSettings
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted
from widgets.table.columns import Column

_PREEMPTION = "A {} job that finds no room may evict work whose priority is lower by 10 or more."
MEANINGS = {
    "algorithm": "binpack fills the fullest nodes first, and spread the emptiest. A change moves "
    "nothing that runs.",
    "preempt_service": _PREEMPTION.format("service"),
    "preempt_batch": _PREEMPTION.format("batch"),
    "preempt_system": _PREEMPTION.format("system"),
    "preempt_sysbatch": _PREEMPTION.format("sysbatch"),
    "oversubscription": "A task may use memory up to its memory_max, beyond what it has booked.",
    "reject_jobs": "Only a management token may run, scale or dispatch a job.",
    "pause_broker": "Nomad takes changes, but places and replaces nothing until it is resumed.",
}
_HALTING = ("reject_jobs", "pause_broker")


class Setting(NamedTuple):
    name: str
    configuration: SchedulerConfiguration
    staged: str = ""  # its value in the draft, if that differs

    @property
    def value(self) -> str:
        return self.configuration.settings.in_words(self.name)


def _rows(source: Source) -> Iterator[Setting]:
    now = source.ask("settings", source.inventory.scheduler).get()
    changes = [each for each in source.draft.changes if isinstance(each, ConfigureScheduler)]
    for name in TITLES:
        wanted = changes[0].settings.in_words(name) if changes else ""
        yield Setting(name, now, "" if wanted == now.settings.in_words(name) else wanted)


def _shown(row: Setting) -> Line:
    if row.staged:
        return Span(f"{UNICODE.arrow} {row.staged}", "edited", bold=True)
    if row.value == "off":
        return muted(f"{UNICODE.off} off")
    if row.name in _HALTING:
        return Span(f"{UNICODE.warning} on", "warning", bold=True)
    return Span(f"{UNICODE.on} {row.value}", "success")


def _detail(row: Setting) -> list[Line]:
    return [
        MEANINGS[row.name],
        muted("A change is previewed first, with what blocked jobs would do."),
    ]


def _change(app: Console, rows: Sequence[Setting]) -> None:
    was, index = rows[0].configuration
    settings = reduce(SchedulerSettings.toggled, (row.name for row in rows), was)
    app.propose(ConfigureScheduler(settings, was, index))


CHANGE = Action("scheduler.edit", "e", "change", "preview the setting's other value", _change, True)
COLUMNS: list[Column[Setting]] = [
    cells.name_column("Setting", lambda row: TITLES[row.name].capitalize()),
    Column("Value", lambda row: row.value, _shown),
    cells.text_column("Nomad's default", lambda row: SchedulerSettings().in_words(row.name)),
]


def all_settings() -> View[Setting]:
    return View(
        "Scheduler",
        COLUMNS,
        _rows,
        key=lambda row: row.name,
        order=AS_GIVEN,
        actions=[CHANGE],
        detail=_detail,
        raw=lambda _, row: row.configuration._asdict(),
    )
