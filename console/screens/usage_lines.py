"""A task's history against one of its requests, as the editor and the view both draw it."""

from console.reports.rightsizing import cpu_used, memory_used
from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.analysis.rightsizing.sizing import Sizing
from embedded_agent.model.draft import FieldName
from widgets.gauges import Trend


def trend(sizing: Sizing, name: FieldName, row: int = 0, height: int = 1) -> Trend:
    """A full column is what the task asks for."""
    if name in ("cpu", "cores"):
        return Trend(sizing.history.cpu.values, sizing.cpu.requested, row, height)
    return Trend(sizing.history.memory.values, sizing.requests[name].requested, row, height)


def figure(sizing: Sizing, name: FieldName, rule: Rule) -> str:
    """The one that the rule goes by, such as `p95 450 MHz`. Empty if there is none."""
    if name in ("cpu", "cores"):
        label, used = f"p{rule.cpu_percentile:g}", cpu_used(sizing)
    else:
        label, used = "peak", memory_used(sizing)
    return used and f"{label} {used}"
