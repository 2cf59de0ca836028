"""The command line."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NoReturn

from ranksweep import _engine
from ranksweep._program import EXECUTABLE, engine_in_use
from ranksweep._registry import benchmarks, declared_twice
from ranksweep._script import Script

_TOP_LEVEL_FLAGS = ("-h", "--help", "--version", "--completion")


def _prepare_process(restore: ExitStack) -> None:
    """Sets signals and streams as a C++ program expects them."""
    has_own_handler = signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    for number in (signal.SIGPIPE, signal.SIGXFSZ, *(() if has_own_handler else (signal.SIGINT,))):
        restore.callback(signal.signal, number, signal.signal(number, signal.SIG_DFL))
    if "RANKSWEEP_PYTHON" not in os.environ:
        os.environ["RANKSWEEP_PYTHON"] = sys.executable
        restore.callback(os.environ.pop, "RANKSWEEP_PYTHON", None)
    if sys.__stdout__ is not None:
        sys.__stdout__.reconfigure(line_buffering=True)


def _refuse(reason: str) -> NoReturn:
    print(f"ranksweep: {reason}", file=sys.stderr)
    sys.exit(2)


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Runs the command line on the benchmarks declared so far, and exits. The default is `run`.

    A file with flags of its own passes the other arguments as `argv`. Each rank runs the file
    again, with the same command line, up to this call.
    """
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(argv, str) or not all(isinstance(word, str) for word in argv):
        raise TypeError('main takes a list of strings, as in main(["--num-gpu", "2"])')
    if not benchmarks:
        _refuse("there is no Benchmark; declare one before main()")
    if declared_twice:
        _refuse(f"{min(declared_twice)!r} names a benchmark twice")
    if len({declared.process_group for declared in benchmarks.values()}) > 1:
        _refuse("the benchmarks of a file share a launch, and so one `process_group`")
    if not hasattr(sys.modules["__main__"], "__file__") or sys.argv[0] == "-":
        _refuse("ranks start by running the benchmark's file; put it in one, or call its run()")
    run_script(Script(benchmarks, argv), argv)


def run_script(script: Script, argv: Sequence[str]) -> NoReturn:
    arguments = script.hidden_command or list(argv)
    first = arguments[0].partition("=")[0] if arguments else "-"
    if first in script.benchmarks or (first.startswith("-") and first not in _TOP_LEVEL_FLAGS):
        arguments.insert(0, "run")
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized() and not script.hidden_command:
        print(
            "ranksweep: warning: torch has started CUDA before a rank's GPU is chosen, so the "
            "launcher and all ranks use the first GPU too; make tensors in a variant or in a "
            "per_launch function",
            file=sys.stderr,
        )
    try:
        with ExitStack() as restore, engine_in_use():
            _prepare_process(restore)
            sys.exit(_engine.main([sys.argv[0], *arguments], script))
    except ValueError as error:
        _refuse(str(error))


def run_executable() -> NoReturn:
    _prepare_process(ExitStack())
    # Under a link such as all_reduce_perf, the name says what to run.
    name = os.path.basename(sys.argv[0])
    os.execv(EXECUTABLE, [name if "_perf" in name else "ranksweep", *sys.argv[1:]])
