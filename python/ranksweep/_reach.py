"""Finds the arrays that a call can reach besides its inputs, such as a module's weights."""

import gc
import sys
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ranksweep._errors import is_users_file
from ranksweep._recognise import has_cuda_interface
from ranksweep._trees import attributes_of

_MOST_OBJECTS = 200_000
_ATOMS = {str, bytes, int, float, bool, type(None)}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):
            yield constant


def _is_users(module: Any) -> bool:
    if not issubclass(type(module), ModuleType):
        return False
    own = attributes_of(module)
    return own.get("__name__") == "__main__" or is_users_file(own.get("__file__") or "<none>")


def _named_by(function: FunctionType) -> list[Any]:
    """What it has captured, and the global variables that the user's own code names."""
    found = [function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function)]
    path = function.__code__.co_filename
    if function.__module__ == "__main__" or is_users_file(path):
        names = set(_names_in(function.__code__))
        named = [function.__globals__.get(name) for name in names]
        found += named + [vars(own).get(name) for own in filter(_is_users, named) for name in names]
    return found


def _referents(thing: Any) -> list[Any]:
    kind = type(thing)
    if kind is FunctionType:
        return _named_by(thing)
    if kind is weakref.ref:
        return [thing()]
    if kind is ContextVar:
        return [thing.get(None)]
    if issubclass(kind, type):
        is_users = _is_users(sys.modules.get(thing.__module__))
        return [*vars(thing).values(), *thing.__bases__] if is_users else []
    is_namespace = kind is dict and "__builtins__" in thing
    is_ours = str(kind.__module__).startswith("ranksweep.")
    if is_namespace or is_ours or issubclass(kind, ModuleType | FrameType):
        return []
    return gc.get_referents(thing)


def reachable_arrays(roots: list[Any], on_gpu: bool) -> list[Any]:
    """Follows closures, attributes and containers, and runs none of the user's code."""
    tensor = sys.modules["torch"].Tensor if "torch" in sys.modules else np.ndarray
    seen: dict[int, Any] = {}
    found, queue = [], list(roots)
    for thing in queue:
        if type(thing) in _ATOMS or id(thing) in seen:
            continue
        seen[id(thing)] = thing
        if issubclass(type(thing), np.ndarray | tensor) or (on_gpu and has_cuda_interface(thing)):
            found.append(thing)
        if len(queue) < _MOST_OBJECTS:
            queue += _referents(thing)
    return found
