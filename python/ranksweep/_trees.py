"""Lists, dicts and dataclasses of arrays, nested in any way."""

import copy
import dataclasses
import sys
from collections.abc import Callable, Mapping
from typing import Any

Path = tuple[Any, ...]
Children = tuple[dict[Any, Any], Callable[[dict[Any, Any]], Any]]
"""A container's items by their keys, and a function that makes a like one of other items."""

DESCEND: Any = object()


def attributes_of(thing: Any) -> dict[str, Any]:
    """Unlike `vars`, it runs none of the object's own code, such as a lazy module's loading."""
    has_any = type(thing).__dictoffset__ != 0 and not issubclass(type(thing), type)
    return object.__getattribute__(thing, "__dict__") if has_any else {}


def _with_items(node: Any, items: dict[Any, Any]) -> Any:
    rebuilt = copy.copy(node) if isinstance(node, dict) else {}
    for key, item in items.items():
        rebuilt[key] = item
    return rebuilt


def _with_sequence(node: Any, items: list[Any]) -> Any:
    """A subclass may have a constructor of any form, so that is not called."""
    if isinstance(node, list):
        rebuilt: Any = copy.copy(node)
        rebuilt[:] = items
        return rebuilt
    # torch's named results are tuples that only their own type can make.
    kind = type(node)
    rebuilt = kind(items) if hasattr(kind, "n_fields") else tuple.__new__(kind, items)
    attributes_of(rebuilt).update(attributes_of(node))
    return rebuilt


def _with_fields(node: Any, fields: dict[str, Any]) -> Any:
    rebuilt = copy.copy(node)
    for name, value in fields.items():
        object.__setattr__(rebuilt, name, value)
    return rebuilt


def _children(node: Any) -> Children | None:
    if isinstance(node, Mapping):
        return dict(node), lambda items: _with_items(node, items)
    if isinstance(node, list | tuple):
        return dict(enumerate(node)), lambda items: _with_sequence(node, list(items.values()))
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        names = [field.name for field in dataclasses.fields(node) if hasattr(node, field.name)]
        return {name: getattr(node, name) for name in names}, lambda new: _with_fields(node, new)
    if "torch" in sys.modules:
        from ranksweep._torch_trees import children_of

        return children_of(node)
    return None


def is_container(node: Any) -> bool:
    return _children(node) is not None


def walk(node: Any, visit: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """Returns the tree with each node replaced by what `visit` returns for it.

    Where that is DESCEND, the node's children are visited. A container in which nothing is replaced
    stays the same object.
    """
    replacement = visit(path, node)
    if replacement is not DESCEND:
        return replacement
    if (found := _children(node)) is None:
        return node
    items, rebuild = found
    replaced = {key: walk(item, visit, (*path, key)) for key, item in items.items()}
    return node if all(replaced[key] is items[key] for key in items) else rebuild(replaced)


def leaves(node: Any, path: Path = ()) -> list[tuple[Path, Any]]:
    if (found := _children(node)) is None:
        return [(path, node)]
    return [leaf for key, item in found[0].items() for leaf in leaves(item, (*path, key))]


def subscripts(path: Path) -> str:
    return "".join(f"[{key!r}]" for key in path)
