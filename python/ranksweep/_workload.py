"""What a variant returns."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Tolerance:
    """An element passes if |got - expected| <= absolute + relative * |expected|.

    `mismatches` is the share of the elements that need not pass. If it is given alone, the others
    have the default tolerance.
    """

    absolute: float = 0
    relative: float = 0
    mismatches: float = 0

    def __post_init__(self) -> None:
        if not (self.absolute >= 0 and self.relative >= 0):
            raise ValueError("a tolerance is at least 0")
        if not 0 <= self.mismatches < 1:
            raise ValueError(f"`mismatches` is a share from 0 to below 1, not {self.mismatches!r}")


def _require_one_way(argument: "Input | Output") -> None:
    if argument.bound and argument.allocate is not None:
        raise ValueError("`bound` excludes `allocate`, which is for making copies")


@dataclass(frozen=True)
class Output:
    """An argument that calls write their result to. It is poisoned before each check.

    Calls get copies of `array`, so that the cache is cold. `allocate` makes such a copy's memory,
    equally often on all ranks. With `bound`, calls get `array` itself.
    """

    array: Any
    _: KW_ONLY
    allocate: Callable[[], Any] | None = None
    bound: bool = False

    def __post_init__(self) -> None:
        _require_one_way(self)


@dataclass(frozen=True)
class Input:
    """An argument that calls read, for when a plain array does not say enough.

    `allocate` and `bound` are as for `Output`. An input that is `overwritten` is restored, untimed,
    before each replay. One that is `replicated` has rank 0's values on all ranks. One that is
    `constant` is never copied, changed or compared. `fill(array)` writes the new data of a check's
    second round, in place of the same rows in another order.

    `array` may also be a list, a dict or a dataclass of arrays.
    """

    array: Any
    _: KW_ONLY
    allocate: Callable[[], Any] | None = None
    bound: bool = False
    overwritten: bool = False
    replicated: bool = False
    constant: bool = False
    fill: Callable[[Any], object] | None = None

    def __post_init__(self) -> None:
        _require_one_way(self)
        if self.constant and (self.allocate or self.overwritten or self.fill):
            raise ValueError("`constant` excludes `allocate`, `overwritten` and `fill`")
        if self.replicated and (self.constant or self.bound):
            raise ValueError(
                "`replicated` would change a `constant` or `bound` array; broadcast it yourself"
            )


@dataclass
class Workload:
    """One call, `call(*inputs, **kwargs)`, and how to check it.

    Its results are the arrays that it returns, and the arguments that it is declared to write.
    """

    call: Callable[..., Any]
    inputs: Sequence[Any] = ()
    """Arrays, `Input`s and `Output`s, also in containers. Anything else is passed as it is."""
    _: KW_ONLY
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments, which are treated as the inputs are."""
    reference: Callable[..., Any] | str | None = None
    """Gives the right results from copies of the inputs; or the name of a variant that does."""
    tolerance: Tolerance | Sequence[Tolerance | None] | None = None
    """For all results, or for each. By default, what rounding does to this problem."""
    check: Callable[[Any, Any], str | None] | None = None
    """Takes the results and the reference's, and returns why they are wrong, or None."""
    decode: Callable[..., Any] | None = None
    """Turns results into those to compare, by dequantising them, say."""

    context: Callable[[], AbstractContextManager[Any]] = nullcontext
    """Makes a context that is in force only during this variant's calls."""
    capture_context: Callable[[], AbstractContextManager[Any]] = nullcontext
    """Makes a context that is entered before a capture, and left before the first replay."""
    reset: Callable[[], object] | None = None
    """Restores the state that calls change. It runs, untimed, before each replay."""
    max_batch: int | None = None
    """The most calls that may follow each other without a reset."""
    warmup: int = 3
    """Eager calls before the capture."""

    operations: int = 1
    """How many operations (layers, say) a call holds. Times and the work below are for one."""
    bytes: int = 0
    """The size of a collective, for algbw; and with `bus_factor`, busbw."""
    bus_factor: float = 0
    memory_bytes: int = 0
    """Read plus written, by one rank."""
    flops: float = 0
    """This and the next two are over all ranks."""
    tokens: int = 0
    elements: int = 0
    metrics: Callable[[float], Mapping[str, float]] | None = None
    """Further metrics for the row, from its median in microseconds. It runs on rank 0 only."""

    def __post_init__(self) -> None:
        for name in ("call", "check", "context", "capture_context", "decode", "reset", "metrics"):
            given = getattr(self, name)
            if not callable(given) and (given is not None or name == "call"):
                raise TypeError(f"`{name}` takes a function, not a {type(given).__name__}")
        for name in ("context", "capture_context"):
            if hasattr(type(getattr(self, name)), "__enter__"):
                raise TypeError(
                    f"`{name}` takes what makes a context, as in torch.no_grad without ()"
                )
        if not (callable(self.reference) or isinstance(self.reference, str | None)):
            raise TypeError("`reference` takes a function of the inputs, or a variant's name")
        if not isinstance(self.inputs, list | tuple):
            raise TypeError("`inputs` takes a list, as in inputs=[x]")
        if not (isinstance(self.kwargs, Mapping) and all(isinstance(k, str) for k in self.kwargs)):
            raise TypeError('`kwargs` takes a dict by name, as in kwargs={"mask": mask}')
        each = self.tolerance if isinstance(self.tolerance, list | tuple) else [self.tolerance]
        if not all(isinstance(item, Tolerance | None) for item in each):
            raise TypeError("`tolerance` takes a Tolerance(absolute, relative), or a list of them")
        if self.check is not None and self.tolerance is not None:
            raise ValueError("`check` takes the place of `tolerance`, so give one of them")
        has_check = self.reference is not None or self.check is not None
        if not has_check and not (self.tolerance is None and self.decode is None):
            raise ValueError("`tolerance` and `decode` need a `reference`")

        self._require_at_least(1, numbers.Integral, "operations", "warmup")
        if self.max_batch is not None:
            self._require_at_least(1, numbers.Integral, "max_batch")
        self._require_at_least(0, numbers.Integral, "bytes", "memory_bytes", "tokens", "elements")
        self._require_at_least(0, numbers.Real, "bus_factor", "flops")

    def _require_at_least(self, least: int, kind: type, *names: str) -> None:
        for name in names:
            given: Any = getattr(self, name)
            if not (isinstance(getattr(self, name), kind) and given >= least):
                whole = "whole " if kind is numbers.Integral else ""
                raise ValueError(f"`{name}` takes a {whole}number from {least}, not {given!r}")
