"""Runs the command line in a child process, on a benchmark that is pickled for it."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from importlib.machinery import PathFinder
from typing import Any

from ranksweep import _engine
from ranksweep._errors import is_users_file
from ranksweep._keywords import columns_in, flag_words, in_keywords
from ranksweep._registry import Declaration
from ranksweep._results import Results, read, results_in

_CHILD = "ranksweep._pickled"
_ERROR_PREFIX = "ranksweep: "
_REFUSED = 2
_UNMEASURED = ("planned", "skipped")


def _pickled(declared: Declaration) -> bytes:
    """Functions go by name where a new process can import them, and by value elsewhere."""
    import cloudpickle

    homes = {getattr(variant.set_up, "__module__", "") for variant in declared.variants.values()}
    with ExitStack() as stack:
        for name in homes - {"__main__", *cloudpickle.list_registry_pickle_by_value()}:
            module = sys.modules.get(name)
            # As is a test that pytest has loaded by its path.
            is_off_path = PathFinder.find_spec(name.partition(".")[0]) is None
            if is_off_path and is_users_file(getattr(module, "__file__", None) or "<"):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        # A rank selects torch's device only if torch is imported by then.
        imports = [name for name in ("torch",) if name in sys.modules]
        try:
            return bytes(cloudpickle.dumps(imports) + cloudpickle.dumps(declared))
        except Exception as error:
            raise TypeError(
                f"{declared.name} cannot be sent to its ranks: {error}; make that object inside "
                "the variant, or import it from a module"
            ) from None


def _refuse_what_cannot_run(flags: Mapping[str, Any]) -> None:
    if getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", "") == _CHILD:
        raise RuntimeError(
            'ranks import this module, so call run() under `if __name__ == "__main__"`'
        )
    if "TORCHELASTIC_RUN_ID" in os.environ:
        raise RuntimeError("run() starts its own ranks; under torchrun, use rs.measure or rs.main")
    _engine.refuse_inside_job("run()")
    for name in ("dry_run", "format"):
        if flags.get(name):
            raise TypeError(f"run() returns its results, so `{name}` is for the command line")
    path = flags.get("json")
    if path is None and (flags.get("resume") or flags.get("retry")):
        raise ValueError("`resume` and `retry` need the `json` file to go on with")
    if path is not None and (path == "-" or (os.path.exists(path) and not os.path.isfile(path))):
        raise ValueError(f"`json` takes the name of a file, not {path!r}")


def _follow(command: list[str]) -> tuple[int, str]:
    """Returns the exit status and the error. Progress goes through sys.stderr, which is all that a
    notebook displays."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    errors: list[str] = []
    with subprocess.Popen(
        command,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        errors="replace",
    ) as child:
        assert child.stderr is not None
        try:
            for line in child.stderr:
                is_error = line.startswith(_ERROR_PREFIX) and "warning: " not in line
                if is_error or errors:
                    errors.append(line.removeprefix(_ERROR_PREFIX))
                else:
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            # The launcher ends its ranks.
            child.send_signal(signal.SIGINT)
            child.communicate()
            raise
    return child.returncode, in_keywords("".join(errors).strip())


def _last_change(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


def run_in_child(declared: Declaration, flags: Mapping[str, Any]) -> Results:
    words = flag_words(flags, ["local"])
    _refuse_what_cannot_run(flags)
    pickled = _pickled(declared)
    with tempfile.TemporaryDirectory() as folder:
        source = os.path.join(folder, "benchmark.pickle")
        with open(source, "wb") as file:
            file.write(pickled)
        if (result := flags.get("json")) is None:
            result = os.path.join(folder, "results.json")
            words.append(f"--json={result}")
        earlier = _last_change(result)
        status, error = _follow([sys.executable, "-m", _CHILD, source, "run", *words])
        # A sweep that was refused leaves an earlier file as it was.
        is_written = status == 0 or _last_change(result) != earlier
        results = results_in(read(result), columns_in(words)) if is_written else Results()
    if status > _REFUSED or status < 0 or all(row["status"] in _UNMEASURED for row in results):
        raise RuntimeError(error or f"the sweep broke off with status {status}")
    if error:
        print(_ERROR_PREFIX + error, file=sys.stderr)
    return results
