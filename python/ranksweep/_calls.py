"""One variant, set up for one case: its arguments, and the calls that are timed."""

import gc
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from ranksweep import _engine
from ranksweep._arguments import SharedCopies, arguments_of, arrays_in
from ranksweep._arrays import Array
from ranksweep._case import Case, enter
from ranksweep._errors import MisuseError
from ranksweep._launch import Launch
from ranksweep._registry import Declaration
from ranksweep._workload import Workload


class Calls:
    def __init__(
        self,
        launch: Launch,
        benchmark: Declaration,
        variant: str,
        params: Mapping[str, Any],
        shared: SharedCopies,
    ) -> None:
        self.launch = launch
        self.benchmark = benchmark
        self.variant = benchmark.variants[variant]
        self.case = Case(launch, params)
        self._framework = launch.framework
        self._slots: list[list[Any]] = []
        self._returned: list[Any] = []
        self._used_slots = self.last_slot = 0

        launch.switch_context(None)
        launch.seed()
        before = self._unshared_bytes()
        with ExitStack() as teardown:
            self.workload: Workload = enter(self.variant.set_up, self.case, teardown)
            if not isinstance(self.workload, Workload):
                kind = type(self.workload).__name__
                raise self._misuse(f"returned a {kind}, not a Workload")
            self._held_bytes = self._unshared_bytes() - before
            self.arguments = arguments_of(
                self.workload.inputs, self._framework, self.variant.set_up, shared
            )
            self._validate_reference()
            self._teardown = teardown.pop_all()

        self.slot_bytes = sum(arg.original.extent()[1] for arg in self.arguments)
        self.overwrites_inputs = any(arg.is_overwritten for arg in self.arguments)
        self.has_bound_arguments = any(arg.declared.bound for arg in self.arguments)
        # A second call would find its input used up.
        is_single = any(arg.is_overwritten and arg.declared.bound for arg in self.arguments)
        self.max_batch = 1 if is_single else self.workload.max_batch or 0
        self.signature = (
            f"operations: {self.workload.operations}, max_batch: {self.max_batch}, "
            f"warmup: {self.workload.warmup}, reference: {self.workload.reference is not None}"
        )

    def _misuse(self, error: str) -> MisuseError:
        return MisuseError(self.variant.set_up, error)

    def _validate_reference(self) -> None:
        name, variants = self.workload.reference, self.benchmark.variants
        if not isinstance(name, str):
            return
        others = [other for other, variant in variants.items() if variant is not self.variant]
        if name not in others:
            raise self._misuse(
                f"has the reference {name!r}; valid: a function, {', '.join(others)}"
            )
        if self.variant.alone or variants[name].alone:
            raise self._misuse(f"cannot be alive together with {name}, so give it a function")

    def _unshared_bytes(self) -> int:
        return self._framework.allocated_bytes() - self.launch.shared_bytes

    def bind(self, batch: int, slots: int) -> Callable[[], None]:
        for argument in self.arguments:
            argument.extend(slots, self._framework)
        for slot in range(len(self._slots), slots):
            self._slots.append(list(self.workload.inputs))
            for argument in self.arguments:
                self._slots[slot][argument.position] = argument.in_slot(slot).raw
        self._used_slots, self.last_slot = slots, (batch - 1) % slots
        # Kept, so that results rotate as inputs do, and a graph's own can be checked.
        returned = self._returned = [None] * slots
        schedule = [(number % slots, tuple(self._slots[number % slots])) for number in range(batch)]
        call = self.workload.call

        def replay() -> None:
            for slot, arguments in schedule:
                returned[slot] = call(*arguments)

        self._replay = replay
        return replay

    def call(self, number: int) -> None:
        slot = number % self._used_slots
        self._returned[slot] = self.workload.call(*self._slots[slot])

    def warm_up(self) -> int | None:
        """Memory is measured in the last call, since the first may have tuned kernels."""
        before = self._unshared_bytes()
        with self.launch.allow_compiling():
            for _ in range(self.workload.warmup):
                self._restore()
                self._returned[0] = None
                held = self._held_bytes + self._unshared_bytes() - before
                peak = self._framework.peak_bytes_of(self._replay)
                self.results()
        return None if peak is None else max(0, held + peak)

    def capture(self) -> _engine.Graph:
        causes: list[BaseException] = []

        def calls() -> None:
            try:
                self._replay()
            except BaseException as cause:
                causes.append(cause)
                raise

        with self.launch.allow_compiling():
            self._restore()
            self._returned[:] = [None] * self._used_slots
            try:
                with self.workload.capture_context():
                    return self._framework.capture(calls, self.case.graph_pool)
            except Exception as error:
                # A broken capture raises again as it ends, without the user's line.
                raise causes[0] if causes else error from None

    def refresh(self) -> None:
        self.launch.note_progress()
        self._restore()

    def _restore(self) -> None:
        self.launch.switch_context(self, self.workload.context)
        for argument in self.arguments:
            argument.refresh(self._used_slots)
        if self.workload.reset is not None:
            self.workload.reset()

    def argument_memory(self) -> list[tuple[int, int]]:
        return [copy.extent() for arg in self.arguments for copy in arg.used(self._used_slots)]

    def results(self) -> list[Array]:
        """Of the last call."""
        returned = arrays_in(self._returned[self.last_slot], self._framework, self.workload.call)
        written = [arg for arg in self.arguments if arg.is_written]
        return returned or [arg.in_slot(self.last_slot) for arg in written]

    def metrics(self, latency_us: float) -> dict[str, float]:
        assert self.workload.metrics is not None
        return {name: float(value) for name, value in self.workload.metrics(latency_us).items()}

    def close(self) -> None:
        with self.launch.allow_compiling():
            self.launch.switch_context(None)
            for argument in self.arguments:
                if argument.declared.bound:
                    argument.restore(1)
            teardown = self._teardown
            # In the user's process, a full collection would go through all that it holds.
            generation = 2 if self.launch.owns_process else 1
            # What the teardown destroys may need its arrays gone first.
            vars(self).clear()
            teardown.close()
            gc.collect(generation)
