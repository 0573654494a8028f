"""A letter keeps one sense in every view."""

import re

from console.app.keymap import declared_bindings
from docs import keys

# Each letter's sense, and the actions that have it: a whole ID, or what follows the dot.
SENSES = {
    "a": ("add to the draft", "commit.stage editor.suggestion take_all"),
    "b": ("by: group, order or colour", "by fleet.group maintenance.size order layer"),
    "c": ("commit", "app.commit"),
    "d": ("describe: a source or a diff", "job.source version.source diff"),
    "e": ("edit", "edit plan.source"),
    "f": ("make it fit", "nearest_fit rebalance.for"),
    "i": ("inspect", "raw cores.details"),
    "l": ("logs", "logs"),
    "m": ("the core map", "cores map"),
    "n": ("node", "node nodes fleet.next_change rebalance.steer"),
    "o": ("open a job or files", "plan.open files"),
    "p": ("pause", "pause"),
    "q": ("close, or quit", "close quit"),
    "r": ("again", "again job.evaluate"),
    "s": ("shell", "shell"),
    "t": ("start", "start run resume"),
    "u": ("undo", "undo"),
    "v": ("show hidden values", "unmask variable.show item.show"),
    "w": ("why", "why"),
    "x": ("stop", "stop abort"),
    "y": ("yes", "yes commit.confirm run.done"),
    "z": ("zoom out", "zoom"),
    "A": ("add a new one", "add job.dispatch capacity.shapes"),
    "B": ("restart, one by one", "job.restart"),
    "C": ("cancel a drain", "cancel_drain"),
    "D": ("drain", "drain plan.maintenance"),
    "E": ("$EDITOR", "plan.editor"),
    "F": ("fail", "fail"),
    "H": ("headroom", "headroom"),
    "I": ("ineligible", "eligibility"),
    "J": ("job", "job job.show"),
    "K": ("signal", "signal"),
    "L": ("lose nodes", "lose plan.resilience capacity.survive"),
    "M": ("move", "reschedule"),
    "N": ("run now", "job.force"),
    "O": ("reverse the order", "reverse"),
    "P": ("promote", "promote"),
    "R": ("restart", "restart"),
    "S": ("scale", "scale"),
    "U": ("redo", "redo"),
    "V": ("revert", "revert"),
    "W": ("wrap", "wrap"),
    "X": ("delete for good", "purge delete item.remove"),
    "Y": ("copy", "copy"),
    "Z": ("zoom in", "zoom_in"),
}
# The exceptions, which are every terminal's: vi's moves, a pager's matches, and the answer no.
CUSTOMS = {
    "h": "left editor.less",
    "j": "down",
    "k": "up",
    "l": "right editor.more",
    "g": "first",
    "G": "last",
    "n": "pager.next dialog.no",
    "N": "pager.previous",
}


def test_every_binding_agrees_with_its_letters_sense():
    strays = set()
    for binding in declared_bindings():
        for letter in filter(re.compile("[A-Za-z]").fullmatch, binding.key.split(",")):
            sense, actions = SENSES.get(letter, ("nothing yet", ""))
            allowed = {*actions.split(), *CUSTOMS.get(letter, "").split()}
            name = binding.id or binding.action
            if not allowed & {name, name.partition(".")[2]}:
                strays.add(f"{name} has {letter}, which means {sense}")
    assert not strays


def test_the_reference_has_every_key():
    assert keys.PAGE.read_text() == keys.page(), "run `python -m docs.keys`"
