"""The keys that lead from the plan to the answers."""

from textual.binding import Binding

ANSWER_KEYS = [
    Binding("y", "app.go('why')", "why", id="plan.why",
            tooltip="why it fits or not, node by node, and what would make it fit"),
    Binding("f", "nearest_fit", "fit", id="plan.nearest_fit",
            tooltip="stage the nearest change that makes it fit"),
    Binding("H", "app.go('headroom')", "headroom: how many more fit", id="plan.headroom",
            show=False),
    Binding("R", "app.go('resilience')", "resilience: what each loss would leave unplaced",
            id="plan.resilience", show=False),
    Binding("M", "app.go('maintenance')", "maintenance: which nodes can be drained together",
            id="plan.maintenance", show=False),
]  # fmt: skip
