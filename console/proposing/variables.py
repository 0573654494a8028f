"""What the command line gives a job file to be read with."""

from collections.abc import Sequence

from msgspec import Struct

from embedded_agent.jobspec.sources import load_source
from embedded_agent.model.draft import JobSource
from embedded_agent.model.errors import NomadtuiError


class Variables(Struct, frozen=True):
    assignments: tuple[str, ...] = ()
    var_files: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "Variables(...)"  # they hold secrets

    def load(self, path: str) -> JobSource:
        if not all(each.find("=") > 0 for each in self.assignments):
            raise NomadtuiError("--var takes NAME=VALUE")
        values = dict(each.split("=", 1) for each in self.assignments)
        return load_source(path, values, self.var_files, self.readable)

    def load_all(self, paths: Sequence[str]) -> tuple[JobSource, ...]:
        if (self.assignments or self.var_files) and not paths:
            raise NomadtuiError("--var and --var-file need a job file; to edit a --job, use --set")
        return tuple(self.load(path) for path in paths)
