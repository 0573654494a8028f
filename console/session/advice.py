"""What is known about the draft beyond its plan. It arrives later, and is shown if it does."""

from msgspec import Struct

from embedded_agent.analysis.rightsizing.rule import Rule
from embedded_agent.analysis.rightsizing.sizing import Sizing
from embedded_agent.model.draft import JobField
from widgets.lines import Line


class Usage(Struct, frozen=True):
    """What the tasks of the edited job really use."""

    by_field: dict[JobField, Sizing] = {}
    rule: Rule = Rule()
    is_own: bool = False  # it is from the console's own readings, for want of a Prometheus


class Advice(Struct, frozen=True):
    limits: dict[JobField, str] = {}  # beside a field of the edited job: how far it can go
    usage: Usage = Usage()  # under it
    lines: tuple[Line, ...] = ()  # in the plan, under its failures: what would make it fit
