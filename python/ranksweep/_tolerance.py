"""How far a right result may be from the expected one, and what to say when it is further.

The first limits allow a few roundings. If a result misses them, they are widened by what rounding
is seen to do to the reference itself. docs/method.md explains the rule.
"""

import math
from dataclasses import replace

import numpy as np

from ranksweep import _engine
from ranksweep._arrays import Array
from ranksweep._compare import Limits, compare, raise_noise, scale_of, wide_type
from ranksweep._workload import Tolerance

_BF16_EPSILON = 2.0**-7
_NOISE_FACTOR = 3
"""A kernel may err by this many times the most that the reference was seen to move."""
_RMS_LIMIT = 0.3
"""Roundings have a root mean square of under 0.3 times their worst case."""
_DOUBTFUL_BIAS = 0.04
"""Among few elements, chance may explain a larger bias, but so may a fault."""


def _default_limits(got: Array, expected: Array, epsilon: float, ranks: int) -> Limits:
    """`epsilon` is the coarsest of the inputs' and the reference's."""
    stored = [expected, got] if got.epsilon <= epsilon else [expected]
    # No arithmetic is coarser than bf16. Approximate instructions and long sums cost the wide
    # types more than a few roundings.
    least = 5e-13 if epsilon < 1e-10 else 5e-6
    working = max(least, min(epsilon, _BF16_EPSILON))
    # An fp8 result is also rounded as it is stored, and a sum of them at each rank.
    step = max(array.epsilon if array.epsilon > _BF16_EPSILON else 0 for array in stored)
    growth = math.sqrt(ranks)
    is_wide = working == least
    scale, least_mask = scale_of(expected)
    return Limits(
        absolute=max(2.0**-1022, *(array.underflow for array in stored)) * growth,
        relative=(2 * working + step) * growth,
        of_scale=(2 * working + (step if ranks > 1 else 0)) * growth,
        scale=scale,
        follows_rows=True,
        least_mask=least_mask,
        rms=1 if is_wide else _RMS_LIMIT,
        # A factor that all elements share may itself be rounded.
        bias=(8 * growth if is_wide else 2) * working + 0.1 * step * growth,
    )


