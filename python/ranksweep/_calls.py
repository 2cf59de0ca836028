"""One variant, set up for one case: its arguments, and the calls that are timed."""

import gc
import inspect
import pickle
import random
import sys
import weakref
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import numpy as np

from ranksweep import _engine
from ranksweep._arguments import Arguments, SharedCopies
from ranksweep._arrays import Array, UnreadableError
from ranksweep._case import Case, enter
from ranksweep._errors import MisuseError
from ranksweep._launch import Launch
from ranksweep._reach import reachable_arrays
from ranksweep._recognise import array_of
from ranksweep._registry import Declaration
from ranksweep._trees import leaves
from ranksweep._workload import Workload

T = TypeVar("T")
Steps = Generator[str, list[str], T]
"""Code that all ranks go through in step. At each yield they wait for their device and for each
other. A rank yields what it tells the others, and is sent what each has told."""

_open_calls: "weakref.WeakSet[Calls]" = weakref.WeakSet()


def on_any_rank(condition: object) -> Steps[bool]:
    return any((yield "yes" if condition else ""))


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
        self.name = variant
        self.variant = benchmark.variants[variant]
        self.mode = self.variant.mode or ""
        self.case = Case(launch, params)
        self._framework = launch.framework
        self._torch: Any = None
        if not isinstance(self._framework.device, str):
            from ranksweep import _torch_calls

            self._torch = _torch_calls
        self._slots: list[tuple[tuple[Any, ...], dict[str, Any]]] = []
        self.returned: list[Any] = []
        self._graph: _engine.Graph | None = None
        self._used_slots = self.last_slot = self.result_bytes = 0
        self.peak_bytes: int | None = None
        self.draws_random_numbers = self._makes_its_results = False

        launch.switch_context(None)
        if self._torch and launch.owns_process and not _open_calls:
            self._torch.forget_compiled_code()
        launch.seed()
        before = self._unshared_bytes()
        with ExitStack() as teardown:
            with self._guard():
                self.workload: Workload = enter(self.variant.set_up, self.case, teardown)
            if not isinstance(self.workload, Workload):
                kind = type(self.workload).__name__
                raise self.misuse(f"returned a {kind}, not a Workload")
            self._held_bytes = self._unshared_bytes() - before
            self.arguments = Arguments(self.workload, self.variant.set_up, launch.rank, shared)
            self._validate()
            self._teardown = teardown.pop_all()
        _open_calls.add(self)

        self.function = self.workload.call
        """The user's call; or one that also waits for the work that it leaves running."""
        self._find_shared_arrays()
        self.slot_bytes = sum(buffer.original.extent()[1] for buffer in self.arguments.rotating())
        self.overwrites_inputs = any(buffer.is_overwritten for buffer in self.arguments.buffers)
        self.has_check = self.workload.reference is not None or self.workload.check is not None
        # A second call would find its input used up.
        is_single = any(buffer.is_overwritten for buffer in self.arguments.bound)
        self.max_batch = 1 if is_single else self.workload.max_batch or 0
        replicated = [str(arg.original) for arg in self.arguments.all if arg.is_replicated]
        self.signature = (
            f"operations: {self.workload.operations}, max_batch: {self.max_batch}, "
            f"warmup: {self.workload.warmup}, reference: {self.workload.reference is not None}, "
            f"check: {self.workload.check is not None}, replicated: {' '.join(replicated) or None}"
        )

    def misuse(self, error: str) -> MisuseError:
        return MisuseError(self.variant.set_up, error)

    def _validate(self) -> None:
        if not self._torch and "torch" in sys.modules:
            tensor = sys.modules["torch"].Tensor
            if any(isinstance(argument.given.raw, tensor) for argument in self.arguments.all):
                raise self.misuse("uses torch; import it at the top of the file")
        name, variants = self.workload.reference, self.benchmark.variants
        if not isinstance(name, str):
            return
        others = [other for other, variant in variants.items() if variant is not self.variant]
        if name not in others:
            raise self.misuse(f"has the reference {name!r}; valid: a function, {', '.join(others)}")
        if self.variant.alone or variants[name].alone:
            raise self.misuse(f"cannot be alive together with {name}, so give it a function")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Fails user code that would make the time that of other work than the user means."""
        if not self._torch:
            yield
            return
        try:
            with self._torch.forbid_eager_fallback():
                yield
        finally:
            has_strayed = self._torch.return_to_stream(self.launch.rank)
        if has_strayed:
            raise self.misuse(
                "changed torch's current stream or device, so its work would not be timed; let "
                "another stream wait for the current one, and join it within the call"
            )

    def _unshared_bytes(self) -> int:
        return self._framework.allocated_bytes() - self.launch.shared_bytes

    def _arrays_among(self, things: list[Any]) -> list[Array]:
        arrays = []
        for thing in things:
            with suppress(UnreadableError):
                arrays.append(array_of(thing, self.launch.rank))
        return [array for array in arrays if array is not None]

    def _find_shared_arrays(self) -> None:
        on_gpu = self.launch.rank.gpu is not None
        found = reachable_arrays([self.workload.call, self.arguments.others], on_gpu)
        # Weakly, since the call may replace them.
        self._reached = [weakref.ref(own) for own in found if type(own).__weakrefoffset__]
        # A flat array of bytes is a workspace, which a caller would find warm too.
        data = [a for a in self.shared_arrays() if (a.dtype, len(a.shape)) != ("uint8", 1)]
        extents = {array.extent() for array in data + self.arguments.unrotated()}
        self.shared_bytes = sum(size for _, size in extents)

    def shared_arrays(self) -> list[Array]:
        """The arrays on the timed device that all calls have in common."""
        arrays = self._arrays_among([own() for own in self._reached]) + self.arguments.unrotated()
        return [array for array in arrays if array.on_gpu == (self.launch.rank.gpu is not None)]

    def touched_memory(self) -> list[tuple[int, int]]:
        rotating = [
            buffer.copies.by_slot[: self._used_slots] for buffer in self.arguments.rotating()
        ]
        return [array.extent() for arrays in (*rotating, self.shared_arrays()) for array in arrays]

    def bind(self, batch: int, slots: int) -> Callable[[], None]:
        for buffer in self.arguments.buffers:
            buffer.extend(slots)
        for slot in range(len(self._slots), slots):
            self._slots.append(self.arguments.made_of(self.arguments.in_slot(slot)))
        self._used_slots, self.last_slot = slots, (batch - 1) % slots
        # Kept, so that results rotate as inputs do, and a graph's own can be checked.
        returned = self.returned = [None] * slots
        schedule = [(number % slots, *self._slots[number % slots]) for number in range(batch)]

        def loop() -> None:
            call = self.function
            for slot, arguments, keywords in schedule:
                returned[slot] = call(*arguments, **keywords)

        self._loop = loop
        return loop

    def call(self, number: int) -> None:
        slot = number % self._used_slots
        arguments, keywords = self._slots[slot]
        self.returned[slot] = self.function(*arguments, **keywords)

    def replay(self) -> None:
        """Makes the calls that were timed, the same way."""
        (self._loop if self._graph is None else self._graph.launch)()

    @property
    def is_captured(self) -> bool:
        return self._graph is not None

    def advance(self, steps: Steps[object], heard: list[str]) -> str | None:
        """Runs `steps` to their next yield. Returns None at their end."""
        with self.launch.allow_compiling(), suppress(StopIteration):
            return steps.send(heard) if heard else next(steps)
        return None

    def warm_up(self, calls: int | None = None) -> Steps[None]:
        """Memory is measured in the last call, since the first may have tuned kernels."""
        self.arguments.replicate()
        before = self._unshared_bytes()
        for _ in range(calls or self.workload.warmup):
            with self._guard():
                self._restore()
            yield ""
            self.returned[0] = None
            held = self._held_bytes + self._unshared_bytes() - before
            state = self._random_state()
            with self._guard():
                peak = self._framework.peak_bytes_of(self._watched_call)
            if inspect.isgenerator(lazy := self.returned[0]) or inspect.iscoroutine(lazy):
                lazy.close()
                raise MisuseError(self.workload.call, "is lazy, so its body would not run; run it")
            del lazy
            self.draws_random_numbers = self._random_state() != state
            self.peak_bytes = None if peak is None else max(0, held + peak)
            yield ""
        self._find_shared_arrays()
        self._examine_results()

    def _examine_results(self) -> None:
        """Drops the last call's results, to see whether anything else holds their memory."""
        results = self._new_results(0)
        self.result_bytes = sum(array.extent()[1] for array in results)
        owners = [array.owner() for array in results]
        watched = [weakref.ref(owner) for owner in owners if owner is not None]
        are_all_known = len(watched) == len(owners)
        del results, owners
        self.returned[0] = None
        self._makes_its_results = are_all_known and all(owner() is None for owner in watched)

    def poison_results(self, round_number: int) -> None:
        """Leaves alone what outlives a call, such as a gradient, since the next may read that."""
        for result in self._new_results(self.last_slot) if self._makes_its_results else []:
            with suppress(ValueError):  # NumPy's arrays may be read-only.
                result.poison(round_number)

    def _watched_call(self) -> None:
        if not self._torch:
            return self.call(0)
        call, rank, torch_calls = self.workload.call, self.launch.rank, self._torch

        def call_and_wait(*arguments: Any, **keywords: Any) -> Any:
            with torch_calls.join_other_streams(rank):
                torch_calls.wait_for_results(returned := call(*arguments, **keywords))
            return returned

        with (
            torch_calls.forbid_earlier_fallback(call),
            torch_calls.forbid_unwaited_collectives(call),
            torch_calls.join_other_streams(rank) as other_streams,
        ):
            self.call(0)
            if torch_calls.wait_for_results(self.returned[0]) or other_streams:
                self.function = call_and_wait
        self.arguments.refuse_cut_histories()

    def _random_state(self) -> object:
        of_torch = self._torch and self._torch.random_state(self.launch.rank)
        return random.getstate(), pickle.dumps(np.random.get_state()), of_torch

    def capture(self) -> _engine.Graph:
        causes: list[Exception] = []

        def calls() -> None:
            try:
                self._loop()
            except Exception as cause:
                causes.append(cause)
                raise

        rank = self.launch.rank
        self.returned[:] = [None] * self._used_slots
        try:
            # An earlier graph lives until this one is made, since its pool would go with it.
            with self.launch.allow_compiling(), self._guard(), self.workload.capture_context():
                self._graph = (
                    self._torch.capture(rank, calls, self.case.graph_pool)
                    if self._torch
                    else rank.capture(calls)
                )
        except MisuseError:
            raise
        except Exception as error:
            # A broken capture raises again as it ends, without the user's line.
            cause = causes[0] if causes else error
            kind = "" if isinstance(cause, RuntimeError) else f"{type(cause).__name__}: "
            headline = f"{kind}{cause}".partition("\n")[0]
            remedy = "use --mode eager or sync" if self.launch.owns_process else 'pass mode="sync"'
            refusal = RuntimeError(f"{headline}; the call cannot be captured, so {remedy}")
            raise refusal.with_traceback(cause.__traceback__) from cause
        assert self._graph is not None
        return self._graph

    def refresh(self) -> None:
        self.launch.note_progress()
        self._restore()

    def _restore(self) -> None:
        self.launch.switch_context(self, self.workload.context)
        for buffer in self.arguments.buffers:
            buffer.refresh(self._used_slots)
        if self.workload.reset is not None:
            self.workload.reset()

    def _returned_arrays(self, slot: int) -> list[Array]:
        things = [leaf for _, leaf in leaves(self.returned[slot])]
        numbers = int | float | complex | np.generic
        return self._arrays_among([np.array(x) if isinstance(x, numbers) else x for x in things])

    def _new_results(self, slot: int) -> list[Array]:
        """What the call in that slot has returned, but for arrays that it is given or shares."""
        old = self.arguments.in_slot(slot) + self._arrays_among([own() for own in self._reached])
        return [new for new in self._returned_arrays(slot) if not any(map(new.overlaps, old))]

    def local_results(self) -> list[Array]:
        """This rank's part of the last call's results."""
        written = [arg.in_slot(self.last_slot) for arg in self.arguments.all if arg.is_written]
        return self._returned_arrays(self.last_slot) or written

    def metrics(self, latency_us: float) -> dict[str, float]:
        assert self.workload.metrics is not None
        return {name: float(value) for name, value in self.workload.metrics(latency_us).items()}

    def close(self) -> None:
        _open_calls.discard(self)
        launch, torch_calls = self.launch, self._torch
        with launch.allow_compiling():
            launch.switch_context(None)
            for buffer in self.arguments.bound:
                buffer.restore(0)
            teardown = self._teardown
            # What the teardown destroys may need its arrays gone first.
            vars(self).clear()
            teardown.close()
            if torch_calls:
                torch_calls.return_to_stream(launch.rank)
            # In the user's process, a full collection would go through all that it holds.
            gc.collect(2 if launch.owns_process else 1)
