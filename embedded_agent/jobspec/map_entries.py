"""Finding and writing one entry of a task's `env` or `config` in the text of a job file."""

from embedded_agent.hcl.bodies import Instance
from embedded_agent.hcl.json_layout import JsonLayout
from embedded_agent.hcl.json_syntax import is_json, members
from embedded_agent.hcl.layout import Layout, NewBlock, Splice, escaped, spelled
from embedded_agent.hcl.scanner import is_name
from embedded_agent.hcl.syntax import Block, Literal, Node, Object, unwrapped
from embedded_agent.jobspec.differences import Setting
from embedded_agent.jobspec.document import Document

NO_CHANGE = Splice(0, 0, "")


def written_map(document: Document, setting: Setting) -> Node | None:
    """The block, object or other expression that gives the map. None if the file has none."""
    if attribute := document.attribute(setting.block, setting.field):
        value = unwrapped(attribute.value)
        return None if isinstance(value, Literal) else value  # null
    task = document.text_of(setting.block)
    blocks = task.block.body.blocks if isinstance(task, Instance) else []
    return next((each for each in blocks if each.name == setting.field.hcl), None)


def written_value(document: Document, setting: Setting) -> Node | None:
    match written_map(document, setting):
        case Block(body=body) if setting.key in body.attributes:
            return body.attributes[setting.key].value
        case Object() as entries:
            return {key: value for key, _, value in members(entries)}.get(setting.key)
    return None


def new_entry(document: Document, setting: Setting) -> Splice:
    """Adds an entry that the file does not have, and the map too if need be."""
    task, entries = document.text_of(setting.block), written_map(document, setting)
    assert task
    if is_json(document.file.text):
        return _in_json(JsonLayout(document.file.text), task, entries, setting)
    assert isinstance(task, Instance)
    layout, key, value = Layout(document.file.text), setting.key, spelled(setting.value)
    if isinstance(entries, Object):
        return _in_object(layout, entries, f"{key if is_name(key) else spelled(key)} = {value}")
    if not is_name(key):  # a block has no way to spell it
        return NO_CHANGE
    if isinstance(entries, Block):
        return layout.with_argument(entries, key, value)
    if entries:
        return NO_CHANGE
    block = NewBlock(setting.field.hcl, [], {key: setting.value}, [])
    return layout.with_block(task.block, block, task.block.end)


def _in_object(layout: Layout, entries: Object, entry: str) -> Splice:
    if not entries.items:
        return Splice(entries.start + 1, entries.start + 1, f" {entry} ")
    first = entries.items[0][0].start
    is_spread = "\n" in layout.text[entries.start : first]
    gap = layout.newline + layout.indent_at(first) if is_spread else ", "
    return Splice(first, first, entry + gap)


def _in_json(
    layout: JsonLayout, task: Instance | Object, entries: Node | None, setting: Setting
) -> Splice:
    if isinstance(task, Instance):  # HCL's own JSON, whose strings are templates
        start, name, value = task.block.body.start, setting.field.hcl, escaped(setting.value)
    else:
        start, name, value = task.start, setting.field.name, setting.value
    if entries is None:
        return layout.with_member(start, name, {setting.key: value})
    at = entries.body.start if isinstance(entries, Block) else entries.start
    return layout.with_member(at, setting.key, value)
