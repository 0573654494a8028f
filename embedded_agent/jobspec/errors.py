"""The mistakes in a job file that a caller can do something about."""

from embedded_agent.model.errors import InputError


class UnknownSyntax(InputError):
    """A block, argument or function that we do not know, and a newer Nomad might."""


class MissingVariable(InputError):
    """A variable with no value. Reading can be tried again with one in `JobSource.variables`."""

    name = ""
    description = ""
    type = "string"
