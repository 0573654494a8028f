"""A warning, in a form that scripts can act on."""

from collections.abc import Iterable

from msgspec import Struct

from embedded_agent.model.job import JobKey

OUTAGE = "outage"  # the code for a service whose last instance is stopped


class Notice(Struct, frozen=True):
    """A code keeps its meaning once released, and is listed in docs/previews.md."""

    code: str
    text: str
    job: JobKey | None = None
    group: str | None = None
    decides: bool = False  # it could turn a fit into a failure, so nothing is certain either


def texts(notices: Iterable[Notice]) -> tuple[str, ...]:
    return tuple(each.text for each in notices)
