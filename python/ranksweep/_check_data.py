"""The data that the rounds of a check give to the call and to its reference."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from ranksweep._arguments import Argument, broadcast
from ranksweep._arrays import BF16_EPSILON, Array, library_of
from ranksweep._calls import Calls
from ranksweep._compare import sample_of, wide_type

_CORNER = 8


def _uniform_like(values: Any, seed: int) -> Any:
    """Random numbers between -1 and 1, from a generator that is not the user's."""
    if (library := library_of(values)) is np:
        return np.random.default_rng(seed).uniform(-1, 1, values.shape)
    generator = library.Generator(values.device).manual_seed(seed)
    return library.empty_like(values).uniform_(-1, 1, generator=generator)


@np.errstate(all="ignore")
def _rewrite(array: Array, seed: int, change: Callable[[Any, Any], Any]) -> None:
    """Replaces its values with `change(values, random numbers between -1 and 1)`."""
    numbers, seeds = array.numbers(), count(seed << 20)
    for part in numbers.parts():
        values = numbers[part].read(wide_type(array))
        numbers[part].write(change(values, _uniform_like(values, next(seeds))))


def _round_otherwise(array: Array, seed: int) -> None:
    """Moves about half of its values to a neighbour in their type, within their range."""
    # No arithmetic rounds to fp8, and the values of a mask or of signs were never rounded.
    if array.epsilon > BF16_EPSILON or (array.size > 1 and len(set(abs(sample_of(array)))) == 1):
        return
    # A sum in a wide type rounds many times, while it takes the same inputs.
    amplitude = array.epsilon * (0.75 if array.epsilon > 1e-4 else 8)

    def change(values: Any, noise: Any) -> Any:
        xp = library_of(values)
        largest = float(xp.nan_to_num(abs(values), nan=0.0, posinf=0.0).max())
        moved = (values * (1 + amplitude * noise)).clip(-largest, largest)
        return xp.where(xp.isfinite(values), moved, values)

    _rewrite(array, seed, change)


def _is_one_value(array: Array) -> bool:
    sample = sample_of(array)
    if sample.size and not (np.isfinite(sample[0]) and (sample == sample[0]).all()):
        return False
    return all((part == part[0]).all() for part in array.parts_on_host())


def _has_order(array: Array) -> bool:
    """Whether it looks like a sorted vector, or a symmetric or triangular matrix."""
    sizes = [size for size in array.shape if size > 1]
    if len(sizes) > 2 or (len(sizes) == 2 and sizes[0] != sizes[1]):
        return False
    corner = array[(slice(_CORNER),) * len(array.shape)].read_on_host().real.squeeze()
    if len(sizes) < 2:
        line = corner.ravel()
        return bool((line[1:] >= line[:-1]).all() or (line[1:] <= line[:-1]).all())
    upper = np.triu_indices(len(corner), 1)
    above, below = corner[upper], corner.T[upper]
    return bool((above == above[0]).all() or (below == below[0]).all() or np.allclose(above, below))


def _rows(array: Array, *rows: int | None) -> Array:
    """A slice along its first axis that is longer than 1."""
    axis = next(axis for axis, size in enumerate(array.shape) if size > 1)
    return array[(*[slice(None)] * axis, slice(*rows))]


def _roll(target: Array, source: Array) -> None:
    _rows(target, 1, None).copy_from(_rows(source, -1))
    _rows(target, 1).copy_from(_rows(source, -1, None))


