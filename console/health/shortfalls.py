"""Why Nomad's scheduler found no room, in plain words."""

from collections.abc import Iterator

from console.clusters.records import Evaluation, Shortfall
from embedded_agent.model.text import plural

RULED_OUT = {
    "missing drivers": "its driver is missing or unhealthy",
    "missing devices": "its devices are missing",
    "missing compatible host volumes": "its host volume is missing",
    "missing network": "its network is missing",
    "distinct_hosts": "one of it runs already (distinct_hosts)",
    "computed class ineligible": "a constraint fails, as on like nodes",
}
RUN_OUT = {
    "cpu": "too little CPU is free",
    "cores": "too few whole cores are free",
    "memory": "too little memory is free",
    "disk": "too little disk is free",
    "bandwidth exceeded": "too little bandwidth is free",
    "max allocation exceeded": "no more allocations are allowed",
}
PORT_COLLISION = "network: reserved port collision "


def _ruled_out(key: str) -> str:
    return RULED_OUT.get(key) or (f"the constraint {key} fails" if key[:2] == "${" else key)


def _run_out(key: str) -> str:
    if key.startswith(PORT_COLLISION):
        return f"the port {key.removeprefix(PORT_COLLISION)} is taken"
    if key.startswith("devices"):
        return "too few of its devices are free"
    return RUN_OUT.get(key, f"{key} has run out")


def reasons(shortfall: Shortfall) -> list[str]:
    """What ran out comes first, as those nodes would otherwise have done."""
    if not shortfall.nodes_evaluated:
        return ["no node is ready in its datacenters and pool"]
    kinds = ((shortfall.dimension_exhausted, _run_out), (shortfall.constraint_filtered, _ruled_out))
    return [
        *(f"its quota is used up ({quota})" for quota in shortfall.quota_exhausted),
        *(
            f"{words(key)} on {plural(count, 'node')}"
            for counts, words in kinds
            for key, count in sorted(counts.items(), key=lambda pair: -pair[1])
        ),
    ]


def failures(evaluation: Evaluation) -> Iterator[str]:
    for group, shortfall in evaluation.failures.items():
        count = shortfall.coalesced_failures + 1
        yield f"No room for {count:,} of {group}: {'; '.join(reasons(shortfall))}"
