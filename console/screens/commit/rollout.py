"""After a commit: what was previewed, beside what really happens."""

from collections.abc import Callable, Iterator

from textual.app import ComposeResult
from textual.binding import Binding

from console.clusters.job_changes import failing, promoting
from console.clusters.protocol import Receipt, RolloutStatus
from console.clusters.specs import job_on
from console.committing.service import Commit
from console.reports.changes import describe, node_name
from console.reports.commit import FATES
from console.screens.commit.review import MOST_ACTIONS, trouble_line
from console.screens.protocol import console_of
from console.shell.dialogs.base import CLOSE, Answer, Dialog
from embedded_agent.model import cpuset
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.draft import Change, JobChange, job_changed_by
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.plan import Action, Plan
from embedded_agent.model.state import ClusterState
from themes.glyphs import UNICODE
from widgets.lines import Line, Span, muted, padded
from widgets.rows import Stretched, TextRows

BADGES = {
    "running": Span(f" {UNICODE.busy} UNDER WAY ", "badge primary"),
    "successful": Span(f" {UNICODE.good} DONE ", "badge success"),
    "awaiting-promotion": Span(f" {UNICODE.on} AWAITING PROMOTION ", "badge accent"),
    "blocked": Span(f" {UNICODE.warning} BLOCKED ", "badge warning"),
    "failed": Span(f" {UNICODE.bad} FAILED ", "badge error"),
}
FAIL, PROMOTE = Answer("Fail", "fail", "error"), Answer("Promote", "promote")


class RolloutDialog(Dialog[None]):
    """Closing it stops nothing: the end is then told in a toast."""

    DEFAULT_CSS = "RolloutDialog TextRows { margin-bottom: 1; }"
    BINDINGS = [
        Binding("P", "promote", "promote the canaries", id="deployment.promote"),
        Binding("F", "fail", "fail the deployment", id="deployment.fail"),
    ]

    def __init__(self, commit: Commit) -> None:
        plan, receipt = commit.plan, commit.receipt
        super().__init__(_title(receipt), large=True)
        self.box.set_class(bool(receipt.error), "-danger")
        self._commit, self._plan, self._receipt = commit, plan, receipt
        self._text = TextRows(list(receipt_lines(receipt, plan.state)))

    def compose_body(self) -> ComposeResult:
        yield self._text

    def on_mount(self) -> None:
        app = self._owner = console_of(self)
        cluster = app.workspace.cluster

        def follow() -> None:
            for rollout in self._commit.follow():
                if not app.is_running or app.workspace.cluster is not cluster:
                    return
                app.on_ui(self._show, rollout)

        if self._receipt.done:
            self._show(RolloutStatus("running", "Following what happens"))
            app.background(follow, failed=self._lost_track)

    def _lost_track(self, error: NomadtuiError) -> None:
        self._owner.tell(f"It was committed, but cannot be followed: {error}", "warning")

    def _show(self, rollout: RolloutStatus) -> None:
        if self.is_attached:
            state = self._owner.workspace.cluster.state
            self._text.show(
                [
                    *receipt_lines(self._receipt, self._plan.state),
                    "",
                    [BADGES[rollout.status], Span(f" {rollout.summary}", bold=True)],
                    *comparison_lines(self._plan, rollout, state),
                ]
            )
            if rollout.status == "awaiting-promotion":
                self.offer(CLOSE, FAIL, PROMOTE)
        elif rollout.status != "running":
            bad = rollout.status in ("blocked", "failed")
            self._owner.tell(rollout.summary, "error" if bad else "information")

    def action_promote(self) -> None:
        cluster = self._owner.workspace.cluster

        def change(deployment: Deployment) -> Change:
            job = job_on(cluster, deployment.job.id, deployment.job.namespace)
            return promoting(job, (), cluster.state)

        self._propose_for_each(change)

    def action_fail(self) -> None:
        cluster = self._owner.workspace.cluster
        self._propose_for_each(lambda deployment: failing(deployment, cluster))

    def _propose_for_each(self, change: Callable[[Deployment], Change]) -> None:
        """Opens the commit dialog on a change to each deployment that awaits promotion."""
        if PROMOTE not in self.answers:
            return
        app, waiting = self._owner, self._awaiting_promotion()
        if not waiting:
            app.tell("These canaries no longer await promotion.", "warning")
            return

        def propose(changes: list[Change]) -> None:
            self.close()
            app.propose(*changes)

        app.before_next_key("Reading the deployment", lambda: list(map(change, waiting)), propose)

    def _awaiting_promotion(self) -> list[Deployment]:
        jobs = {job_changed_by(each) for each in self._receipt.done if isinstance(each, JobChange)}
        deployments = self._owner.workspace.cluster.state.deployments.values()
        return [each for each in deployments if each.job in jobs and each.awaits_promotion]


