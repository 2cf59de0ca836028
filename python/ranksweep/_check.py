"""New inputs, and what the last call of a replay should make of them. The engine judges."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ranksweep._arguments import arrays_in
from ranksweep._arrays import Array, Values
from ranksweep._case import PlannedCase
from ranksweep._errors import MisuseError, Skip
from ranksweep._workload import Input, Tolerance

if TYPE_CHECKING:
    from ranksweep._calls import Calls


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
    complaint: str = ""
    excuse: str = ""


class Check:
    def __init__(self, calls: "Calls") -> None:
        self._calls = calls
        self._workload = calls.workload
        self._framework = calls.launch.framework
        self._inputs: list[Array] = []
        """Copies of the arguments, from before the replay."""
        self._is_first_round = True
        self._rival: Calls | None = None

        name, variants = self._workload.reference, calls.benchmark._variants
        if isinstance(name, str) and (name not in variants or variants[name] is calls.variant):
            others = ", ".join(other for other, own in variants.items() if own is not calls.variant)
            raise self._misuse(f"has the reference {name!r}; valid: a function, {others}")
        if isinstance(name, str) and (calls.variant.alone or variants[name].alone):
            raise self._misuse(f"cannot be alive together with {name}, so give it a function")

    def _misuse(self, problem: str) -> MisuseError:
        return MisuseError(self._calls.variant.set_up, problem)

    def prepare(self, round_number: int) -> None:
        calls = self._calls
        self._is_first_round = round_number == 1
        calls.refresh()
        arrays = [own.in_slot(calls.last_slot) for own in calls.arguments]
        inputs = [own.in_slot(calls.last_slot) for own in calls.arguments if not own.is_output]
        for result in calls.results() if self._workload.reference is not None else []:
            if not any(map(result.overlaps, inputs)):
                # Any integer may be a right answer, but not another one in each round.
                result.write(math.nan if result.is_floating else 101 + round_number)

        calls.launch.seed(round_number)
        generator = np.random.default_rng(np.random.randint(1 << 62))
        for argument, array in zip(calls.arguments, arrays, strict=True):
            if not isinstance(argument.declared, Input):
                continue
            if argument.declared.fill is not None:
                argument.declared.fill(array.raw)
            elif array.is_floating:
                wide = np.float64 if array.rounds_as == "fp64" else np.float32
                array.write(generator.standard_normal(array.shape, wide))
        self._inputs = [array.clone() for array in arrays]

    def inspect(self) -> Inspection:
        complaint = self._changed_input() if self._is_first_round else ""
        if self._workload.reference is None:
            return Inspection(complaint=complaint)
        # Before the reference runs, which may use the same memory.
        arrays = self._calls.results()
        if (decode := self._workload.decode) is not None:
            arrays = arrays_in(decode(*(own.raw for own in arrays)), self._framework, decode)
        results = [Result.of(array) for array in arrays]
        self._calls.launch.switch_context(None)
        try:
            expected = self._expected()
        except Skip as skip:
            return Inspection(complaint=complaint, excuse=f"its reference skips this case: {skip}")

        if [own.shape for own in arrays] != [own.shape for own in expected]:
            got, wanted = (", ".join(map(str, own)) or "nothing" for own in (arrays, expected))
            return Inspection(complaint=f"the call gives {got}, and the reference {wanted}")
        for result, array, tolerance in zip(
            results, expected, self._tolerances(results), strict=True
        ):
            result.expected, result.tolerance = array.read(), tolerance
            if result.expected.size != result.values.size:
                return Inspection(complaint="only one of the call and the reference is complex")
        return Inspection(results, complaint)

    def _changed_input(self) -> str:
        calls = self._calls
        for argument, before in zip(calls.arguments, self._inputs, strict=True):
            if argument.is_written:
                continue
            now = argument.in_slot(calls.last_slot).read()
            if not np.array_equal(now, before.read(), equal_nan=True):
                return (
                    f"the call changed input {argument.position} ({before}); if that is meant, "
                    "give it as Input(..., overwritten=True)"
                )
        return ""

    def _tolerances(self, results: list[Result]) -> list[Tolerance | None]:
        given = self._workload.tolerance
        if isinstance(given, Tolerance | None):
            return [given] * len(results)
        if len(given) != len(results):
            raise self._misuse(f"has {len(given)} tolerances for {len(results)} results")
        return list(given)

    def _expected(self) -> list[Array]:
        reference = self._workload.reference
        assert reference is not None
        if isinstance(reference, str):
            return self._results_of_rival(reference)
        arguments: list[Any] = list(self._workload.inputs)
        written = []
        for argument, copy in zip(self._calls.arguments, self._inputs, strict=True):
            arguments[argument.position] = copy.raw
            if argument.is_written:
                written.append(copy)
        return arrays_in(reference(*arguments), self._framework, reference) or written

    def _results_of_rival(self, name: str) -> list[Array]:
        """It is set up afresh, so it need not be among the variants that run."""
        calls = self._calls
        if self._rival is None:
            params = {**calls.case.params, **calls.benchmark._defaults(name)}
            case = PlannedCase(calls.case.backend, calls.case.world_size, params)
            if reason := calls.benchmark._skip_reason(name, case):
                raise Skip(reason)
            self._rival = type(calls)(calls.launch, calls.benchmark, name, params, {})
            self._rival.bind(1, 1)
        rival = self._rival
        rival.refresh()
        ours = [c for a, c in zip(calls.arguments, self._inputs, strict=True) if not a.is_output]
        theirs = [own.in_slot(0) for own in rival.arguments if not own.is_output]
        if [own.shape for own in ours] != [own.shape for own in theirs]:
            raise self._misuse(f"and its reference {name} must have inputs of the same shapes")
        for own, their in zip(ours, theirs, strict=True):
            their.copy_from(own)
        rival.call(0)
        return rival.results()

    def close(self) -> None:
        self._inputs = []
        if self._rival is not None:
            self._rival.close()
