"""One round of a check: runs the reference, and compares all results with its."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ranksweep._arrays import Array
from ranksweep._calls import Calls, Steps, on_any_rank
from ranksweep._check_data import TimedData
from ranksweep._compare import Errors, sample_of
from ranksweep._errors import MisuseError
from ranksweep._outputs import MismatchError, Outputs, Reader, pair_up
from ranksweep._reference import Reference
from ranksweep._tolerance import Comparison, Problem
from ranksweep._trees import DESCEND, walk
from ranksweep._workload import Tolerance

_MOST_DRAWS = 48


@dataclass
class Round:
    """What one call and one run of the reference have shown on this rank."""

    error: str = ""
    why_blind: str = ""
    is_stale: bool = False
    has_moved: bool = True
    """Whether a result from the timed data would have been wrong in this round."""
    errors: list[Errors] = field(default_factory=list)
    wrong_elements: int = 0
    has_values: bool = False
    """Whether anything but zeros was expected."""
    has_reference_raised: bool = False


class Judge:
    def __init__(self, calls: Calls, reference: Reference, reader: Reader) -> None:
        self._calls, self._reference, self._reader = calls, reference, reader

    def _decoded(self, outputs: Outputs) -> Outputs:
        decode = self._calls.workload.decode
        return self._reader.decoded(outputs, decode) if decode else outputs

    def judge(self, data: TimedData, raw: Outputs, earlier: Outputs | None = None) -> Steps[Round]:
        """`raw` is what the call gave on `data`, and `earlier` what it gave on the timed data."""
        got = self._decoded(raw)
        expected: Outputs | Exception = Outputs()
        if self._calls.workload.reference is not None:
            expected = yield from self._reference.run(data, raw)
        if (yield from on_any_rank(isinstance(expected, Exception))):
            return Round(has_reference_raised=True)
        assert isinstance(expected, Outputs)
        if self._calls.workload.check is not None:
            found = self._judge_by_own_check(got, expected)
            found.is_stale = bool(found.error and earlier and raw.equals(earlier))
            return found

        found, comparisons = Round(), []
        try:
            pairs, unpaired = pair_up(got, expected)
            comparisons = self._compare(pairs, earlier and self._decoded(earlier), expected)
            self._judge_unpaired(found, got, unpaired)
        except MismatchError as error:
            found.error = str(error)
        del expected
        yield from self._allow_for_rounding(comparisons, data, raw, got)
        for comparison in comparisons:
            comparison.look_for_doubt()
            for argument in self._calls.arguments.all if data.is_timed else []:
                if argument.given.epsilon and not argument.is_output:
                    comparison.require_progress_from(argument.original, argument.name)

        found.errors = [comparison.errors for comparison in comparisons]
        found.has_values = any(errors.magnitude for errors in found.errors)
        found.has_moved = any(errors.moved for errors in found.errors)
        found.is_stale = any(comparison.is_stale for comparison in comparisons)
        found.why_blind = max([found.why_blind, *(own.why_blind() for own in comparisons)])
        failed = next((own for own in comparisons if not own.passes), None)
        hint = yield from self._suggest_replicating(failed)
        if failed and not found.error:
            hint = hint or failed.suggest(comparisons.index(failed), len(comparisons))
            found.error = failed.describe() + (f"; {hint}" if hint and data.is_timed else "")
            found.wrong_elements = failed.errors.wrong
        return found

    def _compare(
        self, pairs: list[tuple[str, Array, Array]], earlier: Outputs | None, expected: Outputs
    ) -> list[Comparison]:
        given = self._calls.workload.tolerance
        tolerances = [given] * len(pairs) if isinstance(given, Tolerance | None) else list(given)
        results = sum(name.startswith("result") for name, _, _ in pairs) or len(pairs)
        if len(tolerances) not in (results, len(pairs)):
            raise self._calls.misuse(f"has {len(tolerances)} tolerances for {results} results")
        tolerances += [None] * (len(pairs) - len(tolerances))
        before: dict[str, Array] = {}
        with suppress(MismatchError):
            before = {name: a for name, a, _ in pair_up(earlier, expected)[0]} if earlier else {}

        calls = self._calls
        inputs = {arg.name: arg.given.epsilon for arg in calls.arguments.all if not arg.is_output}
        coarsest = max(inputs.values(), default=0)
        coarsest = coarsest or max((array.epsilon for array in calls.shared_arrays()), default=0)
        # What is updated in place has the precision that the user keeps it in.
        ranks = calls.case.world_size
        problems = [Problem(inputs.get(name, coarsest), ranks) for name, _, _ in pairs]
        return [
            Comparison(*pair, tolerance, problem, before.get(pair[0]))
            for pair, tolerance, problem in zip(pairs, tolerances, problems, strict=True)
        ]

    def _judge_unpaired(self, found: Round, got: Outputs, unpaired: list[str]) -> None:
        """An overwritten input may be used up, but an output is there to be read."""
        for argument in self._calls.arguments.all:
            if not (argument.is_output and argument.name in unpaired):
                continue
            array = got.written[argument.name]
            if array.epsilon and all(np.isnan(part).all() for part in array.parts_on_host()):
                found.error = f"{argument.name} ({array}) is an Output, and was never written"
            found.why_blind = (
                f"the reference neither writes nor returns {argument.name}, which is an Output; "
                "if it is only scratch space, give it as Input(..., overwritten=True)"
            )

    def _allow_for_rounding(
        self, comparisons: list[Comparison], data: TimedData, raw: Outputs, got: Outputs
    ) -> Steps[None]:
        """Runs the reference in a wider type, and then on other roundings of its inputs."""
        if not (yield from on_any_rank(any(own.may_yet_pass for own in comparisons))):
            return
        doubted = {number: own for number, own in enumerate(comparisons) if own.may_yet_pass}
        if not (yield from on_any_rank(data.has_floating_inputs)):
            for comparison in doubted.values():
                comparison.allow_for_unknown_rounding()
            return
        for comparison in doubted.values():
            comparison.keep_expected()
        lacks_precise_run = yield from on_any_rank(not self._reference.can_be_more_precise)
        for rounding in range(int(lacks_precise_run), _MOST_DRAWS):
            outcome = yield from self._reference.run(data, raw, rounding, is_precise=rounding == 0)
            draws: dict[int, Array] = {}
            if isinstance(outcome, Outputs):
                with suppress(MismatchError):
                    draws = dict(enumerate(draw for _, _, draw in pair_up(got, outcome)[0]))
            for number, comparison in doubted.items():
                if comparison.may_yet_pass:
                    comparison.allow_for(draws.get(number), is_precise=rounding == 0)
            del outcome, draws
            if not (yield from on_any_rank(any(own.may_yet_pass for own in doubted.values()))):
                return

    def _suggest_replicating(self, failed: Comparison | None) -> Steps[str]:
        """A result that all ranks agree on, while their references do not, points to the inputs."""

        def count_kinds(array: Array | None) -> Steps[int]:
            return len(set((yield str(array and sample_of(array)[:8].tolist()))))

        results = yield from count_kinds(failed.got if failed else None)
        references = yield from count_kinds(failed.expected if failed else None)
        if failed and results == 1 and references > 1:
            return (
                "the ranks agree on the result but not on what they expect, so if an input should "
                "be the same on all of them, give it as Input(..., replicated=True)"
            )
        return ""

    def _judge_by_own_check(self, got: Outputs, expected: Outputs) -> Round:
        """Also tries the user's `check` on zeros, which it must refuse."""
        check = self._calls.workload.check
        assert check is not None

        def reason_against(results: Any) -> str:
            try:
                reason = check(results, expected.tree)
            except AssertionError as error:
                return str(error).strip() or "an assertion fails"
            if not isinstance(reason, str | None):
                raise MisuseError(check, f"returned {reason!r}; return the reason, or None")
            return reason or ""

        zeros = {path: array.snapshot() for path, array in got.results.items()}
        has_values = any(sample_of(array).size for array in zeros.values())
        found = Round(error=reason_against(got.tree), has_values=True)
        found.error = found.error and f"its `check` says: {found.error}"
        for array in zeros.values():
            array.write(0)
        if got.are_arguments and len(zeros) == 1:
            zeros = {(): zeros[0,]}
        with suppress(Exception):
            zeroed = walk(got.tree, lambda path, _: zeros[path].raw if path in zeros else DESCEND)
            if not reason_against(zeroed) and has_values:
                found.why_blind = "zeros would pass its `check`"
        return found
