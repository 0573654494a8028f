"""Planning a request on a loaded state, beside Nomad's plan API on the same cluster."""

from collections.abc import Iterator

from benchmarks.fleet import big_lab
from benchmarks.harness import Row, in_turns, median_ms
from console.clusters.nomad.cluster import NomadCluster
from console.clusters.nomad.connection import Connection
from embedded_agent.jobspec.admission import admit
from embedded_agent.model.draft import Draft, RunJob
from embedded_agent.scheduler.planner import check, plan
from tests.support.lab import Json, make_job

REPEATS, TARGET = 21, 10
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
        ours, theirs = in_turns(
            lambda step, drafts=drafts: plan(state, drafts[step]),
            lambda step, specs=specs: lab.plan(specs[step]),
            repeats=REPEATS,
            rest_s=REST_S,
        )
        first, checking = plan(state, drafts[0]), ""
        if first.checking:
            took = median_ms(lambda _, first=first, drafts=drafts: check(first, drafts[0]), 1)
            checking = f"; then it is `checking` for {took / 1000:.1f} s"
        yield Row(
            f"re-plan: {name}",
            f"{ours:.1f} ms, {theirs / ours:.1f}× faster{checking}",
            f"Nomad's plan API, {theirs:.0f} ms",
            f"at least {TARGET}× faster",
            theirs >= TARGET * ours,
        )