def _repeat(target: Array, source: Array) -> None:
    """Each row of the first half twice, which keeps their order and changes their sum."""
    size = next(size for size in source.shape if size > 1)
    _rows(target, 0, None, 2).copy_from(_rows(source, (size + 1) // 2))
    _rows(target, 1, None, 2).copy_from(_rows(source, size // 2))


class TimedData:
    """The user's own data."""

    is_timed = True
    is_in_domain = True
    """Whether a right call must agree with its reference on this data."""

    def __init__(self, calls: Calls, round_number: int) -> None:
        self.calls = calls
        self.round_number = round_number
        self._inputs = [a for a in calls.arguments.all if not (a.is_output or a.is_constant)]
        self._floating = [argument for argument in self._inputs if argument.given.epsilon]

    def _target(self, argument: Argument) -> Array:
        return argument.in_slot(self.calls.last_slot).compact()

    @property
    def has_floating_inputs(self) -> bool:
        return bool(self._floating)

    def load(self, rounding: int = 0) -> None:
        """Gives it to the last call of a replay, and poisons that call's outputs.

        Each `rounding` above 0 is another one of the same data.
        """
        arguments, slot = self.calls.arguments, self.calls.last_slot
        for buffer in arguments.buffers:
            buffer.restore(slot)
        for tensor in arguments.with_gathered_gradients(slot):
            tensor.grad = None
        has_bound_output = False
        for output in arguments.all:
            if output.is_output and not output.is_constant:
                target = self._target(output)
                if not any(target.overlaps(self._target(other)) for other in self._inputs):
                    target.poison(self.round_number)
                    has_bound_output |= output.declared.bound
        # It may clear an output that the call adds to.
        if has_bound_output and self.calls.workload.reset:
            self.calls.workload.reset()
        self._change()
        for number, argument in enumerate(self._floating if rounding else []):
            _round_otherwise(self._target(argument), rounding * len(self._floating) + number)

    def _change(self) -> None:
        pass


class RolledData(TimedData):
    """The same rows in another order, which keeps what holds for each row and for all values.

    All inputs and all ranks roll alike, so inputs that belong together stay so. An input with a
    `fill` gets its data from that, and one that is all one value gets random values near it.
    """

    is_timed = False

    def __init__(self, calls: Calls, round_number: int) -> None:
        super().__init__(calls, round_number)
        self._filled = [argument for argument in self._inputs if argument.fill]
        unfilled = [argument for argument in self._floating if not argument.fill]
        uniform = [argument for argument in unfilled if _is_one_value(argument.original)]
        self.is_in_domain = len(uniform) == len(unfilled)
        self._drawn = [arg for arg in uniform if self.is_in_domain or arg.original.size > 1]
        self._rolled = [a for a in unfilled if a not in uniform and not _has_order(a.original)]
        self._kept: list[Array] | None = None

    def describe(self) -> str:
        drawn = ", ".join(argument.name for argument in self._drawn)
        return f"{drawn}, which is all one value, varies" if drawn else "its rows are rearranged"

    @property
    def differs(self) -> bool:
        return bool(self._filled or self._drawn or self._rolled)

    def fill(self) -> None:
        """Collective. A `fill` may have a generator of its own, so its data is kept."""
        if not self._filled:
            return
        self.load()
        self.calls.launch.seed(self.round_number)
        for argument in self._filled:
            assert argument.fill is not None
            argument.fill(argument.in_slot(self.calls.last_slot).raw)
            if argument.is_replicated:
                broadcast(self._target(argument), self.calls.launch.rank)
        self._kept = [self._target(argument).snapshot() for argument in self._filled]

    def _change(self) -> None:
        for argument in self._rolled:
            _roll(self._target(argument), argument.original)
        rank = self.calls.launch.rank
        for number, argument in enumerate(self._drawn):
            # A weight of ones beside real data is the same on all ranks, and should stay so.
            is_own = self.is_in_domain and not argument.is_replicated
            _rewrite(
                self._target(argument),
                (1 + rank.job_rank * is_own) * 1000 + number,
                lambda values, noise: values * (0.75 + noise / 4) + (values == 0) * noise,
            )
        for argument, kept in zip(self._filled, self._kept or [], strict=False):
            self._target(argument).copy_from(kept)


class RepeatedData(TimedData):
    """Half of the rows, each twice. It moves a result that their order does not, such as a sum."""

    is_timed = is_in_domain = False

    def __init__(self, calls: Calls, round_number: int) -> None:
        super().__init__(calls, round_number)
        chosen = self._floating or self._inputs
        self._repeated = [arg for arg in chosen if arg.original.size > 1 and not arg.fill]

    @property
    def differs(self) -> bool:
        return bool(self._repeated)

    def _change(self) -> None:
        for argument in self._repeated:
            _repeat(self._target(argument), argument.original)