class Comparison:
    """One result of a call, beside the reference's."""

    def __init__(
        self,
        name: str,
        got: Array,
        expected: Array,
        tolerance: Tolerance | None,
        input_epsilon: float,
        ranks: int,
        earlier: Array | None,
    ) -> None:
        self.subject = f"{name} ({got})"
        self.got, self.expected = got.numbers(), expected.numbers()
        self._earlier = earlier and earlier.numbers()
        # With integer inputs alone, nothing but the result tells the precision.
        self._epsilon = max(input_epsilon or got.epsilon, expected.epsilon)
        given = tolerance or Tolerance()
        is_given = tolerance is not None and (
            given.absolute or given.relative or not given.mismatches
        )
        self.is_default = bool(got.epsilon) and not is_given
        if self.is_default:
            limits = _default_limits(self.got, self.expected, self._epsilon, ranks)
        else:
            limits = Limits(given.absolute, given.relative, least_mask=scale_of(self.expected)[1])
        self._first_limits = self.limits = replace(limits, mismatches=given.mismatches)
        self.errors = compare(self.got, self.expected, self.limits, self._earlier)
        self._wrong_counts = [self.errors.wrong]

    @property
    def passes(self) -> bool:
        return self.errors.are_within(self.limits)

    @property
    def may_yet_pass(self) -> bool:
        """Whether further draws of the reference are worth their time."""
        if self.passes or not self.is_default or self.errors.not_finite:
            return False
        # Where a result jumps, as a quantiser's does, each draw explains about a third of the
        # mismatches that are left.
        counts = self._wrong_counts
        patience = 12 if 0 < counts[-1] <= 8 else 3
        return len(counts) <= patience or counts[-1] < 0.9 * counts[-1 - patience]

    def keep_expected(self) -> None:
        """The reference may use the same memory in its next run."""
        self.expected = self.expected.snapshot()

    def allow_for(self, draw: Array | None, is_precise: bool = False) -> None:
        """Widens the limits by the reference's result on inputs that were rounded another way, or
        that were in a more precise type. None stands for a run that gave no result."""
        limits = replace(self.limits, follows_rows=False)
        draw = draw and draw.numbers()
        if draw is not None and not (is_precise and self._is_garbage(draw)):
            noise = limits.noise
            if noise is None:
                noise = self.expected.snapshot(wide_type(self.got, self.expected))
                noise.write(0.0)
            raise_noise(noise, draw, self.expected, _NOISE_FACTOR)
            first = replace(self._first_limits, follows_rows=False, mismatches=0)
            own = compare(draw, self.expected, first)
            bias = max(
                limits.bias, first.bias + _NOISE_FACTOR * abs(own.bias) * own.is_biased(first)
            )
            # An fp8 result errs by whole steps, whose number grows with the error before them.
            factor = _NOISE_FACTOR ** (0.5 if self.got.epsilon > _BF16_EPSILON else 1)
            # Where terms cancel, a kernel's error follows the other elements' noise, not its own.
            usual = 2 * own.usual_rms * first.of_scale * first.scale
            limits = replace(
                limits,
                noise=noise,
                least_noise=max(limits.least_noise, _NOISE_FACTOR * usual),
                rms=max(limits.rms, factor * own.usual_rms),
                bias=bias,
            )
            if is_precise:
                # One run shows the size of the reference's own errors, but not where the next fall.
                limits = self._widened(limits, max(1, own.rms / (_RMS_LIMIT / 2)))
        self._judge(limits)

    def _is_garbage(self, precise: Array) -> bool:
        """A reference that misreads a type which it was not written for agrees with nothing."""
        ours, theirs = (compare(precise, own, Limits()) for own in (self.got, self.expected))
        is_far = theirs.error_squares > theirs.expected_squares / 16
        return is_far and not ours.error_squares < theirs.error_squares / 16

    def allow_for_unknown_rounding(self) -> None:
        """For a call with no input to vary, such as a model on token ids."""
        self._judge(self._widened(replace(self.limits, follows_rows=False), 3))

    @staticmethod
    def _widened(limits: Limits, factor: float) -> Limits:
        return replace(limits, relative=factor * limits.relative, of_scale=factor * limits.of_scale)

    def _judge(self, limits: Limits) -> None:
        self.limits = limits
        self.errors = compare(self.got, self.expected, limits, self._earlier)
        self._wrong_counts.append(self.errors.wrong)

    @property
    def is_stale(self) -> bool:
        errors = self.errors
        return not self.passes and errors.stale >= max(1, 0.9 * errors.wrong_nonzero)

    def why_blind(self) -> str:
        """What a wrong result could be like and pass; empty if the limits are tight enough."""
        errors, limits = self.errors, self.limits
        if errors.magnitude == 0:
            return ""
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
            share = math.sqrt(errors.error_squares / (errors.expected_squares or 1))
            fault = f"the root mean square of its errors is {100 * share:.3g}% of its values"
        return f"{self.subject} is off by more than rounding: {fault}"

    def suggest(self) -> str:
        """The option that fits, where the errors have a pattern that a right kernel may have."""
        errors, share = self.errors, self.errors.wrong / max(1, self.errors.compared)
        allowed = f"Tolerance(mismatches={min(0.45, 2 * share):.1g})"
        if errors.not_finite:
            return ""
        if self.is_default and self.got.epsilon > self._epsilon:
            return (
                "its type is coarser than the inputs and the reference, so if that is meant, let "
                f"the reference return {self.got.type_name} too"
            )
        if not self.got.epsilon and errors.worst == 1 and self.got.dtype != "bool":
            return "none is off by more than 1, so if ties may round either way, give Tolerance(1)"
        if not self.got.epsilon and share < 0.25:
            return f"if ties may break either way, give {allowed}, or a `check` of your own"
        if 0 < share < 0.01:
            return f"if a few elements may differ, give {allowed}"
        return "" if errors.wrong else "if that is meant, give the workload a tolerance"
