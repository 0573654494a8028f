"""What the command line gives job files to be read with."""

from msgspec import Struct

from embedded_agent.model.errors import NomadtuiError


class Variables(Struct, frozen=True):
    assignments: tuple[str, ...] = ()
    var_files: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    environment: str = ""  # of the manifest

    def __repr__(self) -> str:
        return "Variables(...)"  # they hold secrets

    def values(self) -> dict[str, str]:
        if not all(each.find("=") > 0 for each in self.assignments):
            raise NomadtuiError("--var takes NAME=VALUE")
        return dict(each.split("=", 1) for each in self.assignments)
