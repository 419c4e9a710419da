"""What a call holds, where the call only recodes it."""

from .nodes import Node


def is_standardised(node: Node) -> bool:
    return node.kind == "learnt" and node.value in ("center", "scale")


def unscaled(node: Node) -> Node:
    """The x of `center(x)` or `scale(x)`; any other node is itself."""
    return node.args[0] if is_standardised(node) else node


def uncategorised(node: Node) -> Node:
    """The x of `C(x)`; any other node is itself."""
    return node.args[0] if node.kind == "category" else node
