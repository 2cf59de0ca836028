"""The command line."""

import os
import signal
import sys
from typing import NoReturn

from ranksweep import _engine
from ranksweep._program import Program
from ranksweep._registry import benchmarks

EXECUTABLE = os.path.join(os.path.dirname(_engine.__file__), "ranksweep")
_TOP_LEVEL_FLAGS = ("-h", "--help", "--version")


def _prepare_process() -> None:
    """Leaves signals and streams as a C++ program expects them."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.environ.setdefault("RANKSWEEP_PYTHON", sys.executable)
    if sys.__stdout__ is not None:
        sys.__stdout__.reconfigure(line_buffering=True)


def _refuse(reason: str) -> NoReturn:
    print(f"ranksweep: {reason}", file=sys.stderr)
    sys.exit(2)


def main() -> NoReturn:
    """Runs the command line on the benchmarks declared so far, and exits. The default is `run`.

    Each rank runs the file again, up to this call.
    """
    if not benchmarks:
        _refuse("there is no Benchmark; declare one before main()")
    if not hasattr(sys.modules["__main__"], "__file__") or sys.argv[0] == "-":
        _refuse("ranks start by running the benchmark's file, so put it in one")
    if "TORCHELASTIC_RUN_ID" in os.environ:
        _refuse(
            f"it starts its own ranks; in place of torchrun, use python {sys.argv[0]} --num-gpu N"
        )

    name, *arguments = sys.argv
    first = arguments[0] if arguments else "-"
    if first in benchmarks or (first.startswith("-") and first not in _TOP_LEVEL_FLAGS):
        arguments.insert(0, "run")
    _prepare_process()
    sys.exit(_engine.main([name, *arguments], Program(EXECUTABLE)))


def run_executable() -> NoReturn:
    _prepare_process()
    # Under a link such as all_reduce_perf, the name says what to run.
    name = os.path.basename(sys.argv[0])
    os.execv(EXECUTABLE, [name if "_perf" in name else "ranksweep", *sys.argv[1:]])
