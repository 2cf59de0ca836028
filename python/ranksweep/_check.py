"""The rounds of a check, and its verdict. docs/python-checks.md describes them."""

from dataclasses import dataclass, field
from typing import Any

from ranksweep._calls import Calls, Steps, on_any_rank
from ranksweep._case import PlannedCase
from ranksweep._check_data import RepeatedData, RolledData, TimedData
from ranksweep._compare import Errors
from ranksweep._errors import Skip
from ranksweep._judge import Judge, Round
from ranksweep._outputs import Outputs, Reader
from ranksweep._reference import Reference


@dataclass
class Verdict:
    """What this rank has found. The engine reads it as its `Inspection`."""

    errors: list[tuple[int, Errors]] = field(default_factory=list)
    error: str = ""
    wrong_elements: int = 0
    why_unchecked: str = ""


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
        self._judge = Judge(self, self._reference, self._reader).judge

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
                    "if it is meant to ignore changes to an input, pass Input(..., constant=True)"
                )
            elif found.error and data is rolled:
                self.verdict.why_unchecked = (
                    f"it passes on the timed data, but not when {rolled.describe()}: "
                    f"{found.error}; that is probably a bug, but if the call needs structured "
                    "data, give that input `constant=True` or a `fill`"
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

    def close(self) -> None:
        if self._variant is not None:
            self._variant.close()
        super().close()
