"""The few things that the harness does to a user's arrays, whichever library they are from."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranksweep import _engine

Values = NDArray[np.float64]


class Array(ABC):
    def __init__(self, raw: Any, type_name: str, shape: tuple[int, ...]) -> None:
        self.raw = raw
        self.shape = tuple(shape)
        self.type_name = type_name
        self.rounds_as = "int64"
        """The engine's name for the type. What it does not know, it compares exactly."""
        parts = {"complex32": "fp16", "complex64": "fp32", "complex128": "fp64"}
        try:
            self.type_name = self.rounds_as = _engine.data_type(type_name)
        except ValueError:
            self.rounds_as = parts.get(type_name, self.rounds_as)

    def __str__(self) -> str:
        return f"{self.type_name}{list(self.shape)}"

    @property
    def is_floating(self) -> bool:
        return "int" not in self.rounds_as

    def overlaps(self, other: "Array") -> bool:
        (start, size), (other_start, other_size) = self.extent(), other.extent()
        return start < other_start + other_size and other_start < start + size

    def layout(self) -> Hashable:
        """Equal for arrays whose clones can stand in for each other; None if no other's can."""
        return None

    @abstractmethod
    def extent(self) -> tuple[int, int]:
        """Its lowest address, and the bytes from there to its end."""

    @abstractmethod
    def clone(self) -> "Array":
        """With the same strides, since a kernel's time depends on them."""

    @abstractmethod
    def copy_from(self, other: "Array") -> None: ...

    @abstractmethod
    def write(self, values: NDArray[Any] | float) -> None: ...

    @abstractmethod
    def read(self) -> Values:
        """In row-major order; a complex number is two values."""


def extent_of(address: int, shape: Any, strides: Any, item_bytes: int) -> tuple[int, int]:
    if 0 in shape:
        return address, 0
    reaches = [(count - 1) * stride for count, stride in zip(shape, strides, strict=True)]
    return address + sum(min(0, reach) for reach in reaches), sum(map(abs, reaches)) + item_bytes


class NumpyArray(Array):
    def __init__(self, raw: NDArray[Any]) -> None:
        super().__init__(raw, raw.dtype.name, raw.shape)

    def layout(self) -> Hashable:
        return self.raw.dtype.str, self.shape, self.raw.strides, self.raw.ctypes.data % 64

    def extent(self) -> tuple[int, int]:
        return extent_of(self.raw.ctypes.data, self.shape, self.raw.strides, self.raw.itemsize)

    def clone(self) -> Array:
        start, size = self.extent()
        # At the same place in a cache line, on which the time of a vector loop depends.
        memory = np.empty(size + 64, np.uint8)
        offset = (start - memory.ctypes.data) % 64 + self.raw.ctypes.data - start
        copy = NumpyArray(np.ndarray(self.shape, self.raw.dtype, memory, offset, self.raw.strides))
        copy.copy_from(self)
        return copy

    def copy_from(self, other: Array) -> None:
        np.copyto(self.raw, other.raw if isinstance(other, NumpyArray) else other.read())

    def write(self, values: NDArray[Any] | float) -> None:
        np.copyto(self.raw, values, casting="unsafe")

    def read(self) -> Values:
        wide = np.complex128 if np.iscomplexobj(self.raw) else np.float64
        return np.array(self.raw, wide, order="C", ndmin=1).view(np.float64)


class DeviceArray(Array):
    """Anything with a contiguous __cuda_array_interface__. Only its library could allocate another,
    so its clone is a NumPy array."""

    def __init__(self, raw: Any, rank: _engine.Rank) -> None:
        interface = raw.__cuda_array_interface__
        self._dtype = np.dtype(interface["typestr"])
        super().__init__(raw, self._dtype.name, interface["shape"])
        self._rank = rank
        self._address: int = interface["data"][0]
        if interface.get("strides") not in (None, self._on_host().strides):
            raise TypeError(f"a {type(raw).__name__} must be contiguous")

    def _on_host(self) -> NDArray[Any]:
        return np.empty(self.shape, self._dtype)

    def extent(self) -> tuple[int, int]:
        return self._address, self._on_host().nbytes

    def clone(self) -> Array:
        copy = self._on_host()
        self._rank.download(copy.ctypes.data, self._address, copy.nbytes)
        return NumpyArray(copy)

    def copy_from(self, other: Array) -> None:
        self.write(other.raw if isinstance(other, NumpyArray) else other.clone().raw)

    def write(self, values: NDArray[Any] | float) -> None:
        staged = self._on_host()
        NumpyArray(staged).write(values)
        self._rank.upload(self._address, staged.ctypes.data, staged.nbytes)

    def read(self) -> Values:
        return self.clone().read()