def _title(receipt: Receipt) -> str:
    if receipt.done:
        return "Partly committed" if receipt.unknown or receipt.not_done else "Committed"
    return "Perhaps committed" if receipt.unknown else "Not committed"


def receipt_lines(receipt: Receipt, state: ClusterState) -> Iterator[Line]:
    for change in receipt.done:
        yield [Span(f"{UNICODE.good} ", "success", True), describe(change, state)]
    for change in receipt.unknown:
        yield [Span("? ", "warning", True), f"{FATES['unknown']}: {describe(change, state)}"]
    if receipt.error:
        yield trouble_line(receipt.error)
    for change in receipt.not_done:
        yield muted(f"{UNICODE.off} {FATES['not_done']}: {describe(change, state)}")


def comparison_lines(plan: Plan, rollout: RolloutStatus, state: ClusterState) -> Iterator[Line]:
    """Allocations are matched by name, and by node where a system job's share one name."""
    previewed = [action for action in plan.actions if action.new][:MOST_ACTIONS]
    landed: dict[object, list[Allocation]] = {}
    for each in rollout.landed:
        landed.setdefault((each.job, each.name), []).append(each)

    def take(action: Action, *, same_node: bool) -> Allocation | None:
        new = action.allocation
        namesakes = landed.get((new.job, new.name), [])
        found = next((a for a in namesakes if a.node_id == new.node_id or not same_node), None)
        if found:
            namesakes.remove(found)
        return found

    exact = [take(action, same_node=True) for action in previewed]
    pairs: list[tuple[Action | None, Allocation | None]] = [
        (action, real or take(action, same_node=False))
        for action, real in zip(previewed, exact, strict=True)
    ]
    pairs += [(None, each) for namesakes in landed.values() for each in namesakes]
    if pairs:
        yield ""
        yield _columns(*(Span(title, "muted", True) for title in ("", "Preview", "Actual", "")))
    over = rollout.status != "running"
    yield from (_pair_line(*pair, state, over) for pair in pairs[:MOST_ACTIONS])
    if len(pairs) > MOST_ACTIONS:
        yield muted("and more")


def _pair_line(
    action: Action | None, real: Allocation | None, state: ClusterState, over: bool
) -> Line:
    expected = action.new if action else None
    either = expected or real
    assert either
    preview = Span(_place(expected, state)) if expected else muted("not foreseen")
    if not real:
        really = Span("not placed", "warning") if over else muted("not yet")
        return _columns(Span(either.name, bold=True), preview, really, Span(""))
    same = expected and (expected.node_id, expected.cores) == (real.node_id, real.cores)
    broken_promise = action and action.certain and not same
    mark, role = ("=", "success") if same else ("≈", "error" if broken_promise else "warning")
    status = Span("unhealthy", "error") if real.healthy is False else muted(real.status)
    really = Span(f"{mark} {_place(real, state)}", role)
    return _columns(Span(either.name, bold=True), preview, really, status)


def _place(allocation: Allocation, state: ClusterState) -> str:
    cores = f" {cpuset.named(allocation.cores)}" if allocation.cores else ""
    return node_name(state, allocation.node_id) + cores


def _columns(*cells: Span) -> Line:
    def lay_out(width: int) -> Line:
        widths = (width * share // 100 for share in (26, 29, 32, 13))
        return [
            piece
            for cell, room in zip(cells, widths, strict=True)
            for piece in (padded(cell.text, room - 1, cell.role, cell.bold), " ")
        ]

    return Stretched(lay_out)
