"""The one message that a failure becomes."""

import os
import traceback

import click

from console.variable_values import concealed
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean_lines


def explain(error: BaseException) -> str:
    return clean_lines(f"nomadtui: {concealed(_cause(error))}")


def _cause(error: BaseException) -> str:
    match error:
        case NomadtuiError():
            return str(error)
        case click.UsageError(ctx=click.Context() as context):
            return f"{error.format_message()}\nSee `{context.command_path} --help`."
        case click.ClickException():
            return error.format_message()
        case click.Abort() | KeyboardInterrupt():
            return "interrupted"
        case OSError(strerror=str(reason)):
            return f"{error.filename}: {reason}" if error.filename else reason
        case MemoryError():
            return "out of memory"
    # The exception's own text is left out, since it may quote a token or a job's secrets.
    frames = traceback.extract_tb(error.__traceback__)[-5:]
    places = [f"{os.path.basename(each.filename)}:{each.lineno}" for each in reversed(frames)]
    return (
        f"crashed with {type(error).__name__} at {' < '.join(places)}\n"
        "This is a bug in nomadtui. Please report the line above."
    )
