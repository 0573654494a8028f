"""What is known about the draft beyond its plan. It arrives later, and is shown if it does."""

from msgspec import Struct

from embedded_agent.model.draft import JobField
from widgets.lines import Line


class Advice(Struct, frozen=True):
    limits: dict[JobField, str] = {}  # beside a field of the edited job: how far it can go
    usage: dict[JobField, str] = {}  # under it: what is really used, and over what period
    lines: tuple[Line, ...] = ()  # in the plan, under its failures: what would make it fit
