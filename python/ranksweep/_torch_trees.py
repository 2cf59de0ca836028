"""The containers that only torch knows."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import is_traceable_wrapper_subclass


def children_of(node: Any) -> tuple[dict[Any, Any], Callable[..., Any]] | None:
    """The inner tensors of a subclass such as DTensor, or the items of what pytree knows."""
    if is_traceable_wrapper_subclass(node):
        return _inner_tensors(node)
    if (known := _pytree.SUPPORTED_NODES.get(type(node))) is None:
        return None
    items, context = known.flatten_fn(node)
    return dict(enumerate(items)), lambda new: known.unflatten_fn(list(new.values()), context)


def _inner_tensors(wrapper: Any) -> tuple[dict[Any, Any], Callable[..., Any]]:
    names, context = wrapper.__tensor_flatten__()

    @torch.inference_mode(False)
    def rebuild(inner: dict[str, Any]) -> Any:
        made = type(wrapper).__tensor_unflatten__(inner, context, wrapper.size(), wrapper.stride())
        return made.requires_grad_(wrapper.requires_grad)

    return {name: getattr(wrapper, name) for name in names}, rebuild
