"""What a screen may ask of the app that it runs in."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import cast

from textual.dom import DOMNode

from console.screens.links import Link
from console.session.advisor import Advisor
from console.session.drafting.sources import Sources
from console.session.run_session import RunSession
from console.session.workspace import Workspace
from console.settings import OwnCommand
from console.shell.services import Services
from embedded_agent.model.draft import Change, RunJob
from embedded_agent.model.job import Job, JobKey


class Console(Services):
    """The shell's services, the session, and the ways to other screens."""

    workspace: Workspace
    sources: Sources
    advisor: Advisor
    runs: RunSession
    own_commands: Mapping[str, OwnCommand]  # by name, with their views' titles
    tabs: Sequence[str]  # the titles of the numbered views

    @abstractmethod
    def go(self, name: str) -> None:
        """Leave for a named view, or for the plan. Esc there leads back here."""

    @abstractmethod
    def go_back(self) -> None:
        """Return to where the operator came from."""

    @abstractmethod
    def start_on(self, name: str) -> None:
        """As `go`, for a cluster that has just been opened: Esc leads no further back."""

    @abstractmethod
    def open_page(self, link: Link) -> None:
        """Open it on top of the current screen."""

    @abstractmethod
    def edit_job(self, job: Job) -> None:
        """Its file if the open repository has one, and otherwise the cluster's copy."""

    @abstractmethod
    def edit_file_of(self, job: JobKey, *, stage: bool = False) -> bool:
        """False if the open repository has no file for it."""

    @abstractmethod
    def propose(self, *changes: Change) -> None:
        """Preview and commit these alone, whatever else is staged."""

    @abstractmethod
    def write_back(self, run: RunJob, then: Callable[[], None] = lambda: None) -> None:
        """Put a job's edits into its file, once the operator has seen the diff."""


def console_of(node: DOMNode) -> Console:
    return cast(Console, node.app)
