"""Tasks by waste and by risk, each with its history against what it asks for."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from textual.binding import Binding

from console.proposing.rightsizing import all_runs, previewed
from console.reports.plan import verdict_line
from console.reports.rightsizing import booked, change_of, nodes_freed, summary
from console.screens.analyses.base import marked, span
from console.screens.analyses.items import Item, note
from console.screens.analyses.listed import ListedAnswer
from console.screens.usage_lines import figure, trend
from console.session import readings
from console.shell.latest import Channel
from embedded_agent.analysis.rightsizing.rule import period
from embedded_agent.analysis.rightsizing.sizing import Sizing
from embedded_agent.analysis.rightsizing.survey import Rightsizing, Survey, draft_of, survey
from embedded_agent.model.draft import FieldName, RunJob
from embedded_agent.model.job import JobKey
from themes.glyphs import UNICODE
from widgets.lines import Line, Piece, Span, fit, muted, padded
from widgets.rows import Stretched, apart

COLUMNS = "cpu, MHz", "memory, MiB"
CHART_ROWS = 8
COUNT_WIDTH, CHANGE_WIDTH = 4, 15


class RightsizingScreen(ListedAnswer):
    DEFAULT_CSS = """
    RightsizingScreen.-wide Items { width: 2fr; }
    RightsizingScreen.-narrow #details { height: 6; }
    """
    BINDINGS = [
        Binding("enter", "open", "take", id="rightsize.take",
                tooltip="stage the task's suggestions, and see their plan"),
        Binding("a", "take_all", "take all", id="rightsize.take_all",
                tooltip="stage the suggestions for every task that is listed"),
        Binding("b", "order", "waste/risk", id="rightsize.order",
                tooltip="list the tasks by waste, or by risk"),
        Binding("slash", "filter", "filter", id="rightsize.filter", tooltip="filter by task"),
        Binding("r", "read_again", "ask again", id="rightsize.again",
                tooltip="read the history again"),
    ]  # fmt: skip

    crumb = "Rightsize"

    def __init__(self) -> None:
        super().__init__()
        self._by_risk = False
        self._runs: dict[JobKey, RunJob] = {}
        self._survey: Survey | None = None
        self._problem = ""  # why the history is only the console's own readings
        self._previewed: Rightsizing | None = None

    def on_mount(self) -> None:
        self.set_interval(readings.INTERVAL_S, self._take_readings)

    def _take_readings(self) -> None:
        if self._problem and self.is_current and not (self.latest.channel or self.cancelled):
            self.ask_quietly()

    def forget(self) -> None:
        self._survey, self._previewed = None, None

    def question(self) -> Callable[[Channel], None]:
        workspace, usage = self.workspace, self.console_app.advisor.usage
        cluster, cache, opened = workspace.cluster, usage.cache, workspace.runs
        in_folder = workspace.drift.jobs if workspace.drift else ()
        edited = {each.job: each.run for each in in_folder if each.run} | opened
        new = opened.keys() - workspace.state.jobs.keys()

        def work(channel: Channel) -> None:
            runs = {run.job.key: run for run in all_runs(cluster, channel.report)}
            runs |= {key: edited[key] for key in edited if key in runs or key in new}
            jobs = [run.job for run in runs.values()]
            basis = cache.read(jobs, channel.report)
            found = survey(cluster.state, jobs, basis.histories, usage.rule, basis.source)
            channel.send(self._surveyed, found, runs, basis.problem)
            stop = channel.should_stop
            whole = previewed(found, list(runs.values()), cluster, channel.report, stop)
            channel.send(setattr, self, "_previewed", whole)

        return work

    def _surveyed(self, found: Survey, runs: dict[JobKey, RunJob], problem: str) -> None:
        self._survey, self._runs, self._problem = found, runs, problem
        self.show()

    def show(self) -> None:
        found, about = self._survey, ""
        if found:
            span_s = max((each.history.span_s for each in found.tasks), default=0)
            about = f"from {period(span_s)} of {found.source}" if span_s else ""
        tasks = self._listed()
        widest = max((len(str(each.key)) for each in tasks), default=0)
        items = [self._item(each, widest) for each in tasks]
        if items:
            items.insert(0, note(Stretched(partial(_heading, widest))))
        lines = [*self._summary_lines(), *self.status()]
        title = "By risk" if self._by_risk else "By waste"
        self.lay_out(about, lines, title, items, after_draft=False)

    def _summary_lines(self) -> Iterator[Line]:
        if not self._survey:
            return
        yield span(summary(self._survey), bold=True)
        if self._problem:
            yield marked(UNICODE.warning, "warning", self._problem[:1].upper() + self._problem[1:])
        if any(any(each.edits()) for each in self._survey.tasks):
            yield booked(self._survey)
        if self._previewed and self._previewed.draft.changes:
            plan, spare = self._previewed.plan, self._previewed.spare
            restarts = f". Restarts: {plan.restarts:,}. "
            yield [span(verdict_line(plan)), restarts, nodes_freed(spare) if spare else ""]

    def _listed(self) -> list[Sizing]:
        if not self._survey:
            return []
        tasks = self._survey.by_risk() if self._by_risk else self._survey.tasks
        return [each for each in tasks if self.passes(str(each.key))]

    def _item(self, sizing: Sizing, widest: int) -> Item:
        row = Stretched(partial(_row, sizing, widest))
        details, take = partial(self._details_of, sizing), partial(self._take, [sizing])
        return Item([row], repr(sizing.key), details, take)

    def _details_of(self, sizing: Sizing) -> list[Line]:
        assert self._survey
        rule, key, history = self._survey.rule, sizing.key, sizing.history
        is_roomy = self.has_class("-wide")
        lines: list[Line] = [f"{key} over {period(history.span_s)}" if history.span_s else str(key)]
        for name, request in sizing.requests.items():
            used = figure(sizing, name, rule)
            heading: Line = [padded(name, 11, bold=True), span(change_of(name, request))]
            lines.append(Stretched(partial(apart, heading, Span(used, "secondary"))))
            if is_roomy and used:
                rows = reversed(range(CHART_ROWS))
                lines += [*(trend(sizing, name, row, CHART_ROWS) for row in rows), ""]
        if sizing.was_killed:
            limit = f" at {history.killed_at_mb} MiB" if history.killed_at_mb else ""
            lines.append(marked(UNICODE.bad, "error", f"It was OOM-killed{limit}."))
        if sizing.withheld:
            lines.append(muted(f"It cannot be judged: {sizing.withheld}."))
        about_it = (each for each in self._survey.notices if str(key) in each.text)
        lines += [marked(UNICODE.warning, "warning", each.text) for each in about_it]
        if is_roomy:
            lines += ["", muted(f"The top of a chart is what it asks for. The rule: {rule}")]
        return lines

    def _take(self, tasks: Sequence[Sizing]) -> None:
        workspace, sources = self.workspace, self.console_app.sources
        runs = draft_of(tasks, self._runs, workspace.state.rules).jobs
        if sources.broken:
            self.console_app.tell("The job's source has a mistake. Mend it first.", "warning")
        elif not runs:
            self.console_app.tell("There is no suggestion to take.")
        else:
            sources.watch(r.source for r in runs if r.source and r.source.path not in sources.saved)
            workspace.edited_job = runs[0].job.key
            workspace.stage(*runs)
            self.console_app.go("plan")

    def action_take_all(self) -> None:
        self._take(self._listed())

    def action_order(self) -> None:
        self._by_risk = not self._by_risk
        self.show()
        self.items.action_far(-1)

    def action_read_again(self) -> None:
        self.console_app.advisor.usage.cache.expire()
        self.action_again()


def _widths(widest: int, width: int) -> tuple[int, int]:
    """Of the name, and of each sparkline."""
    name_width = min(widest + 1, width * 3 // 10)
    return name_width, max(3, (width - name_width - COUNT_WIDTH - 3) // 2 - CHANGE_WIDTH - 1)


def _heading(widest: int, width: int) -> Line:
    name_width, trend_width = _widths(widest, width)
    return [
        padded("  task", name_width + COUNT_WIDTH - 3, "muted"),
        muted("count "),
        *(padded(each, trend_width + CHANGE_WIDTH + 1, "muted") for each in COLUMNS),
    ]


def _row(sizing: Sizing, widest: int, width: int) -> Line:
    name_width, trend_width = _widths(widest, width)
    is_killed, share = sizing.risk
    mark = Span(UNICODE.warning if share > 1 else " ", "warning")
    line: list[Piece] = [
        Span(UNICODE.bad, "error") if is_killed else mark,
        " ",
        padded(str(sizing.key), name_width),
        muted(f"{sizing.subject.instances:>{COUNT_WIDTH}} "),
    ]
    names: tuple[FieldName, ...] = ("cores" if sizing.cores else "cpu", "memory")
    for name in names:
        change = span(change_of(name, sizing.requests[name]))
        line += [*fit(trend(sizing, name), trend_width), " ", *fit(change, CHANGE_WIDTH)]
    return line
