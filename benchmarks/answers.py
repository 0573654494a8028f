"""The answers: whole commands on the demo fleet, and then on the shared server's fleet."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.fleet import big_lab
from benchmarks.harness import Row, in_turns, median_ms
from console.clusters.choice import ClusterChoice
from console.clusters.demo.fleet import demo_state
from console.reports.headroom import headroom_blocks
from console.reports.resilience import resilience_blocks
from console.reports.text import as_text
from console.reports.why import why_blocks
from embedded_agent.analysis.editor_limits import editor_limits
from embedded_agent.analysis.headroom.groups import survey
from embedded_agent.analysis.resilience import losses
from embedded_agent.analysis.suggestions.nearest_fit import suggestions
from embedded_agent.analysis.what_if import Supposed
from embedded_agent.analysis.why.explanation import explain
from embedded_agent.jobspec.admission import admit
from embedded_agent.jobspec.reading import read_job
from embedded_agent.jobspec.sources import load_source
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.model.state import ClusterState
from embedded_agent.scheduler.planner import preview
from tests.support.lab import make_job
from tests.support.terminal import NOMADTUI

DB = str(Path(__file__).parents[1] / "examples" / "db.nomad.hcl")
TOO_LARGE = DB, "--set", "db/pg.cores=500"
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
    yield from demo_rows()
    lab = big_lab()
    with closing(ClusterChoice(address=lab.address).open(thorough=True)) as cluster:
        state = cluster.load()
    yield from rows(state, lambda spec: median_ms(lambda _: lab.plan(spec), 5))


def demo_rows() -> Iterator[Row]:
    _command(12, "maintenance")  # so that all are timed from compiled bytecode
    yield _against_status("`maintenance`", 12, 10, "maintenance")
    yield _against_status("`maintenance`", 100, 20, "maintenance")
    yield _maintenance_of_a_thousand()
    yield _against_status("`resilience`", 100, 10, "resilience")
    yield _against_status("`why`, of a job too large for any node", 1000, 3, "why", *TOO_LARGE)
    yield _against_status("`plan`, of the same", 1000, 3, "plan", *TOO_LARGE)
    yield from _editor_limits()


def _command(nodes: int, *arguments: str) -> list[float]:
    """Runs it on the demo. Gives the seconds to each line on standard error, and to its end."""
    compiled = {"PYTHONPYCACHEPREFIX": os.environ["NOMADTUI_HOME"], "PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", NOMADTUI, *arguments, "--demo-nodes", str(nodes)],
        env=os.environ | compiled,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stderr
        seconds = [time.perf_counter() - began for _ in process.stderr]
    assert process.returncode in (0, 2), arguments
    return [*seconds, time.perf_counter() - began]


def _against_status(what: str, nodes: int, limit: int, *arguments: str) -> Row:
    status, ours = in_turns(
        lambda _: _command(nodes, "status"), lambda _: _command(nodes, *arguments), repeats=3
    )
    return Row(
        f"{what}, as a process on {nodes:,} demo nodes",
        f"{ours:,.0f} ms, {ours / status:.1f}×",
        f"`status`, {status:,.0f} ms",
        f"at most {limit}×",
        ours <= limit * status,
    )


def _maintenance_of_a_thousand() -> Row:
    status = _command(1000, "status")[-1]
    first_batch, *_, whole = _command(1000, "maintenance")
    return Row(
        "`maintenance`, as a process on 1,000 demo nodes",
        f"{whole:.0f} s, {whole / status:.0f}×; the first batch after {first_batch:.0f} s",
        f"`status`, {1000 * status:,.0f} ms",
        "under a minute",
        whole < 60,
    )


def _editor_limits() -> Iterator[Row]:
    state = demo_state(12)
    example = RunJob(read_job(load_source(DB), rules=state.rules))
    others = {job.id: _limits_cpu_s(state, RunJob(job)) for job in state.jobs.values()}
    slowest = max(others, key=others.__getitem__)
    for name, seconds in (
        ("examples/db.nomad.hcl", _limits_cpu_s(state, example)),
        (f"{slowest}, the slowest of its {len(others)} jobs", others[slowest]),
    ):
        measure = f"the editor's limits on the demo: {name}"
        yield Row(measure, f"{seconds:.1f} s of CPU", "", "under 1 s", seconds < 1)


def _limits_cpu_s(state: ClusterState, run: RunJob) -> float:
    draft = Draft((run,))
    plan = preview(state, draft)
    began = time.process_time()
    assert list(editor_limits(plan, draft, run))
    return time.process_time() - began


def rows(state: ClusterState, nomad_plan_ms: Callable[[dict], float]) -> Iterator[Row]:
    """Each from a state of which nothing is cached yet."""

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
