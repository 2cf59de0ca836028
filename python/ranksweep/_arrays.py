"""The few things that the harness does to a user's arrays, whichever library they are from."""

import ctypes
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ranksweep import _engine

Index = tuple[int | slice, ...]

HOST_PART = 1 << 18
"""Arrays are read in parts of at most this many elements, so that a check needs little memory."""
GPU_PART = 1 << 23
CACHE_LINE = 64
BF16_EPSILON = 2.0**-7

# The epsilon of each floating-point type, and the distance between its smallest numbers. GPUs may
# flush those of bf16 and fp32 to zero. All other types are compared exactly.
_PRECISIONS = {
    "float64": (2.0**-52, 2.0**-1022),
    "float32": (2.0**-23, 2.0**-126),
    "float16": (2.0**-10, 2.0**-24),
    "bfloat16": (BF16_EPSILON, 2.0**-126),
    "float8_e4m3fn": (2.0**-3, 2.0**-9),
    "float8_e4m3fnuz": (2.0**-3, 2.0**-10),
    "float8_e5m2": (2.0**-2, 2.0**-16),
    "float8_e5m2fnuz": (2.0**-2, 2.0**-17),
}
_PARTS_OF_COMPLEX = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


class UnreadableError(Exception):
    """Says what kind of array cannot be copied or read, and how to get one that can."""


class Array(ABC):
    """A strided view of memory. `raw` is the user's own object."""

    on_gpu = False

    def __init__(self, raw: Any, dtype: str, shape: Any, strides: Any, item_bytes: int) -> None:
        self.raw = raw
        self.dtype = dtype
        self.shape: tuple[int, ...] = tuple(shape)
        self.strides: tuple[int, ...] = tuple(strides)
        """In bytes."""
        self.item_bytes = item_bytes
        self.size = math.prod(self.shape)
        self.is_complex = dtype in _PARTS_OF_COMPLEX
        self.epsilon, self.underflow = _PRECISIONS.get(_PARTS_OF_COMPLEX.get(dtype, dtype), (0, 0))

    @property
    def type_name(self) -> str:
        with suppress(ValueError):
            return _engine.data_type(self.dtype)
        return self.dtype

    def __str__(self) -> str:
        return f"{self.type_name}{list(self.shape)}"

    def extent(self) -> tuple[int, int]:
        """Its lowest address, and the bytes from there to its end."""
        if self.size == 0:
            return self.address, 0
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        start = self.address + sum(min(0, reach) for reach in reaches)
        return start, sum(map(abs, reaches)) + self.item_bytes

    def overlaps(self, other: "Array") -> bool:
        (start, size), (other_start, other_size) = self.extent(), other.extent()
        return start < other_start + other_size and other_start < start + size

    def compact(self) -> "Array":
        """Without the repeats of an expanded array, which could not be written to."""
        if 0 not in self.strides:
            return self
        return self[tuple(slice(1 if stride == 0 else None) for stride in self.strides)]

    def parts(self, most: int | None = None) -> Iterator[Index]:
        """Covers the array in row-major order, in whole rows where a row is not too long."""
        most = most or (GPU_PART if self.on_gpu else HOST_PART)
        if self.size <= most:
            yield ()
            return
        axis = next(n for n in range(len(self.shape)) if math.prod(self.shape[n + 1 :]) <= most)
        step = most // math.prod(self.shape[axis + 1 :])
        for outer in np.ndindex(self.shape[:axis]):
            for start in range(0, self.shape[axis], step):
                yield (*outer, slice(start, start + step))

    def parts_on_host(self) -> Iterator[NDArray[np.float64]]:
        numbers = self.numbers()
        for part in numbers.parts(HOST_PART):
            yield np.ascontiguousarray(numbers[part].read("float64")).ravel()

    def read_on_host(self) -> NDArray[Any]:
        """All its values, in a type that NumPy has."""
        wide = "complex128" if self.is_complex else "float64" if self.epsilon else None
        values = self.read(wide)
        return np.asarray(values if library_of(values) is np else values.cpu())

    def has_same_bits(self, other: "Array") -> bool:
        ours, theirs = self.bits(), other.bits()
        return all(bool((a == b).all()) for a, b in read_together([ours, theirs], None))

    def poison(self, round_number: int) -> None:
        """Any integer may be a right answer, but not another one in each round."""
        integer = round_number % 2 if self.dtype == "bool" else 101 + round_number
        self.compact().write(math.nan if self.epsilon else integer)

    def owner(self) -> Any:
        """The object that lives as long as its memory does; None if that is not known."""
        return None

    @property
    @abstractmethod
    def address(self) -> int:
        """Of its first element."""

    @abstractmethod
    def __getitem__(self, index: Index) -> "Array": ...

    @abstractmethod
    def numbers(self) -> "Array":
        """A view in which a complex number is two real ones."""

    @abstractmethod
    def bits(self) -> "Array":
        """A view as integers."""

    @abstractmethod
    def read(self, dtype: str | None) -> Any:
        """Its values as a NumPy array or a tensor, which is on the host unless it is large."""

    @abstractmethod
    def write(self, values: Any) -> None:
        """Takes a number, a NumPy array, or what `read` gives."""

    @abstractmethod
    def copy_from(self, other: "Array") -> None: ...

    @abstractmethod
    def snapshot(self, dtype: str | None = None) -> "Array":
        """A contiguous copy."""

    @abstractmethod
    def alias(self) -> "Array":
        """A new object with the same data, to which no gradient is attached."""


