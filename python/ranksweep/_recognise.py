"""Tells what kind of array an object of the user's is."""

import sys
from typing import Any

import numpy as np

from ranksweep import _engine
from ranksweep._arrays import Array, DeviceArray, NumpyArray, UnreadableError
from ranksweep._trees import attributes_of


def has_cuda_interface(thing: Any) -> bool:
    name = "__cuda_array_interface__"
    return hasattr(type(thing), name) or name in attributes_of(thing)


def array_of(raw: Any, rank: _engine.Rank) -> Array | None:
    """None if it is no array. Raises UnreadableError for one that the harness cannot handle."""
    if isinstance(raw, np.ndarray):
        if hasattr(raw, "mask"):
            raise UnreadableError("a masked array; use its data and its mask as two arrays")
        return NumpyArray(raw)
    if "torch" in sys.modules and isinstance(raw, sys.modules["torch"].Tensor):
        from ranksweep._torch_arrays import TorchArray

        return TorchArray.of(raw, rank.gpu)
    if not has_cuda_interface(raw):
        return None
    if rank.gpu is None:
        raise UnreadableError("an array on a GPU, but this is a CPU rank; use --backend cuda")
    return DeviceArray.of(raw, rank)
