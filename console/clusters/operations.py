"""What can be asked of a cluster where tasks really run, apart from placing work.

Every method blocks. All failures are `NomadtuiError`s. Whatever changes the cluster is a `Change`,
and goes through the commit service instead.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from console.clusters.records import (
    Check,
    Evaluation,
    Event,
    File,
    NodeEvent,
    Service,
    TaskReport,
    Use,
)
from embedded_agent.model.allocation import Allocation, Deployment
from embedded_agent.model.job import Job, JobKey

T_co = TypeVar("T_co", covariant=True)
LogKind = Literal["stdout", "stderr"]
ObjectKind = Literal["job", "allocation", "node", "evaluation", "deployment"]


class Stream(Protocol[T_co]):
    """Connects when it is iterated. `close`, from any thread, ends the iteration at once."""

    def __iter__(self) -> Iterator[T_co]: ...

    def close(self) -> None: ...


class Session(Protocol):
    """A command running in a task, on a terminal of its own."""

    def output(self) -> Iterator[bytes]:
        """What it prints, until it ends."""

    def write(self, data: bytes) -> None: ...

    def resize(self, columns: int, rows: int) -> None: ...

    @property
    def exit_code(self) -> int | None:
        """None until it has ended, and if the connection was lost first."""

    def close(self) -> None: ...


class Submission(NamedTuple):
    """A job's source, as it was submitted."""

    text: str
    variables: tuple[str, ...]  # the name of each -var; their values are often secret

    def __repr__(self) -> str:
        return "Submission()"  # the text may hold secrets too


class Operations(Protocol):
    def usage(self, allocation: Allocation) -> dict[str, Use]:
        """What each task uses now, by name. One that has not been measured is left out."""

    def node_usage(self, node_id: str) -> Use: ...

    def tasks(self, allocation: Allocation) -> TaskReport: ...

    def troubled_tasks(self, namespace: str) -> list[TaskReport]:
        """The allocations that are still wanted and have a task that restarted or failed."""

    def checks(self, allocation: Allocation) -> list[Check]:
        """Those that Nomad runs itself. Consul keeps the results of its own."""

    def versions(self, job: JobKey) -> list[Job]:
        """Newest first."""

    def submission(self, job: JobKey, version: int) -> Submission: ...

    def scaled_counts(self, job: JobKey) -> dict[str, int]:
        """The count that each group was last scaled to, by an operator or an autoscaler."""

    def deployments(self, job: JobKey) -> list[Deployment]: ...

    def evaluations(self, namespace: str, job_id: str = "", status: str = "") -> list[Evaluation]:
        """The most recent ones, if there are very many."""

    def services(self, namespace: str) -> list[Service]: ...

    def node_events(self, node_id: str) -> list[NodeEvent]: ...

    def raw(self, kind: ObjectKind, object_id: str, namespace: str = "") -> dict[str, Any]:
        """The object as the cluster holds it, secrets included."""

    def events(self, namespace: str, after: int = 0) -> Stream[Event]:
        """Those past the index `after` that the cluster still remembers, then new ones."""

    def logs(self, allocation: Allocation, task: str, kind: LogKind, tail: int) -> Stream[bytes]:
        """The last `tail` bytes, then whatever follows until the task ends."""

    def files(self, allocation: Allocation, path: str) -> list[File]: ...

    def read_file(self, allocation: Allocation, path: str, offset: int, limit: int) -> bytes: ...

    def write_refusal(self) -> str:
        """Why no command may be run in a task, or nothing. This never blocks."""

    def execute(self, allocation: Allocation, task: str, command: Sequence[str]) -> Session: ...
