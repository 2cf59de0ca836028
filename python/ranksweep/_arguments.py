"""The arguments of a call, and its results."""

import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ranksweep._arrays import Array, DeviceArray, NumpyArray
from ranksweep._errors import MisuseError
from ranksweep._framework import Framework
from ranksweep._workload import Input, Output


def _items(container: Any) -> Iterable[Any] | None:
    if isinstance(container, Mapping):
        return container.values()
    return container if isinstance(container, list | tuple) else None


@dataclass
class Copies:
    """All variants use the same copies, since the address can change a time by some percent."""

    by_slot: list[Array]
    holder: object = None
    """The token of the argument whose data they hold."""


SharedCopies = MutableMapping[Hashable, Copies]


class Argument:
    """One array among a workload's inputs, and its copy in each slot."""

    def __init__(
        self, position: int, declared: Input | Output, array: Array, shared: SharedCopies
    ) -> None:
        self.position = position
        self.declared = declared
        self.is_output = isinstance(declared, Output)
        self.is_overwritten = isinstance(declared, Input) and declared.overwritten
        self.is_written = self.is_output or self.is_overwritten
        # A check must leave the user's own data as it was: another variant or case may use it.
        self.original = array.clone() if declared.bound else array
        self._token = object()
        self._copies = Copies([array], self._token) if declared.bound else Copies([])
        if not (declared.bound or declared.allocate) and (layout := array.layout()):
            self._copies = shared.setdefault((position, layout), self._copies)

    def in_slot(self, slot: int) -> Array:
        return self._copies.by_slot[0 if self.declared.bound else slot]

    def extend(self, slots: int, framework: Framework) -> None:
        if self.declared.bound:
            return
        self._copies.holder = None
        allocate = self.declared.allocate
        while len(self._copies.by_slot) < slots:
            copy = framework.array(allocate()) if allocate else self.original.clone()
            if allocate and str(copy) != str(self.original):
                raise MisuseError(allocate, f"must return an array of {self.original}")
            assert copy is not None
            self._copies.by_slot.append(copy)

    def used(self, slots: int) -> list[Array]:
        return self._copies.by_slot[:slots]

    def refresh(self, slots: int) -> None:
        if self.is_overwritten or self._copies.holder is not self._token:
            self.restore(slots)

    def restore(self, slots: int) -> None:
        for copy in self.used(slots):
            copy.copy_from(self.original)
        self._copies.holder = self._token


def arguments_of(
    inputs: Iterable[Any], framework: Framework, set_up: Callable[..., object], shared: SharedCopies
) -> list[Argument]:
    arguments = []
    for position, given in enumerate(inputs):
        declared = given if isinstance(given, Input | Output) else Input(given)
        array = framework.array(declared.array)
        if array is None:
            holds_arrays = any(map(framework.array, _items(given) or ()))
            if declared is given or holds_arrays:
                kind = type(declared.array).__name__
                raise MisuseError(
                    set_up, f"gave a {kind} as input {position}; give each array itself"
                )
        elif isinstance(array, DeviceArray) and not (declared.bound or declared.allocate):
            raise MisuseError(set_up, f"must give input {position} `allocate` or `bound`")
        else:
            arguments.append(Argument(position, declared, array, shared))
    return arguments


def arrays_in(returned: Any, framework: Framework, function: Callable[..., object]) -> list[Array]:
    """What `function` has returned, in order, however it is nested."""
    if returned is None:
        return []
    if (items := _items(returned)) is not None:
        return [array for item in items for array in arrays_in(item, framework, function)]
    if isinstance(returned, numbers.Number | np.generic):
        return [NumpyArray(np.array(returned))]
    if (array := framework.array(returned)) is not None:
        return [array]
    kind = type(returned).__name__
    raise MisuseError(function, f"returned a {kind}; return an array, several, or nothing")
