"""Creating, changing, deleting and showing variables. A value is drawn only by `show_values`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from console.clusters.inventory.records import Variable, VariableStub
from console.clusters.job_changes import NothingToDo
from console.screens.listing.guards import only, propose_later, require_committable
from console.screens.listing.reader import Reader
from console.screens.listing.view import Action
from console.screens.protocol import Console
from console.shell.dialogs.ask import AskSecret
from embedded_agent.model.draft import DeleteVariable, PutVariable
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.variables import (
    LARGEST_VARIABLE,
    VariableKey,
    require_valid_items,
    require_valid_path,
)
from widgets.pager.painters import by_pattern

VALUE_HINT = (
    "Type or paste it, or write @FILE for a file's text.\n"
    "A leading @@ stands for @. A preview comes next."
)
_PAINT = by_pattern(r"(?P<primary>^\[.*\]$)")


class Item(NamedTuple):
    variable: Variable
    key: str


def show_values(variable: Variable, keys: Sequence[str]) -> Reader:
    """One value alone is shown exactly, so that it can be saved or copied as it is."""
    if len(keys) == 1:
        name, text = keys[0], variable.items[keys[0]]
    else:
        name, text = "values", "\n".join(f"[{key}]\n{variable.items[key]}\n" for key in keys)
    return Reader(name, text.encode, _PAINT, f"{variable.stub.key}: {name}")


def put(variable: Variable, values: dict[str, str | None]) -> PutVariable:
    """The change that sets these items, and removes those that are None."""
    merged = variable.items | values
    items = {key: value for key, value in merged.items() if value is not None}
    if items == variable.items:
        raise NothingToDo("that is its value already")
    require_valid_items(items)
    return PutVariable(variable.stub.key, items, variable.stub.index, tuple(values))


def value_of(typed: str) -> str:
    if typed.startswith("@@"):
        return typed[1:]
    if not typed.startswith("@"):
        return typed
    # What follows the @ may be a secret that was meant as it stands, so no message quotes it.
    try:
        with Path(typed[1:]).expanduser().open("rb") as file:
            data = file.read(LARGEST_VARIABLE + 1)
        if len(data) > LARGEST_VARIABLE:
            raise NomadtuiError(f"a variable holds at most {LARGEST_VARIABLE // 1024} KiB")
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise NomadtuiError("the file after the @ is not UTF-8 text") from None
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "no file has such a name"
        raise NomadtuiError(
            f"cannot read the file after the @: {cause}; a value that starts with @ needs @@"
        ) from None


def _ask_value(app: Console, variable: Variable, key: str) -> None:
    def typed(text: str) -> None:
        propose_later(app, lambda: [put(variable, {key: value_of(text)})])

    app.answer(AskSecret(f"Value of {key} in {variable.stub.key}", VALUE_HINT), typed)


def _ask_item(app: Console, variable: Variable) -> None:
    def named(typed: str) -> None:
        if not (key := typed.strip()):
            app.tell("An item needs a key.", "warning")
        elif key in variable.items:
            app.tell(f"{variable.stub.key} has {key} already. Edit that item instead.", "warning")
        else:
            _ask_value(app, variable, key)

    hint = "Letters, digits and _ are the easiest to use in a template. Its value comes next."
    app.ask(f"Key of a new item in {variable.stub.key}", named, hint=hint)


def _with_variable(app: Console, key: VariableKey, then: Callable[[Variable], object]) -> None:
    read = partial(app.workspace.cluster.inventory().variable, key)
    app.before_next_key("Reading the variable", read, then)


def _create(app: Console, _: Sequence[None]) -> None:
    require_committable(app)
    workspace = app.workspace
    namespace = workspace.namespace
    if namespace == "*":
        namespace = workspace.cluster.identity.namespace.replace("*", "default")

    def named(typed: str) -> None:
        path, _, other = typed.strip().partition("@")
        try:
            require_valid_path(path)
        except NomadtuiError as error:
            app.tell_error(error)
        else:
            _ask_item(app, Variable(VariableStub(VariableKey(other or namespace, path), 0), {}))

    hint = (
        f'It goes in the namespace "{namespace}", or write PATH@NAMESPACE.\n'
        "A job's tasks may read nomad/jobs/JOB with no ACL policy."
    )
    app.ask("Path of the new variable", named, hint=hint)


def _show(app: Console, rows: Sequence[VariableStub]) -> None:
    def show(variable: Variable) -> None:
        app.push_screen(show_values(variable, list(variable.items)))

    _with_variable(app, only(rows, "showing values").key, show)


def _edit(app: Console, rows: Sequence[VariableStub]) -> None:
    require_committable(app)

    def choose(variable: Variable) -> None:
        keys = list(variable.items)
        app.choose("Edit which item?", keys, lambda index: _ask_value(app, variable, keys[index]))

    _with_variable(app, only(rows, "editing").key, choose)


def _delete(app: Console, rows: Sequence[VariableStub]) -> None:
    app.propose(*(DeleteVariable(row.key, row.index) for row in rows))


def _add_item(app: Console, keys: Sequence[VariableKey]) -> None:
    require_committable(app)
    _with_variable(app, keys[0], partial(_ask_item, app))


def _show_items(app: Console, rows: Sequence[Item]) -> None:
    app.push_screen(show_values(rows[0].variable, [row.key for row in rows]))


def _edit_item(app: Console, rows: Sequence[Item]) -> None:
    require_committable(app)
    _ask_value(app, *only(rows, "editing"))


def _remove_items(app: Console, rows: Sequence[Item]) -> None:
    app.propose(put(rows[0].variable, {row.key: None for row in rows}))


CREATE = Action("variable.add", "A", "add", "create a variable", _create, True)
VARIABLE_ACTIONS = (
    Action("variable.show", "v", "show values", "show the variable's values", _show, True),
    Action("variable.edit", "e", "edit", "change the value of one of its items", _edit, True),
    Action("variable.delete", "X", "delete", "delete the variable", _delete, True),
)
ADD_ITEM = Action("item.add", "A", "add", "add an item to the variable", _add_item, True)
ITEM_ACTIONS = (
    Action("item.show", "v", "show value", "show the item's value", _show_items, True),
    Action("item.edit", "e", "edit", "change the item's value", _edit_item, True),
    Action("item.remove", "X", "remove", "remove the item from the variable", _remove_items, True),
)
