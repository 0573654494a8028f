"""The answers on the shared server's fleet, each from a state of which nothing is cached yet."""

from collections.abc import Callable, Iterator
from contextlib import closing

from benchmarks.fleet import big_lab
from benchmarks.harness import Row, median_ms
from console.clusters.choice import ClusterChoice
from console.reports.headroom import headroom_blocks
from console.reports.resilience import resilience_blocks
from console.reports.text import as_text
from console.reports.why import why_blocks
from embedded_agent.analysis.headroom.groups import survey
from embedded_agent.analysis.resilience import losses
from embedded_agent.analysis.suggestions.nearest_fit import suggestions
from embedded_agent.analysis.what_if import Supposed
from embedded_agent.analysis.why.explanation import explain
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.planner import preview
from tests.support.lab import make_job

PORT = {"Networks": [{"DynamicPorts": [{"Label": "http"}]}]}
IN_ONE_RACK = [
    {"LTarget": "${meta.rack}", "Operand": "=", "RTarget": "r1"},
    {"LTarget": "${node.class}", "Operand": "=", "RTarget": "compute"},
]
MISFITS = {
    "too large for any node": make_job("large", 20, Cores=70, MemoryMB=4096, group=PORT),
    "100 for one rack": make_job(
        "many", 100, CPU=4000, MemoryMB=120_000, group=PORT | {"Constraints": IN_ONE_RACK}
    ),
}
SMALL = make_job("small", Cores=1, MemoryMB=256, group=PORT)


def run() -> Iterator[Row]:
    lab = big_lab()
    with closing(ClusterChoice(address=lab.address).open(thorough=True)) as cluster:
        state = cluster.load()
    yield from rows(state, lambda spec: median_ms(lambda _: lab.plan(spec), 5))


def rows(state: ClusterState, nomad_plan_ms: Callable[[dict], float]) -> Iterator[Row]:

    def row(measure: str, work: Callable, spec: dict, target_ms: int, repeats: int = 5) -> Row:
        draft = Draft((RunJob(admit(spec, rules=state.rules)),))
        ours = median_ms(lambda _: work(state.with_rules(state.rules), draft), repeats)
        theirs = nomad_plan_ms(spec)
        return Row(
            measure,
            f"{ours:,.0f} ms, {ours / theirs:.1f}x",
            f"one plan of the job by Nomad's server: {theirs:,.0f} ms",
            f"under {target_ms:,} ms",
            ours < target_ms,
        )

    for name, spec in MISFITS.items():
        yield row(f"why, planned and printed: {name}", _why, spec, 100)
        yield row(f"every suggestion, proved: {name}", _suggestions, spec, 1000, 3)
    yield row("headroom and capacity, printed", _headroom, SMALL, 100)
    yield row(f"resilience over {len(state.nodes):,} nodes", _resilience, SMALL, 10_000, 1)


def _why(state: ClusterState, draft: Draft) -> None:
    plan = preview(state, draft)
    assert plan.failures
    as_text(why_blocks(plan, explain(plan, draft), ()))


def _suggestions(state: ClusterState, draft: Draft) -> None:
    assert list(suggestions(preview(state, draft), draft))


def _headroom(state: ClusterState, draft: Draft) -> None:
    as_text(headroom_blocks(survey(state, draft, draft.jobs)))


def _resilience(state: ClusterState, _: Draft) -> None:
    as_text(resilience_blocks(Supposed(state), "node", list(losses(state))))
