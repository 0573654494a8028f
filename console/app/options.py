"""What the console is opened with."""

from msgspec import Struct, field

from console.clusters.choice import ClusterChoice
from console.contact import PrometheusContact
from console.proposing.repository.gathering import Repository
from embedded_agent.model.draft import JobSource


class Launch(Struct, frozen=True):
    choice: ClusterChoice
    sources: tuple[JobSource, ...] = ()
    job_ids: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # --set
    plan_file: str | None = None
    ascii: bool = False
    theme: str = ""
    repository: Repository = field(default_factory=Repository)  # that `sources` are from
    view: str = ""  # to open on, if not the editor
    prometheus: PrometheusContact | None = None  # in place of the context's
