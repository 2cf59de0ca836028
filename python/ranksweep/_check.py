"""Draws new inputs, and reads the results and the expected values for the engine to compare."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ranksweep._arguments import arrays_in
from ranksweep._arrays import Array, Values
from ranksweep._calls import Calls
from ranksweep._case import PlannedCase
from ranksweep._errors import Skip
from ranksweep._workload import Input, Tolerance


@dataclass
class Result:
    type_name: str
    rounds_as: str
    shape: tuple[int, ...]
    values: Values
    expected: Values | None = None
    tolerance: Tolerance | None = None

    @staticmethod
    def of(array: Array) -> "Result":
        values = array.read()
        is_complex = values.size > math.prod(array.shape)
        shape = (*array.shape, 2) if is_complex else array.shape
        return Result(array.type_name, array.rounds_as, shape, values)


@dataclass
class Inspection:
    results: list[Result] = field(default_factory=list)
    error: str = ""
    why_unchecked: str = ""


class CheckedCalls(Calls):
    """What the engine's `Callable` stands for."""

    _inputs: Sequence[Array] = ()
    """Copies of the arguments, from before the replay."""
    _is_first_round = True
    _reference: Calls | None = None
    """The variant that the workload names as its reference."""

    def read_results(self) -> list[Result]:
        return [Result.of(array) for array in self.results()]

    def prepare_check(self, round_number: int) -> None:
        with self.launch.allow_compiling():
            self._prepare(round_number)

    def inspect(self) -> Inspection:
        with self.launch.allow_compiling():
            return self._inspect()

    def _prepare(self, round_number: int) -> None:
        self._is_first_round = round_number == 1
        self.refresh()
        arrays = [arg.in_slot(self.last_slot) for arg in self.arguments]
        inputs = [arg.in_slot(self.last_slot) for arg in self.arguments if not arg.is_output]
        for result in self.results() if self.workload.reference is not None else []:
            if not any(map(result.overlaps, inputs)):
                # Any integer may be a right answer, but not another one in each round.
                result.write(math.nan if result.is_floating else 101 + round_number)

        self.launch.seed(round_number)
        generator = np.random.default_rng(np.random.randint(1 << 62))
        for argument, array in zip(self.arguments, arrays, strict=True):
            if not isinstance(argument.declared, Input):
                continue
            if argument.declared.fill is not None:
                argument.declared.fill(array.raw)
            elif array.is_floating:
                wide = np.float64 if array.rounds_as == "fp64" else np.float32
                array.write(generator.standard_normal(array.shape, wide))
        self._inputs = [array.clone() for array in arrays]

    def _inspect(self) -> Inspection:
        error = self._changed_input() if self._is_first_round else ""
        if self.workload.reference is None:
            return Inspection(error=error)
        # Before the reference runs, which may use the same memory.
        arrays = self.results()
        if (decode := self.workload.decode) is not None:
            arrays = arrays_in(decode(*(array.raw for array in arrays)), self._framework, decode)
        results = [Result.of(array) for array in arrays]
        self.launch.switch_context(None)
        try:
            expected = self._expected()
        except Skip as skip:
            return Inspection(error=error, why_unchecked=f"its reference skips this case: {skip}")

        if [array.shape for array in arrays] != [array.shape for array in expected]:
            got, wanted = (", ".join(map(str, side)) or "nothing" for side in (arrays, expected))
            return Inspection(error=f"the call gives {got}, and the reference {wanted}")
        for result, array, tolerance in zip(
            results, expected, self._tolerances(results), strict=True
        ):
            result.expected, result.tolerance = array.read(), tolerance
            if result.expected.size != result.values.size:
                return Inspection(error="only one of the call and the reference is complex")
        return Inspection(results, error)

    def _changed_input(self) -> str:
        for argument, before in zip(self.arguments, self._inputs, strict=True):
            if argument.is_written:
                continue
            now = argument.in_slot(self.last_slot).read()
            if not np.array_equal(now, before.read(), equal_nan=True):
                return (
                    f"the call changed input {argument.position} ({before}); if that is meant, "
                    "give it as Input(..., overwritten=True)"
                )
        return ""

    def _tolerances(self, results: list[Result]) -> list[Tolerance | None]:
        given = self.workload.tolerance
        if isinstance(given, Tolerance | None):
            return [given] * len(results)
        if len(given) != len(results):
            raise self._misuse(f"has {len(given)} tolerances for {len(results)} results")
        return list(given)

    def _expected(self) -> list[Array]:
        reference = self.workload.reference
        assert reference is not None
        if isinstance(reference, str):
            return self._results_of_variant(reference)
        arguments: list[Any] = list(self.workload.inputs)
        written = []
        for argument, copy in zip(self.arguments, self._inputs, strict=True):
            arguments[argument.position] = copy.raw
            if argument.is_written:
                written.append(copy)
        return arrays_in(reference(*arguments), self._framework, reference) or written

    def _results_of_variant(self, name: str) -> list[Array]:
        """It is set up afresh, so it need not be among the variants that run."""
        if self._reference is None:
            params = {**self.case.params, **self.benchmark.variants[name].default_tunables()}
            case = PlannedCase(self.case.backend, self.case.world_size, params)
            if reason := self.benchmark.skip_reason(name, case):
                raise Skip(reason)
            self._reference = Calls(self.launch, self.benchmark, name, params, {})
            self._reference.bind(1, 1)
        reference = self._reference
        reference.refresh()
        ours = [c for a, c in zip(self.arguments, self._inputs, strict=True) if not a.is_output]
        theirs = [arg.in_slot(0) for arg in reference.arguments if not arg.is_output]
        if [array.shape for array in ours] != [array.shape for array in theirs]:
            raise self._misuse(f"and its reference {name} must have inputs of the same shapes")
        for source, target in zip(ours, theirs, strict=True):
            target.copy_from(source)
        reference.call(0)
        return reference.results()

    def close(self) -> None:
        self._inputs = ()
        if self._reference is not None:
            self._reference.close()
        super().close()
