"""Runs a workload's reference, which is a function or another variant, on a round's data."""

from collections.abc import Callable
from typing import Any

from ranksweep._arrays import Array, MovableArray
from ranksweep._calls import Calls, Steps
from ranksweep._check_data import TimedData
from ranksweep._compare import wide_type
from ranksweep._outputs import Outputs, Reader


def _more_precise(array: Array) -> Array:
    if array.is_complex or array.epsilon < 1e-10:
        return array
    wide = array.snapshot(wide_type(array))
    if getattr(array.raw, "requires_grad", False):
        wide.raw.requires_grad_()
    return wide


class Reference:
    """It gets the arguments of the call that is checked, so the check needs no further copy."""

    def __init__(self, calls: Calls, variant: Calls | None, reader: Reader) -> None:
        self._calls, self._variant, self._reader = calls, variant, reader

    def run(
        self, data: TimedData, got: Outputs, rounding: int = 0, is_precise: bool = False
    ) -> Steps[Outputs | Exception]:
        """On other than the timed data it returns what it raises, since that may only mean that the
        data has left its domain."""
        calls, owner = self._calls, self._variant or self._calls
        if self._variant:
            self._variant.refresh()
        data.load(rounding)
        if self._variant:
            arrays = self._give_inputs(self._variant)
            function: Any = self._variant.function
        else:
            calls.launch.switch_context(None)
            arrays = [
                array if argument.is_constant else array.alias()
                for argument, array in zip(
                    calls.arguments.all, calls.arguments.in_slot(calls.last_slot), strict=True
                )
            ]
            function = calls.workload.reference
        yield ""
        try:
            arrays = [_more_precise(array) for array in arrays] if is_precise else arrays
            written = {
                argument.name: array
                for argument, array in zip(owner.arguments.all, arrays, strict=True)
                if argument.is_written
            }
            before = {name: array.snapshot() for name, array in written.items()}
            arguments, keywords = owner.arguments.made_of(arrays)
            calls.launch.seed(data.round_number)
            returned = function(*arguments, **keywords)
        except Exception as error:
            if data.is_timed and not (rounding or is_precise):
                raise
            yield ""
            return error
        yield ""
        outputs = self._reader.read(returned, written, function, keep=False)
        outputs.changed = {n for n in written if not written[n].has_same_bits(before[n])}
        decode = self._decode_for(outputs, got)
        return self._reader.decoded(outputs, decode) if decode else outputs

    @property
    def can_be_more_precise(self) -> bool:
        """A variant with memory of its own may ignore other arrays, or write past their end."""
        if self._calls.draws_random_numbers:
            return False
        return not self._variant or all(
            isinstance(argument.given, MovableArray)
            and not (argument.declared.allocate or argument.declared.bound)
            for argument in self._variant.arguments.all
        )

    def _give_inputs(self, variant: Calls) -> list[Array]:
        calls = self._calls
        ours = [arg for arg in calls.arguments.all if not arg.is_output]
        theirs = [arg for arg in variant.arguments.all if not arg.is_output]
        by_path = {argument.path: argument for argument in ours}
        if by_path.keys() == {argument.path for argument in theirs}:
            ours = [by_path[argument.path] for argument in theirs]
        if [arg.given.shape for arg in ours] != [arg.given.shape for arg in theirs]:
            raise calls.misuse(
                f"and its reference {variant.name} must have inputs of the same shapes"
            )
        sources = [argument.in_slot(calls.last_slot) for argument in ours]
        for argument in variant.arguments.all:
            own = argument.in_slot(0)
            # A bound output may be the very array that the call has as an input.
            if argument.is_output and not (argument.is_constant or any(map(own.overlaps, sources))):
                own.poison(0)
        for source, argument in zip(sources, theirs, strict=True):
            target = argument.in_slot(0).compact()
            if not argument.is_constant:
                target.copy_from(source[tuple(map(slice, target.shape))])
        return variant.arguments.in_slot(0)

    def _decode_for(self, expected: Outputs, raw: Outputs) -> Callable[..., Any] | None:
        """A reference may give its results as the call does, or as `decode` leaves them."""
        if self._variant and self._variant.workload.decode:
            return self._variant.workload.decode
        decode = self._calls.workload.decode
        if decode is None:
            return None
        shapes = [
            [(a.shape, bool(a.epsilon)) for a in own.results.values()] for own in (raw, expected)
        ]
        if shapes[0] != shapes[1]:
            return None
        decoded = self._reader.decoded(raw, decode)
        if [array.shape for array in decoded.results.values()] != [shape for shape, _ in shapes[0]]:
            return decode
        if decoded.form() != raw.form():
            return decode if expected.form() == raw.form() else None
        # The form does not tell. Decoding is safe if doing it twice changes nothing, as in a sort.
        return decode if self._reader.decoded(decoded, decode).equals(decoded) else None