class MovableArray(Array):
    """An array of a library in which the harness can allocate."""

    @abstractmethod
    def memory(self, size: int) -> "MovableArray":
        """The flat bytes from its lowest address on."""

    @abstractmethod
    def placement(self) -> tuple[Hashable, int]:
        """The kind of its memory, and how far it lies past an aligned address."""

    @abstractmethod
    def new_memory(self) -> "MovableArray":
        """As many bytes as this one's, with the same placement, since times depend on that."""

    @abstractmethod
    def view_in(self, memory: "MovableArray", offset: int) -> Array:
        """A like array, whose first element is `offset` bytes into `memory`."""


def read_together(arrays: list[Array], dtype: str | None) -> Iterator[list[Any]]:
    """Reads arrays of one shape a part at a time, all in one library and on one device."""
    first = arrays[0]
    are_alike = all((type(a), a.on_gpu) == (type(first), first.on_gpu) for a in arrays)
    for part in first.parts(None if are_alike else HOST_PART):
        values = [array[part].read(dtype) for array in arrays]
        yield values if are_alike else [np.asarray(own) for own in values]


def library_of(values: Any) -> Any:
    return np if isinstance(values, np.ndarray | np.generic) else sys.modules["torch"]


class NumpyArray(MovableArray):
    def __init__(self, raw: NDArray[Any]) -> None:
        super().__init__(raw, raw.dtype.name, raw.shape, raw.strides, raw.itemsize)
        if raw.dtype.kind not in "biu" and not self.epsilon:
            raise UnreadableError(f"an array of {raw.dtype}; convert it to a common numeric type")
        self._data = np.asarray(raw)

    @property
    def address(self) -> int:
        return self._data.ctypes.data

    def owner(self) -> Any:
        root = self.raw if self.raw.base is None else self.raw.base
        return root if isinstance(root, np.ndarray) and root.flags.owndata else None

    def __getitem__(self, index: Index) -> Array:
        return NumpyArray(self._data[(*index, ...)])

    def numbers(self) -> Array:
        if not self.is_complex:
            return self
        strides = (*self.strides, self.item_bytes // 2)
        return NumpyArray(as_strided(self._data.real, (*self.shape, 2), strides))

    def bits(self) -> Array:
        numbers = self.numbers()
        return NumpyArray(np.asarray(numbers.raw).view(f"i{numbers.item_bytes}"))

    def read(self, dtype: str | None) -> Any:
        return np.asarray(self._data, dtype)

    def write(self, values: Any) -> None:
        np.copyto(self._data, np.asarray(values), casting="unsafe")

    def copy_from(self, other: Array) -> None:
        is_numpy = isinstance(other, NumpyArray)
        self.write(other.raw if is_numpy else other.read_on_host())

    def snapshot(self, dtype: str | None = None) -> Array:
        return NumpyArray(np.array(self._data, dtype, order="C"))

    def alias(self) -> Array:
        return self

    def memory(self, size: int) -> MovableArray:
        block = (ctypes.c_uint8 * size).from_address(self.extent()[0])
        return NumpyArray(np.ctypeslib.as_array(block))

    def placement(self) -> tuple[Hashable, int]:
        return "numpy", self.address % CACHE_LINE

    def new_memory(self) -> MovableArray:
        block = np.empty(self.size + CACHE_LINE, np.uint8)
        return NumpyArray(block[(self.address - block.ctypes.data) % CACHE_LINE :][: self.size])

    def view_in(self, memory: MovableArray, offset: int) -> Array:
        view = np.ndarray(self.shape, self.raw.dtype, memory.raw, offset, self.strides)
        return NumpyArray(view if type(self.raw) is np.ndarray else self.raw.__array_wrap__(view))


class DeviceArray(Array):
    """Anything with a __cuda_array_interface__. It is read and written through the host, and its
    snapshot is a NumPy array, since only its own library could allocate another."""

    on_gpu = True

    def __init__(self, raw: Any, rank: _engine.Rank, address: int, layout: Array) -> None:
        """`layout` has its type, shape and strides, and no memory."""
        super().__init__(raw, layout.dtype, layout.shape, layout.strides, layout.item_bytes)
        self._rank, self._address, self._layout = rank, address, layout

    @staticmethod
    def of(raw: Any, rank: _engine.Rank) -> "DeviceArray":
        interface = raw.__cuda_array_interface__
        shape, one = interface["shape"], np.empty(1, interface["typestr"])
        dense = [one.itemsize * math.prod(shape[n + 1 :]) for n in range(len(shape))]
        layout = NumpyArray(as_strided(one, shape, interface.get("strides") or dense))
        return DeviceArray(raw, rank, interface["data"][0], layout)

    def _view(self, layout: Array) -> Array:
        address = self._address + layout.address - self._layout.address
        return DeviceArray(self.raw, self._rank, address, layout)

    def _download(self) -> Array:
        start, size = self.extent()
        memory = NumpyArray(np.empty(size, np.uint8))
        self._rank.download(memory.address, start, size)
        assert isinstance(self._layout, NumpyArray)
        return self._layout.view_in(memory, self._address - start)

    @property
    def address(self) -> int:
        return self._address

    def __getitem__(self, index: Index) -> Array:
        return self._view(self._layout[index])

    def numbers(self) -> Array:
        return self._view(self._layout.numbers())

    def bits(self) -> Array:
        return self._view(self._layout.bits())

    def read(self, dtype: str | None) -> Any:
        return self._download().read(dtype)

    def write(self, values: Any) -> None:
        staged = self._download()
        staged.write(values)
        self._rank.upload(self.extent()[0], *staged.extent())

    def copy_from(self, other: Array) -> None:
        self.write(other.read_on_host())

    def snapshot(self, dtype: str | None = None) -> Array:
        return self._download().snapshot(dtype)

    def alias(self) -> Array:
        return self.snapshot()
