"""The user's file, as the launcher and the ranks need to know it."""

import os
import platform
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ranksweep import _engine
from ranksweep._axis import Label
from ranksweep._case import PlannedCase
from ranksweep._errors import is_users_file
from ranksweep._registry import benchmarks

# These import NumPy, which only ranks should take the time for.
if TYPE_CHECKING:
    from ranksweep._check import CheckedCalls
    from ranksweep._launch import Launch


def _user_files() -> list[str]:
    """What has been imported and is not installed, in an order that is the same on every rank."""
    modules = sorted(sys.modules.items())
    # Not getattr, which would make a lazy module load.
    files = [
        object.__getattribute__(module, "__dict__").get("__file__")
        for _, module in modules
        if isinstance(module, type(sys))
    ]
    return [os.path.abspath(f) for f in files if f and is_users_file(f) and os.path.isfile(f)]


class Program:
    """Its attributes are those of the engine's `Program`."""

    def __init__(self, helper: str) -> None:
        self.helper = helper
        self.typed_words = sys.orig_argv[: len(sys.orig_argv) - len(sys.argv) + 1]
        _, *options, script = self.typed_words
        main = sys.modules["__main__"]
        is_module = main.__spec__ is not None
        self.words = [sys.executable, *options, script if is_module else str(main.__file__)]
        self.files = [_engine.__file__, str(main.__file__), *_user_files()]
        self.versions = {"python": platform.python_version()} | {
            name: str(sys.modules[name].__version__)
            for name in ("torch", "triton", "numpy")
            if name in sys.modules
        }
        cuda = sys.modules["torch"].version.cuda if "torch" in sys.modules else None
        self.cuda_major = int(cuda.partition(".")[0]) if cuda else None

    def skip_reason(
        self, benchmark: str, variant: str, backend: str, size: int, labels: Mapping[str, Label]
    ) -> str:
        declared = benchmarks[benchmark]
        case = PlannedCase(backend, size, declared.params(variant, labels))
        return declared.skip_reason(variant, case)

    def before_launch(self, benchmark: str, world_sizes: list[int]) -> None:
        for hook in benchmarks[benchmark].launch_hooks:
            hook(world_sizes)

    def begin_launch(self, rank: _engine.Rank) -> "Launch":
        from ranksweep._launch import Launch

        return Launch(rank, all(declared.process_group for declared in benchmarks.values()))

    def set_up(
        self, launch: "Launch", benchmark: str, variant: str, labels: Mapping[str, Label]
    ) -> "CheckedCalls":
        from ranksweep._check import CheckedCalls

        declared = benchmarks[benchmark]
        with launch.allow_compiling():
            params = declared.params(variant, labels)
            return CheckedCalls(launch, declared, variant, params, launch.copies)
