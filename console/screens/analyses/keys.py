"""The keys that lead from the plan to the answers."""

from textual.binding import Binding

from console.session.advisor import NEAREST_FIT, WHY

ANSWER_KEYS = [
    WHY,
    NEAREST_FIT,
    Binding("H", "app.go('headroom')", "headroom: how many more fit", id="plan.headroom",
            show=False),
    Binding("L", "app.go('resilience')", "resilience: what each loss would leave unplaced",
            id="plan.resilience", show=False),
    Binding("D", "app.go('maintenance')", "maintenance: which nodes can be drained together",
            id="plan.maintenance", show=False),
    Binding("percent_sign", "app.go('rightsize')", "rightsize: what tasks use of what they ask for",
            id="plan.rightsize", show=False),
]  # fmt: skip
