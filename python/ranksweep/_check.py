"""The rounds of a check, and its verdict. docs/method.md describes them."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ranksweep._arrays import Array
from ranksweep._calls import Calls, Steps, on_any_rank
from ranksweep._case import PlannedCase
from ranksweep._check_data import RepeatedData, RolledData, TimedData
from ranksweep._compare import Errors, sample_of
from ranksweep._errors import MisuseError, Skip
from ranksweep._outputs import MismatchError, Outputs, Reader, pair_up
from ranksweep._reference import Reference
from ranksweep._tolerance import Comparison, Problem
from ranksweep._trees import DESCEND, walk
from ranksweep._workload import Tolerance

_MOST_DRAWS = 48


@dataclass
class Verdict:
    """What this rank has found. The engine reads it as its `Inspection`."""

    errors: list[tuple[int, Errors]] = field(default_factory=list)
    error: str = ""
    wrong_elements: int = 0
    why_unchecked: str = ""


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


class CheckedCalls(Calls):
    """What the engine's `Callable` stands for."""

    verdict = Verdict()
    _variant: "CheckedCalls | None" = None
    """The variant that the workload names as its reference."""

    def check(
        self, is_whole: bool, calls_alone: bool, resting_on_it: tuple[str, ...] = ()
    ) -> Steps[None]:
        """With `calls_alone`, the timed calls did not follow each other without a wait."""
        # In a batch, only the first call would have the random state and the empty gradients that
        # the reference starts from.
        has_state = self.draws_random_numbers or self.arguments.with_gathered_gradients(0)
        self._calls_alone = yield from on_any_rank(calls_alone or has_state)
        verdict = self.verdict = Verdict()
        self._reader = Reader(self.launch.rank, takes_any_object=self.workload.check is not None)
        timed = TimedData(self, 1)
        got = yield from self._call_on(timed)
        verdict.error = self._changed_input()
        if (yield from on_any_rank(verdict.error)) or not self.has_check:
            return
        verdict.why_unchecked = yield from self._check_reference((*resting_on_it, self.name))
        if (yield from on_any_rank(verdict.why_unchecked)):
            return
        self._reference = Reference(self, self._variant, self._reader)

        first = yield from self._judge(timed, got)
        if (yield from self._record(first)):
            return
        rounds = [first]
        is_unsure = yield from on_any_rank(first.why_blind or not first.has_values)
        if (is_whole or is_unsure) and self.workload.reference is not None:
            if (yield from self._look_for_stale_results(got, rounds)):
                return
            # In a replay, a result that lags one call behind may come from the same inputs. This
            # comes last, since the graph's own results are then out of reach.
            timed = TimedData(self, 4)
            del got
            got = yield from self._call_on(timed, is_single=True)
            if (yield from self._record((yield from self._judge(timed, got)))):
                return

        if not any(own.has_values and not own.why_blind for own in rounds):
            verdict.why_unchecked = max(own.why_blind for own in rounds) or verdict.why_unchecked
        has_compared = self.workload.check or any(e.compared for _, e in verdict.errors)
        if not (yield from on_any_rank(has_compared)):
            verdict.why_unchecked = (
                "the results are empty, or hold no finite value"
                if verdict.errors
                else "the call returns nothing and overwrites no argument"
            )

    def _record(self, found: Round) -> Steps[bool]:
        """Takes a round in which a right call must pass. Returns whether the call is wrong."""
        self.verdict.errors += enumerate(found.errors)
        self.verdict.error, self.verdict.wrong_elements = found.error, found.wrong_elements
        return (yield from on_any_rank(found.error))

    def _look_for_stale_results(self, earlier: Outputs, rounds: list[Round]) -> Steps[bool]:
        """Changes the inputs until the expected result moves. Returns whether the call is wrong."""
        rolled = RolledData(self, 2)
        rolled.fill()
        for data in (rolled, RepeatedData(self, 3)):
            if not (yield from on_any_rank(data.differs)):
                continue
            is_in_domain = not (yield from on_any_rank(not data.is_in_domain))
            got = yield from self._call_on(data, may_raise=True)
            if (yield from on_any_rank(isinstance(got, Exception))):
                found = Round(error=f"it raises {got!r}" if isinstance(got, Exception) else "")
                outcome = yield from self._reference.run(data, earlier)
                found.has_reference_raised = isinstance(outcome, Exception)
            else:
                found = yield from self._judge(data, got, None if is_in_domain else earlier)
            del got
            finite = [sum(errors.compared for errors in own.errors) for own in (found, rounds[0])]
            has_more_nan = found.errors and finite[0] < finite[1]
            if (yield from on_any_rank(found.has_reference_raised or has_more_nan)):
                # This data is outside the reference's domain.
                continue
            if is_in_domain:
                rounds.append(found)
                found.error = found.error and f"on new data, {found.error}"
                return (yield from self._record(found))
            if found.is_stale:
                self.verdict.error = (
                    f"when its inputs change, the call keeps its earlier result: {found.error}; "
                    "an input that it rightly does not read again is Input(..., constant=True)"
                )
            elif found.error and data is rolled:
                self.verdict.why_unchecked = (
                    f"it passes on the timed data, but not when {rolled.describe()}: "
                    f"{found.error}; that is a fault, unless it rightly relies on the form of an "
                    "input, which then takes `constant=True` or a `fill`"
                )
            if (yield from on_any_rank(found.is_stale)):
                return True
            if (yield from on_any_rank(found.has_moved or found.error)):
                break
        return False

    def _call_on(
        self, data: TimedData, is_single: bool = False, may_raise: bool = False
    ) -> Steps[Any]:
        """Returns a copy of what the call has produced; or with `may_raise`, its exception."""
        self.refresh()
        data.load()
        is_single = is_single or self._calls_alone
        if self.has_check:
            self.poison_results(data.round_number)
        if is_single or not self.is_captured:
            # The allocator is then likely to give the next call poisoned memory.
            self.returned[self.last_slot] = None
        self.launch.seed(data.round_number)
        yield ""
        try:
            self.call(self.last_slot) if is_single else self.replay()
        except Exception as error:
            if not may_raise:
                raise
            yield ""
            return error
        yield ""
        if not self.has_check:
            return None
        written = {a.name: a.in_slot(self.last_slot) for a in self.arguments.all if a.is_written}
        return self._reader.read(self.returned[self.last_slot], written, self.workload.call, True)

    def _changed_input(self) -> str:
        written = [a.in_slot(self.last_slot) for a in self.arguments.all if a.is_written]
        for argument in self.arguments.all:
            now = argument.in_slot(self.last_slot)
            if argument.is_constant or any(map(now.overlaps, written)):
                continue
            original = argument.original
            if not now[tuple(map(slice, original.shape))].has_same_bits(original):
                return (
                    f"the call changed {argument.name} ({now}); if that is meant, "
                    "give it as Input(..., overwritten=True)"
                )
        return ""

    def _check_reference(self, resting_on_it: tuple[str, ...]) -> Steps[str]:
        """Sets up a variant that is the reference, which need not be among those that run.

        Returns why it cannot be trusted. One with no check of its own is right by definition.
        """
        name = self.workload.reference
        if not isinstance(name, str):
            return ""
        params = {**self.case.params, **self.benchmark.variants[name].default_tunables()}
        case = PlannedCase(self.case.backend, self.case.world_size, params)
        reason = self.benchmark.skip_reason(name, case)
        # It may be bound to an array that this call has just overwritten.
        TimedData(self, 1).load()
        try:
            if not reason:
                self._variant = CheckedCalls(self.launch, self.benchmark, name, params, {})
        except Skip as skip:
            reason = str(skip) or "no reason is given"
        if reason := max((yield reason)):
            return f"its reference skips this case: {reason}"
        variant = self._variant
        assert variant is not None
        variant.bind(1, 1)
        yield from variant.warm_up(1)
        if not variant.has_check or variant.workload.reference in resting_on_it:
            return ""
        yield from variant.check(False, True, resting_on_it)
        if error := max((yield variant.verdict.error)):
            return f"its reference {name} is wrong: {error}"
        doubt = variant.verdict.why_unchecked
        return doubt and f"its reference {name} is unchecked: {doubt}"

    def _decoded(self, outputs: Outputs) -> Outputs:
        decode = self.workload.decode
        return self._reader.decoded(outputs, decode) if decode else outputs

    def _judge(self, data: TimedData, raw: Outputs, earlier: Outputs | None = None) -> Steps[Round]:
        got = self._decoded(raw)
        expected: Outputs | Exception = Outputs()
        if self.workload.reference is not None:
            expected = yield from self._reference.run(data, raw)
        if (yield from on_any_rank(isinstance(expected, Exception))):
            return Round(has_reference_raised=True)
        assert isinstance(expected, Outputs)
        if self.workload.check is not None:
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
            for argument in self.arguments.all if data.is_timed else []:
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
        given = self.workload.tolerance
        tolerances = [given] * len(pairs) if isinstance(given, Tolerance | None) else list(given)
        results = sum(name.startswith("result") for name, _, _ in pairs) or len(pairs)
        if len(tolerances) not in (results, len(pairs)):
            raise self.misuse(f"has {len(tolerances)} tolerances for {results} results")
        tolerances += [None] * (len(pairs) - len(tolerances))
        before: dict[str, Array] = {}
        with suppress(MismatchError):
            before = {name: a for name, a, _ in pair_up(earlier, expected)[0]} if earlier else {}

        inputs = [argument.given for argument in self.arguments.all if not argument.is_output]
        epsilon = max((array.epsilon for array in inputs), default=0)
        epsilon = epsilon or max((array.epsilon for array in self.shared_arrays()), default=0)
        # What is updated in place has the precision that the user keeps it in.
        updated = {arg.name: arg.given.epsilon for arg in self.arguments.all if not arg.is_output}
        problems = [
            Problem(updated.get(name, epsilon), self.case.world_size) for name, _, _ in pairs
        ]
        return [
            Comparison(*pair, tolerance, problem, before.get(pair[0]))
            for pair, tolerance, problem in zip(pairs, tolerances, problems, strict=True)
        ]

    def _judge_unpaired(self, found: Round, got: Outputs, unpaired: list[str]) -> None:
        """An overwritten input may be used up, but an output is there to be read."""
        for argument in self.arguments.all:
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
        marks = (
            [sample_of(own)[:8].tolist() for own in (failed.got, failed.expected)] if failed else []
        )
        told = yield "|".join(map(str, marks))
        results, references = (
            set(side) for side in zip(*(own.partition("|")[::2] for own in told), strict=True)
        )
        if failed and len(results) == 1 and len(references) > 1:
            return (
                "the ranks agree on the result but not on what they expect, so if an input should "
                "be the same on all of them, give it as Input(..., replicated=True)"
            )
        return ""

    def _judge_by_own_check(self, got: Outputs, expected: Outputs) -> Round:
        """Also tries the user's `check` on zeros, which it must refuse."""
        check = self.workload.check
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

    def close(self) -> None:
        if self._variant is not None:
            self._variant.close()
        super().close()
