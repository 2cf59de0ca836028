"""What the engine knows of the Python that it runs in."""

import os
import platform
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ranksweep import _engine
from ranksweep._axis import Label
from ranksweep._case import PlannedCase
from ranksweep._errors import describe
from ranksweep._registry import Declaration

# These import NumPy, which only ranks should take the time for.
if TYPE_CHECKING:
    from ranksweep._check import CheckedCalls
    from ranksweep._launch import Launch

EXECUTABLE = os.path.join(os.path.dirname(_engine.__file__), "ranksweep")
_engine_lock = threading.Lock()


@contextmanager
def engine_in_use() -> Iterator[None]:
    """The engine has one program at a time."""
    if not _engine_lock.acquire(blocking=False):
        raise RuntimeError("this process is measuring already; take one measurement at a time")
    try:
        yield
    finally:
        _engine_lock.release()


class Program:
    """Its attributes are those of the engine's `Program`."""

    helper = EXECUTABLE
    owns_process = True
    can_be_repeated = False
    words: Sequence[str] = ()
    typed_words: Sequence[str] = ()
    arguments: Sequence[str] = ()
    own_flags: Sequence[str] = ()
    files: Sequence[str] = ()
    payload = ""

    def __init__(self, benchmarks: dict[str, Declaration]) -> None:
        self.benchmarks = benchmarks
        self.versions = {"python": platform.python_version()} | {
            name: str(sys.modules[name].__version__)
            for name in ("torch", "triton", "numpy")
            if name in sys.modules
        }
        cuda = sys.modules["torch"].version.cuda if "torch" in sys.modules else None
        self.cuda_major = int(cuda.partition(".")[0]) if cuda else None

    def sees_gpu(self) -> bool:
        return self.cuda_major is not None and bool(sys.modules["torch"].cuda.is_available())

    def describe(self, error: BaseException) -> str:
        """Every exception that reaches the engine comes through here."""
        return describe(error)

    def skip_reason(
        self, benchmark: str, variant: str, backend: str, size: int, labels: Mapping[str, Label]
    ) -> str:
        declared = self.benchmarks[benchmark]
        case = PlannedCase(backend, size, declared.params(variant, labels))
        return declared.skip_reason(variant, case)

    def before_launch(self, benchmark: str, world_sizes: list[int]) -> None:
        for hook in self.benchmarks[benchmark].launch_hooks:
            hook(world_sizes)

    def begin_launch(self, rank: _engine.Rank) -> "Launch":
        from ranksweep._launch import OwnLaunch

        return OwnLaunch(rank, all(declared.process_group for declared in self.benchmarks.values()))

    def set_up(
        self, launch: "Launch", benchmark: str, variant: str, labels: Mapping[str, Label]
    ) -> "CheckedCalls":
        from ranksweep._check import CheckedCalls

        declared = self.benchmarks[benchmark]
        with launch.allow_compiling():
            params = declared.params(variant, labels)
            return CheckedCalls(launch, declared, variant, params, launch.copies)
