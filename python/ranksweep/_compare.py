"""Compares a result with the expected one, a part at a time and on the device that holds it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ranksweep import _engine
from ranksweep._arrays import HOST_PART, Array, library_of, read_together

_SHORTEST_ROW = 16
_SAMPLE = 4096
_JUMP = 4
# Noise has long tails, so this share of the elements may be off by so many tolerances.
_TAIL_SHARE, _TAIL_LENGTH = 2e-4, 3


@dataclass(frozen=True)
class Limits:
    """An element's unit is `absolute + relative * |expected| + of_scale * scale`. It may be off by
    a `share` of that, and by its `noise`. The errors together are limited further."""

    absolute: float = 0
    relative: float = 0
    of_scale: float = 0
    share: float = 1
    scale: float = 1
    """The typical magnitude of the expected values."""
    follows_rows: bool = False
    """Whether a row of smaller values has a scale of its own."""
    noise: Array | None = None
    least_noise: float = 0
    least_mask: float = math.inf
    mismatches: float = 0
    """The share of the elements that may be further off."""
    rms: float = math.inf
    """For the root mean square of the errors, each as a fraction of its unit."""
    bias: float = math.inf
    """For the fraction by which the result as a whole is too large or too small."""


@dataclass
class Errors:
    """Sums over the elements of one result. Masks count only as right or wrong."""

    compared: int = 0
    """The elements whose expected value is finite."""
    wrong: int = 0
    in_tail: int = 0
    """The wrong elements that noise may explain, if they are few."""
    not_finite: int = 0
    """The wrong elements where the result or the expected value is NaN or infinite."""
    first_index: int = 0
    first_expected: float = 0
    first_got: float = 0
    first_tolerance: float = -1
    worst: float = 0
    error_squares: float = 0
    expected_squares: float = 0

    # Of errors and expected values, each as a fraction of its element's unit.
    scaled_error_squares: float = 0
    usual_error_squares: float = 0
    """The same, with a rare jump counted as a large rounding."""
    scaled_products: float = 0
    scaled_expected_squares: float = 0

    # What the limits could have seen.
    visible: int = 0
    """The elements that would be wrong as zeros."""
    visible_to_a_tenth: int = 0
    magnitude: float = 0
    hidden_magnitude: float = 0
    """The sum of the expected magnitudes that are not visible."""
    rows: int = 0
    hidden_rows: int = 0

    # Beside the result of an earlier call on other inputs.
    moved: int = 0
    """The expected values that this result would no longer pass for."""
    wrong_nonzero: int = 0
    stale: int = 0
    """Those of `wrong_nonzero` that are as in that result."""

    @property
    def rms(self) -> float:
        return math.sqrt(self.scaled_error_squares / max(1, self.compared))

    @property
    def usual_rms(self) -> float:
        return math.sqrt(self.usual_error_squares / max(1, self.compared))

    @property
    def bias(self) -> float:
        return self.scaled_products / (self.scaled_expected_squares or 1)

    def is_biased(self, limits: Limits) -> bool:
        chance = 5 * self.rms / math.sqrt(self.scaled_expected_squares or 1)
        return abs(self.bias) > limits.bias + chance

    def has_too_many_wrong(self, limits: Limits) -> bool:
        excused = min(self.in_tail, _TAIL_SHARE * self.compared)
        return self.not_finite > 0 or self.wrong - excused > limits.mismatches * self.compared

    def are_within(self, limits: Limits) -> bool:
        return (
            not self.has_too_many_wrong(limits)
            and self.usual_rms <= limits.rms * (1 + 6 / math.sqrt(max(1, self.compared)))
            and not self.is_biased(limits)
        )

    def of_a_tenth_more(self) -> "Errors":
        """The errors of a result that is the expected one times 1.1."""
        return Errors(
            compared=self.compared,
            wrong=self.visible_to_a_tenth,
            scaled_error_squares=0.01 * self.scaled_expected_squares,
            usual_error_squares=min(0.01 * self.scaled_expected_squares, self.compared),
            scaled_products=0.1 * self.scaled_expected_squares,
            scaled_expected_squares=self.scaled_expected_squares,
        )


def wide_type(*arrays: Array) -> str:
    """A type in which arithmetic on these adds no error that would matter."""
    return "float32" if max(array.epsilon for array in arrays) > 1e-4 else "float64"


def sample_of(array: Array) -> Any:
    """Some thousands of its values from all over, on the host. Zeros are left out."""
    taken = []
    for (values,) in read_together([array.numbers()], wide_type(array)):
        flat = values.reshape(-1)
        wanted = max(16, _SAMPLE * len(flat) // max(1, array.size))
        # An odd step does not keep to one column.
        some = flat[:: len(flat) // wanted | 1]
        if 2 * int((some != 0).sum()) < len(some):
            flat = flat[flat != 0]
            some = flat[:: len(flat) // wanted | 1]
        taken.append(np.array(some if library_of(some) is np else some.cpu().numpy(), np.float64))
    sample = np.concatenate(taken)
    return sample[sample != 0]


def scale_of(expected: Array) -> tuple[float, float]:
    """The typical magnitude, and that from which a value is a mask."""
    typical, least_mask = _engine.scale_of(sample_of(expected))
    # Zeros have no scale of their own, and are most likely what is left of data near 1.
    return typical or 1, least_mask


def _count(flags: Any) -> int:
    return int(library_of(flags).count_nonzero(flags))


def _dot(first: Any, second: Any) -> float:
    return float((first * second).sum())


def _squares(values: Any, largest: float) -> float:
    """Their sum, which might not fit their own type."""
    if largest == 0:
        return 0
    fractions = values / largest
    return _dot(fractions, fractions) * largest * largest


def _as_doubles(values: Any) -> Any:
    return values.astype(np.float64) if library_of(values) is np else values.double()


class _Part:
    """Some rows of a result. What is not finite is judged at once, and then counts as zero."""

    def __init__(self, got: Any, expected: Any, is_integer: bool, limits: Limits) -> None:
        xp = self.xp = library_of(got)
        self.got, self.given = got, expected
        # The difference of integers is taken first, since a double holds only 53 bits.
        self.error = _as_doubles(got - expected) if is_integer else got - expected
        self.expected = _as_doubles(expected) if is_integer else expected
        self.finite = math.prod(got.shape)
        self.broken = None
        if not math.isfinite(float(self.error.sum())):
            is_finite = xp.isfinite(self.error)
            self.broken = ~(is_finite | (got == expected) | (xp.isnan(got) & xp.isnan(expected)))
            self.finite = _count(xp.isfinite(expected))
            self.error = xp.where(is_finite, self.error, 0.0)
            self.expected = xp.where(xp.isfinite(expected), expected, 0.0)
        self.magnitude = abs(self.expected)
        self.unit = self.tolerance = limits.relative * self.magnitude
        if limits.least_mask < math.inf:
            self.expected = xp.where(self.magnitude < limits.least_mask, self.expected, 0.0)
            self.magnitude = abs(self.expected)
        self.row_peaks = xp.amax(self.magnitude, axis=1, keepdims=True)

    def judge(self, errors: Errors, offset: int, limits: Limits) -> Any:
        """Counts the wrong elements, and returns their flags if there are any."""
        distance = abs(self.error)
        worst = float(distance.max())
        errors.compared += self.finite
        errors.worst = max(errors.worst, worst)
        errors.error_squares += _squares(self.error, worst)
        errors.expected_squares += _squares(self.expected, float(self.row_peaks.max()))
        wrong = distance > self.tolerance
        if self.broken is not None:
            errors.not_finite += _count(self.broken)
            wrong = wrong | self.broken
        count = _count(wrong)
        if count and not errors.wrong:
            first = int((wrong.reshape(-1) * 1).argmax())
            errors.first_index = offset + first
            errors.first_got, errors.first_expected, errors.first_tolerance = (
                float(own.reshape(-1)[first]) for own in (self.got, self.given, self.tolerance)
            )
        errors.wrong += count
        if count and limits.noise is not None:
            errors.in_tail += _count(wrong & (distance <= _TAIL_LENGTH * self.tolerance))

        if limits.rms < math.inf:
            expected = self.expected / self.unit
            errors.scaled_expected_squares += _dot(expected, expected)
            if worst > 0:
                error = self.error / self.unit
                error = self.xp.where(wrong, 0.0, error) if limits.mismatches else error
                error = error.clip(-1e6, 1e6)
                errors.scaled_error_squares += _dot(error, error)
                errors.scaled_products += _dot(error, expected)
                usual = error.clip(-_JUMP, _JUMP)
                errors.usual_error_squares += _dot(usual, usual)
        return wrong if count else None

    def test_limits(self, errors: Errors) -> None:
        margin = self.magnitude - self.tolerance
        is_hidden = margin <= 0
        errors.visible += math.prod(margin.shape) - _count(is_hidden)
        errors.visible_to_a_tenth += _count(self.magnitude > 10 * self.tolerance)
        errors.magnitude += float(self.magnitude.sum())
        errors.hidden_magnitude += _dot(self.magnitude, is_hidden)
        has_values = self.row_peaks > 0
        errors.rows += _count(has_values)
        errors.hidden_rows += _count(
            has_values & (self.xp.amax(margin, axis=1, keepdims=True) <= 0)
        )

    def find_stale(self, errors: Errors, earlier: Any, wrong: Any) -> None:
        if not errors.moved:
            errors.moved = _count(abs(self.given - earlier) > self.tolerance)
        if wrong is not None:
            # Zeros may follow from the form of the result, whatever the inputs are.
            wrong = wrong & (self.got != 0)
            errors.wrong_nonzero += _count(wrong)
            errors.stale += _count(wrong & (self.got == earlier))


@np.errstate(all="ignore")
def compare(got: Array, expected: Array, limits: Limits, earlier: Array | None = None) -> Errors:
    """`earlier` is what the call gave on other inputs. With it, the limits are not tested."""
    errors = Errors()
    if got.size == 0:
        return errors
    is_integer = not (got.epsilon or expected.epsilon)
    dtype = "int64" if is_integer else wide_type(got, expected)
    dtype = "float64" if bool(got.epsilon) != bool(expected.epsilon) else dtype
    has_rows = len(got.shape) > 1 and _SHORTEST_ROW <= got.shape[-1] <= HOST_PART
    form = (-1, got.shape[-1]) if has_rows else (1, -1)
    arrays = [own for own in (got, expected, limits.noise, earlier) if own is not None]
    offset = 0
    for values in read_together(arrays, dtype):
        ours, theirs, *further = (own.reshape(form) for own in values)
        part = _Part(ours, theirs, is_integer, limits)
        scale = limits.scale
        if limits.follows_rows and has_rows:
            scale = (part.row_peaks / 2).clip(max=scale)
        part.unit += limits.absolute + limits.of_scale * scale
        if limits.share != 1:
            part.tolerance = (limits.share * part.unit).clip(min=limits.absolute)
        if limits.noise is not None:
            part.tolerance = part.tolerance + further[0].clip(min=limits.least_noise)
        wrong = part.judge(errors, offset, limits)
        if earlier is None:
            part.test_limits(errors)
        else:
            part.find_stale(errors, further[-1], wrong)
        offset += math.prod(ours.shape)
    return errors


@np.errstate(all="ignore")
def raise_noise(noise: Array, first: Array, second: Array, factor: float) -> None:
    """Raises each element of `noise` to `factor` times the distance between the other two."""
    for part in noise.parts(HOST_PART if first.on_gpu != second.on_gpu else None):
        for level, one, other in read_together(
            [noise[part], first[part], second[part]], noise.dtype
        ):
            xp = library_of(level)
            distance = xp.nan_to_num(factor * abs(one - other), nan=0.0, posinf=0.0)
            noise[part].write(xp.maximum(level, distance))
