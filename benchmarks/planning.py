"""Planning a request on a loaded state, beside Nomad's plan API on the same cluster.

The first plan is one run, which the console shows at once. The final verdict is timed from the
start too, and includes whatever proofs and further runs it needs.
"""

from collections.abc import Iterator

from benchmarks.fleet import big_lab
from benchmarks.harness import Row, in_turns
from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.scheduler.planner import plan, preview
from tests.support.lab import Json, make_job

REPEATS = 21
FIRST_TARGET, FINAL_TARGET = 10, 2
REST_S = 0.3  # the server stays busy after it has answered, on the cores that we share
SPREAD = {"Spreads": [{"Attribute": "${meta.rack}", "Weight": 50}]}
REQUESTS: dict[str, Json] = {
    "100 allocations by MHz": {"count": 100, "CPU": 500},
    "100 allocations by cores": {"count": 100, "Cores": 2},
    "1,000 allocations": {"count": 1000, "CPU": 500},
    "100 allocations with `spread`": {"count": 100, "CPU": 500, "group": SPREAD},
    "a system job": {"job": {"Type": "system"}, "CPU": 100},
    "nothing fits": {"count": 100, "CPU": 10_000_000},
}


def run() -> Iterator[Row]:
    lab = big_lab()
    cluster = NomadCluster(Connection(lab.address))
    state = cluster.load()
    cluster.close()
    for name, request in REQUESTS.items():
        # Each repeat asks for other memory, as a key press does.
        specs = [make_job("bench", MemoryMB=256 + step, **request) for step in range(REPEATS)]
        drafts = [Draft((RunJob(admit(spec)),)) for spec in specs]
        first, final, theirs = in_turns(
            lambda step, drafts=drafts: plan(state, drafts[step]),
            lambda step, drafts=drafts: preview(state, drafts[step]),
            lambda step, specs=specs: lab.plan(specs[step]),
            repeats=REPEATS,
            rest_s=REST_S,
        )
        yield Row(
            f"re-plan: {name}",
            f"first plan {first:.1f} ms, {theirs / first:.1f}× faster;"
            f" final verdict {final:.1f} ms, {theirs / final:.1f}× faster",
            f"Nomad's plan API, {theirs:.0f} ms",
            f"at least {FIRST_TARGET}× and {FINAL_TARGET}× faster",
            theirs >= FIRST_TARGET * first and theirs >= FINAL_TARGET * final,
        )
