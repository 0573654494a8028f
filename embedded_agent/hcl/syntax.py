"""The syntax tree. Every node knows the span of text that it came from."""

from collections.abc import Iterator

from msgspec import Struct, structs

from embedded_agent.hcl.values import Value


class Node(Struct, gc=False):
    start: int
    end: int


class Literal(Node):
    value: Value


class Parentheses(Node):
    inner: Node


class Embedded(Node):
    """Syntax within a JSON string, whose own offsets mean nothing in the file."""

    inner: Node


class Tuple(Node):
    items: list[Node]


class Object(Node):
    items: list[tuple[Node, Node]]


class Step(Node):
    """`.name` or `[key]`."""

    key: Node


class Splat(Node):
    steps: "list[Step | Splat]"  # taken from each element


class Reference(Node):
    name: str
    steps: list[Step | Splat]
    text: str  # all that it was parsed from, as an unknown name stands for its own spelling

    @property
    def fixed_keys(self) -> list[Value]:
        """The keys of the first steps, as far as they need no evaluation."""
        keys = []
        for step in self.steps:
            if not (isinstance(step, Step) and isinstance(step.key, Literal)):
                break
            keys.append(step.key.value)
        return keys


class Access(Node):
    target: Node
    steps: list[Step | Splat]


class Call(Node):
    name: str
    arguments: list[Node]
    expands: bool  # the last argument ends in `...`


class Unary(Node):
    operator: str
    operand: Node


class Operation(Node):
    first: Node
    rest: list[tuple[str, Node]]  # applied from left to right


class Conditional(Node):
    condition: Node
    if_true: Node
    if_false: Node


class For(Node):
    key_name: str
    value_name: str
    collection: Node
    key: Node | None  # None if it makes a tuple
    value: Node
    condition: Node | None = None
    groups: bool = False


class Template(Node):
    parts: list[Node]


class Join(Node):
    """A template's `for` directive."""

    loop: For


class Attribute(Node):
    name: str
    value: Node


class Block(Node):
    name: str
    labels: list[str]
    body: "Body"


class Body(Node):
    """Its span includes the braces."""

    attributes: dict[str, Attribute]
    blocks: list[Block]


def references(tree: object) -> Iterator[Reference]:
    if isinstance(tree, Reference):
        yield tree
    children = structs.astuple(tree) if isinstance(tree, Node) else tree
    if isinstance(children, list | tuple):
        for child in children:
            yield from references(child)


def unwrapped(node: Node) -> Node:
    """The node inside any parentheses. `"${x}"` is read as parentheses too."""
    while isinstance(node, Parentheses | Embedded):
        node = node.inner
    return node
