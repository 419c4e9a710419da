"""Private copies of the notebook's functions and objects, with what they read, so that later edits miss the fit."""

import io
import operator
import pickle
from types import FunctionType, LazyImportType
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from ..errors import Place
from .nodes import Node

_UNSEEN_READS = {"globals", "eval", "exec", "query"}  # cloudpickle copies only the globals that the code names


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    shared: list[Any]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, LazyImportType):
            return operator.getitem, ([value.resolve()], 0)
        return super().reducer_override(value)

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, pd.DataFrame):
            self.shared.append(value.copy(deep=False))  # free, and under copy-on-write as good as a copy
        elif _must_be_shared(value):
            self.shared.append(value)
        else:
            return None
        return len(self.shared) - 1


class _Unpacker(pickle.Unpickler):
    shared: list[Any]

    def persistent_load(self, position: int) -> Any:
        return self.shared[position]


def _must_be_shared(value: Any) -> bool:
    if isinstance(value, type):  # loading a copy of the notebook's class would overwrite the original's methods
        return value.__module__ == "__main__" or "<locals>" in value.__qualname__
    return isinstance(value, FunctionType) and not _UNSEEN_READS.isdisjoint(value.__code__.co_names)


class _Frozen(Node):
    def __reduce__(self) -> tuple[Any, ...]:
        """Plain pickle would look for a copied function under its name, and find the original."""
        return _unpacked, _packed(self)


def _packed(node: Node) -> tuple[bytes, list[Any], str, Place | None]:
    stream = io.BytesIO()
    packer = _Packer(stream)
    packer.shared = []
    packer.dump(node.value)
    return stream.getvalue(), packer.shared, node.text, node.place


def _unpacked(packed: bytes, shared: list[Any], text: str, place: Place | None) -> Node:
    unpacker = _Unpacker(io.BytesIO(packed))
    unpacker.shared = shared
    return _Frozen("constant", unpacker.load(), text=text, place=place)


def frozen(node: Node) -> Node:
    """What can be imported stays itself, as does what cannot be copied. `foreign.evaluate` notices if those change."""
    if node.kind != "constant" or np.isscalar(node.value):
        return node
    try:
        return _unpacked(*_packed(node))
    except Exception:  # it holds a lock or a connection, or has pickling code of its own
        return node
