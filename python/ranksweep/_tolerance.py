"""How far a right result may be from the expected one, and what to say when it is further.

The first limits allow a few roundings. If a result misses them, they are widened by what rounding
is seen to do to the reference itself. docs/method.md explains the rule.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ranksweep import _engine
from ranksweep._arrays import BF16_EPSILON, HOST_PART, Array
from ranksweep._compare import Errors, Limits, compare, raise_noise, scale_of, wide_type
from ranksweep._workload import Tolerance

_NOISE_FACTOR = 3
"""A kernel may err by this many times the most that the reference was seen to move."""
_RMS_LIMIT = 0.3
"""Roundings have a root mean square of under 0.3 times their worst case."""
_DOUBTFUL_BIAS = 0.04
"""Among few elements, chance may explain a larger bias, but so may a fault."""
_FP32_EPSILON = 5e-6
"""Approximate instructions and long sums cost the wide types more than a few roundings."""
_FP64_EPSILON = 5e-13


@dataclass(frozen=True)
class Problem:
    """What the limits of a result depend on, besides the result."""

    input_epsilon: float
    """That of the coarsest input; 0 if all are integers."""
    ranks: int


def _working_epsilon(epsilon: float) -> float:
    """No arithmetic is coarser than bf16."""
    return max(_FP64_EPSILON if epsilon < 1e-10 else _FP32_EPSILON, min(epsilon, BF16_EPSILON))


def _default_limits(got: Array, expected: Array, coarsest: float, ranks: int) -> Limits:
    """The unit is a rounding in the `coarsest` type of the inputs and the reference. A result in a
    wider type may at first use only a share of that."""
    stored = [expected, got] if got.epsilon <= coarsest else [expected]
    unit, own = (_working_epsilon(e) for e in (coarsest, max(array.epsilon for array in stored)))
    # An fp8 result is also rounded as it is stored, and a sum of them at each rank.
    step = max(array.epsilon if array.epsilon > BF16_EPSILON else 0 for array in stored)
    growth = math.sqrt(ranks)
    is_wide = own <= _FP32_EPSILON
    scale, least_mask = scale_of(expected)
    return Limits(
        absolute=max(2.0**-1022, *(array.underflow for array in stored)) * growth,
        relative=(2 * unit + step) * growth,
        of_scale=(2 * unit + (step if ranks > 1 else 0)) * growth,
        share=own / unit,
        scale=scale,
        follows_rows=True,
        least_mask=least_mask,
        rms=(1 if is_wide else _RMS_LIMIT) * own / unit,
        # A factor that all elements share may itself be rounded.
        bias=(8 * growth if is_wide else 2) * own + 0.1 * step * growth,
    )


def _relative_error(errors: Errors) -> float:
    return math.sqrt(errors.error_squares / (errors.expected_squares or 1))


class Comparison:
    """One result of a call, beside the reference's."""

    def __init__(
        self,
        name: str,
        got: Array,
        expected: Array,
        tolerance: Tolerance | None,
        problem: Problem,
        earlier: Array | None,
    ) -> None:
        self.subject = f"{name} ({got})"
        self.got, self.expected = got.numbers(), expected.numbers()
        self._earlier = earlier and earlier.numbers()
        # With integer inputs alone, nothing but the result tells the precision.
        self._coarsest = max(problem.input_epsilon or got.epsilon, expected.epsilon)
        given = tolerance or Tolerance()
        is_given = tolerance and (given.absolute or given.relative or not given.mismatches)
        self.is_default = bool(got.epsilon) and not is_given
        if self.is_default:
            limits = _default_limits(self.got, self.expected, self._coarsest, problem.ranks)
        else:
            limits = Limits(given.absolute, given.relative, least_mask=scale_of(self.expected)[1])
        self._first_limits = replace(limits, mismatches=given.mismatches)
        self._wrong_counts: list[int] = []
        self._is_mere_rounding = False
        self._doubt = ""
        """Why a result that misses the limits may still be right."""
        self._judge(self._first_limits)

    def _judge(self, limits: Limits) -> None:
        self.limits = limits
        self.errors = compare(self.got, self.expected, limits, self._earlier)
        self._wrong_counts.append(self.errors.wrong)

    @property
    def passes(self) -> bool:
        """Also true where it cannot be told, which `why_blind` then says."""
        return bool(self._doubt) or self.errors.are_within(self.limits)

    @property
    def _may_be_rounding(self) -> bool:
        return self.is_default and not self.passes and not self.errors.not_finite

    @property
    def may_yet_pass(self) -> bool:
        """Whether further draws of the reference are worth their time."""
        # Where a result jumps, as a quantiser's does, each draw explains about a third of the
        # mismatches that are left.
        counts = self._wrong_counts
        patience = 12 if 0 < counts[-1] <= 8 else 3
        has_hope = len(counts) <= patience or counts[-1] < 0.9 * counts[-1 - patience]
        return self._may_be_rounding and has_hope

    def keep_expected(self) -> None:
        """The reference may use the same memory in its next run."""
        self.expected = self.expected.snapshot()

    def allow_for(self, draw: Array | None, is_precise: bool = False) -> None:
        """Widens the limits by the reference's result on inputs that were rounded another way, or
        that were in a more precise type. None stands for a run that gave no result."""
        limits = replace(self.limits, follows_rows=False)
        draw = draw and draw.numbers()
        if draw is None or (is_precise and self._is_garbage(draw)):
            return self._judge(limits)
        noise = limits.noise
        if noise is None:
            noise = self.expected.snapshot(wide_type(self.got, self.expected))
            noise.write(0.0)
        raise_noise(noise, draw, self.expected, _NOISE_FACTOR)
        first = replace(self._first_limits, follows_rows=False, mismatches=0)
        own = compare(draw, self.expected, first)
        self._is_mere_rounding |= not is_precise and _relative_error(own) > 0.5
        # An fp8 result errs by whole steps, whose number grows with the error before them.
        factor = _NOISE_FACTOR ** (0.5 if self.got.epsilon > BF16_EPSILON else 1)
        # Where terms cancel, a kernel's error follows the other elements' noise, not its own.
        usual = 2 * own.usual_rms * first.of_scale * first.scale
        limits = replace(
            limits,
            noise=noise,
            least_noise=max(limits.least_noise, _NOISE_FACTOR * usual),
            rms=max(limits.rms, factor * own.usual_rms),
            bias=max(limits.bias, first.bias + factor * abs(own.bias) * own.is_biased(first)),
            # One run shows the size of the reference's own errors, but not where the next fall.
            share=max(limits.share, 2 * own.rms / _RMS_LIMIT if is_precise else 0),
        )
        self._judge(limits)

    def _is_garbage(self, precise: Array) -> bool:
        """A reference that misreads a type which it was not written for agrees with nothing."""
        ours, theirs = (compare(precise, own, Limits()) for own in (self.got, self.expected))
        return _relative_error(theirs) > 0.25 and not ours.error_squares < theirs.error_squares / 16

    def allow_for_unknown_rounding(self) -> None:
        """For a call with no floating-point input to vary, such as a model on token ids."""
        first = self._first_limits
        self._judge(replace(first, follows_rows=False, share=3 * first.share, rms=3 * first.rms))

    def look_for_doubt(self) -> None:
        """A result that still misses the limits is wrong, unless rounding may be what did it."""
        if not self._may_be_rounding:
            return
        if self._is_mere_rounding:
            self._doubt = (
                f"the expected values of {self.subject} are mostly rounding, since they change "
                "wholly with the last bits of the inputs; use other data"
            )
            return
        # The call may do in the type of its inputs what the reference does in a wider one. And in
        # fp32, a quantity such as an angle may be rounded, which no input shows.
        unit = _working_epsilon(self._coarsest)
        share = 32 if unit <= _FP32_EPSILON else 1
        if self._coarsest > BF16_EPSILON >= max(self.got.epsilon, self.expected.epsilon):
            # Attention on fp8 inputs rounds its weights to fp8 too.
            share = 4
        lax = replace(
            self.limits,
            share=max(share, self.limits.share),
            rms=max(share * _RMS_LIMIT, self.limits.rms),
            bias=max(2 * unit, self.limits.bias),
        )
        if compare(self.got, self.expected, lax).are_within(lax):
            self._doubt = (
                f"{self.subject} is off by {100 * _relative_error(self.errors):.2g}% of its "
                "values, which coarse arithmetic inside the call could cause, and so could a "
                "fault; if you expect that much, give a tolerance"
            )

    def require_progress_from(self, given: Array, name: str) -> None:
        """A small update, such as an optimiser's step, may lie within the rounding of its input."""
        is_alike = given.shape == self.got.shape and not given.is_complex
        if not (self.is_default and self.errors.worst and is_alike):
            return
        part = next(self.got.parts(HOST_PART))
        ours, idle = (compare(a[part], self.expected[part], Limits()) for a in (self.got, given))
        if self.passes and 0 < idle.error_squares < 2 * ours.error_squares and not idle.not_finite:
            self._doubt = self._doubt or (
                f"{self.subject} is within rounding of the reference, but hardly closer to it than "
                f"{name} was; use data that the call changes more"
            )

    @property
    def is_stale(self) -> bool:
        errors = self.errors
        return not self.passes and errors.stale >= max(1, 0.9 * errors.wrong_nonzero)

    def why_blind(self) -> str:
        """Why a wrong result might have passed as well; empty if the limits are tight enough."""
        errors, limits = self.errors, self.limits
        if self._doubt or errors.magnitude == 0:
            return self._doubt
        if errors.visible == 0:
            fault = "zeros"
        elif (
            errors.hidden_magnitude > errors.magnitude / 2
            or errors.visible <= 2 * limits.mismatches * errors.compared
            or (self.is_default and errors.hidden_rows > errors.rows / 10)
        ):
            fault = "a result that is partly zeroed"
        elif errors.of_a_tenth_more().are_within(limits):
            fault = "a result that is 10% off"
        elif abs(errors.bias) > max(_DOUBTFUL_BIAS, self._first_limits.bias):
            fault = f"a result that is {100 * abs(errors.bias):.0f}% off, as this one is,"
        else:
            return ""
        if not self.is_default:
            cause = "the tolerance is too large beside the expected values; narrow it"
        elif limits.follows_rows:
            cause = "its type is too coarse for these values; use more or larger ones"
        else:
            cause = "rounding alone moves it that far on this data; use tamer data, or a `check`"
        return f"{fault} would pass for {self.subject}: {cause}"

    def describe(self) -> str:
        """Why it does not pass."""
        errors = self.errors
        if errors.has_too_many_wrong(self.limits):
            index = [int(n) for n in np.unravel_index(errors.first_index, self.got.shape)]
            where = str(index[0] if len(index) == 1 else index)
            return f"{self.subject} has {_engine.describe_mismatches(errors, where)}"
        if errors.is_biased(self.limits):
            side = "large" if errors.bias > 0 else "small"
            fault = f"as a whole it is {100 * abs(errors.bias):.3g}% too {side}"
        else:
            share = 100 * _relative_error(errors)
            fault = f"the root mean square of its errors is {share:.3g}% of its values"
        return f"{self.subject} is off by more than rounding: {fault}"

    def suggest(self, position: int, results: int) -> str:
        """The option that fits, where the errors have a pattern that a right kernel may have."""

        def option(arguments: str) -> str:
            each = [f"Tolerance({arguments})" if n == position else "None" for n in range(results)]
            return each[0] if results == 1 else f"tolerance=[{', '.join(each)}]"

        errors, share = self.errors, self.errors.wrong / max(1, self.errors.compared)
        allowed = option(f"mismatches={min(0.45, 2 * share):.1g}")
        if errors.not_finite:
            return ""
        if self.is_default and self.got.epsilon > self._coarsest:
            return (
                "its type is coarser than the inputs and the reference, so if that is meant, let "
                f"the reference return {self.got.type_name} too"
            )
        if not self.got.epsilon and errors.worst == 1 and self.got.dtype != "bool":
            return (
                f"none is off by more than 1, so if ties may round either way, give {option('1')}"
            )
        if not self.got.epsilon and share < 0.25:
            return f"if ties may break either way, give {allowed}, or a `check` of your own"
        # Elements that are just past their limit are the edge of an error in all of them.
        if 0 < share < 0.01 and errors.in_tail < errors.wrong / 2:
            return f"if a few elements may differ, give {allowed}"
        is_close = self.is_default and _relative_error(errors) < 0.01
        return "if it is approximate by design, give a tolerance" if is_close else ""
