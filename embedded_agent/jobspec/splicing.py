"""One difference, as a change to the text of an HCL or a JSON job file."""

import json
from typing import Any

from embedded_agent.hcl.bodies import Instance
from embedded_agent.hcl.json_layout import JsonLayout
from embedded_agent.hcl.json_syntax import is_json
from embedded_agent.hcl.layout import Layout, NewBlock, Splice, escaped, spelled
from embedded_agent.hcl.syntax import Block, Literal, Node, Object, unwrapped
from embedded_agent.jobspec.differences import Assignment, Difference, Insertion, Removal, Setting
from embedded_agent.jobspec.document import Document
from embedded_agent.jobspec.map_entries import new_entry, written_value
from embedded_agent.jobspec.schema import KINDS, LABEL, Field
from embedded_agent.model.job import Spec


def replacement(text: str, old: Node, value: Any, is_template: bool = True) -> Splice:
    """A number that was in quotes stays in quotes."""
    inner = unwrapped(old)
    if isinstance(inner, Literal) and isinstance(inner.value, str) and type(value) is int:
        value = str(value)
    if not is_json(text):
        return Splice(old.start, old.end, spelled(value))
    value = _escaped(value) if is_template else value
    return Splice(old.start, old.end, json.dumps(value, ensure_ascii=False))


def splice_for(document: Document, difference: Difference) -> Splice:
    text = document.text_of(difference.block)
    if isinstance(difference, Setting):
        if old := written_value(document, difference):
            return replacement(
                document.file.text, old, difference.value, isinstance(text, Instance)
            )
        return new_entry(document, difference)
    if isinstance(text, Object):
        return _in_api_json(document, difference, text)
    assert isinstance(text, Instance)
    if is_json(document.file.text):
        return _in_hcl_json(document, difference, text.block)
    return _in_hcl(document, difference, text.block)


def _block_of(document: Document, part: Spec) -> Block:
    instance = document.text_of(part)
    assert isinstance(instance, Instance)
    return instance.block


def _in_hcl(
    document: Document, difference: Assignment | Insertion | Removal, block: Block
) -> Splice:
    layout, field = Layout(document.file.text), difference.field
    if isinstance(difference, Removal):
        return layout.without(_block_of(document, difference.old))
    if isinstance(difference, Insertion):
        new = _new_block(field, difference.new)
        return layout.with_block(block, new, _place_for(document, difference, block))
    attribute, value = block.body.attributes.get(field.hcl), difference.value
    if attribute and value is None:
        return layout.without(attribute)
    if attribute:
        return replacement(layout.text, attribute.value, value)
    if difference.instead_of:
        old = block.body.attributes[difference.instead_of.hcl]
        return layout.renamed(old, field.hcl, spelled(value))
    return layout.with_argument(block, field.hcl, spelled(value))


def _place_for(document: Document, insertion: Insertion, parent: Block) -> int:
    """The offset that the new block must come before."""
    old = insertion.block.get(insertion.field.name) or []
    if insertion.position:
        return _block_of(document, old[insertion.position - 1]).end
    if old:
        return _block_of(document, old[0]).start
    # People put a group's own settings ahead of its tasks.
    return next((each.start for each in parent.body.blocks if each.name == "task"), parent.end)


def _hcl_name(field: Field) -> str:
    return "port" if field.item == "Port" else field.hcl


def _new_block(field: Field, spec: Spec) -> NewBlock:
    block = NewBlock(_hcl_name(field), [], {}, [])
    for inner, value in _set_fields(spec, field.item):
        if inner.hcl == LABEL:
            block.labels.append(value)
        elif inner.holds_blocks:
            block.blocks.extend(_new_block(inner, each) for each in _as_list(value))
        else:
            block.arguments[inner.hcl] = value
    return block


def _set_fields(spec: Spec, kind: str) -> list[tuple[Field, Any]]:
    pairs = ((field, spec.get(name)) for name, field in KINDS[kind].fields.items())
    return [(field, value) for field, value in pairs if value not in (None, field.zero)]


def _as_list(value: Any) -> list[Spec]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _in_api_json(document: Document, difference: Difference, node: Object) -> Splice:
    field, rival = difference.field, isinstance(difference, Assignment) and difference.instead_of
    value = field.zero if difference.value is None else _sparse(difference.value, field)
    layout = JsonLayout(document.file.text)
    return layout.with_member(node.start, field.name, value, rival.name if rival else "")


def _sparse(value: Any, field: Field) -> Any:
    """The value without the fields that are unset."""
    if not field.holds_blocks:
        return value
    if isinstance(value, list):
        return [_sparse(each, field) for each in value]
    unknown = {key: each for key, each in value.items() if key not in KINDS[field.item].fields}
    return {f.name: _sparse(each, f) for f, each in _set_fields(value, field.item)} | unknown


def _in_hcl_json(document: Document, difference: Difference, block: Block) -> Splice:
    layout, field, at = JsonLayout(document.file.text), difference.field, block.body.start
    if isinstance(difference, Assignment):
        value = field.zero if difference.value is None else _escaped(difference.value)
        rival = difference.instead_of.hcl if difference.instead_of else ""
        return layout.with_member(at, field.hcl, value, rival)
    parts = _as_list(difference.value)
    if field.item == "Port":  # the static and the dynamic ones share a key
        ports = difference.block | {field.name: parts}
        parts = _as_list(ports["ReservedPorts"]) + _as_list(ports["DynamicPorts"])
    blocks = [_as_json(_new_block(field, each)) for each in parts]
    return layout.with_member(at, _hcl_name(field), blocks[0] if len(blocks) == 1 else blocks)


def _as_json(block: NewBlock) -> Spec:
    content = {name: _escaped(value) for name, value in block.arguments.items()}
    for each in block.blocks:
        content.setdefault(each.name, []).append(_as_json(each))
    return {block.labels[0]: content} if block.labels else content


def _escaped(value: Any) -> Any:
    if isinstance(value, list):
        return [_escaped(each) for each in value]
    return escaped(value) if isinstance(value, str) else value
