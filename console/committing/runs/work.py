"""What a kind of run decides: its steps. `kinds.py` lists the kinds."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from msgspec import Struct

from console.committing.runs.attending import Mark
from console.committing.runs.journal import Tally
from console.committing.runs.steps import Steps


class Work(Struct):
    """Its fields are its options and its progress. They are journaled, so a released one stays."""

    kind: ClassVar[str]

    def step(self, steps: Steps) -> bool:
        """Take one small step, decided on `steps.state()`. False once there is nothing left to do.

        A kill or `Overtaken` can cut it short anywhere, and it is then called again: so it looks
        at the cluster, and never assumes that a commit was made. It raises `Stop` to stop the run.
        """
        raise NotImplementedError

    def tally(self) -> Tally:
        raise NotImplementedError

    def marks(self) -> Mapping[str, Mark]:
        """Where each node stands, for the fleet map."""
        return {}

    def still_to_do(self) -> Iterator[str]:
        """Sentences for whoever is asked whether to resume."""
        return iter(())

    def safe_after_all(self, run_id: str) -> Iterator[str]:
        """The unsafe nodes whose command never began, or succeeded with no run looking."""
        return iter(())
