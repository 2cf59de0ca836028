"""Runs a benchmark in the caller's process, and leaves that as it was."""

import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from ranksweep import _engine
from ranksweep._axis import Label
from ranksweep._devices import gpu_for
from ranksweep._keywords import columns_in, flag_words, in_keywords, keyword_of
from ranksweep._program import Program, engine_in_use
from ranksweep._registry import Declaration
from ranksweep._results import Results, results_in

if TYPE_CHECKING:
    from ranksweep._check import CheckedCalls
    from ranksweep._launch import Launch
    from ranksweep._peers import Peers

# The other flags of `run` are about starting ranks, or about the command's own output.
_KEYWORDS = {
    *map(keyword_of, _engine.method_flags()),
    *("backend", "ci", "full", "set", "variant", "cache_dir", "share_gpus", "hang_timeout"),
    *("json", "columns", "statistic", "quantiles"),
}


class Measurement(Program):
    owns_process = False

    def __init__(self, declared: Declaration, gpu: int | None, peers: "Peers | None") -> None:
        super().__init__({declared.name: declared})
        self.gpu, self.peers = gpu, peers
        self._words: list[str] = []
        self._error: BaseException | None = None
        self._launch: Launch | None = None

    def join(self, hang_seconds: float) -> None:
        """The engine has read the flags, and is about to meet the other ranks."""
        if self.peers is not None:
            (declared,) = self.benchmarks.values()
            device = "the CPU" if self.gpu is None else "a GPU"
            flags = [word for word in self._words if not word.startswith("--cache-dir")]
            what = " ".join([str(list(declared.variants)), "on", device, *sorted(flags)])
            self.peers.join(hang_seconds, what)

    def describe(self, error: BaseException) -> str:
        """Keeps the first exception, to raise it once the engine has unwound."""
        if self._error is None:
            self._error = error
        return super().describe(error)

    def go_on(self) -> None:
        """The engine calls it between steps. Being Python, it also lets Ctrl-C through."""
        if self._error is not None:
            raise RuntimeError("an exception has ended the measurement")
        if self.peers is not None:
            self.peers.raise_if_failed()

    def begin_launch(self, rank: _engine.Rank) -> "Launch":
        from ranksweep._launch import Launch

        self._launch = Launch(rank)
        return self._launch

    def set_up(
        self, launch: "Launch", benchmark: str, variant: str, labels: Mapping[str, Label]
    ) -> "CheckedCalls":
        calls = super().set_up(launch, benchmark, variant, labels)
        launch.close_at_end(calls)
        return calls

    def run(self, words: list[str]) -> str:
        self._words = words
        try:
            with engine_in_use(), _state_kept(self.gpu):
                text = self._call_engine()
        except BaseException as error:
            if self.peers is not None:
                self.peers.fail(error)
            raise
        if self.peers is not None:
            self.peers.leave()
        return text

    def _call_engine(self) -> str:
        try:
            text = _engine.measure(self._words, self)
        except (ValueError, RuntimeError) as error:
            self._error = self._error or type(error)(in_keywords(str(error)))
        finally:
            # Several ranks on GPUs abandon a launch that has failed.
            if self._launch is not None:
                self._launch.switch_context(None)
        try:
            if self._error is not None:
                raise self._error
        finally:
            # Its traceback holds this object, and the cycle would keep the user's tensors alive.
            self._error = None
        return text


@contextmanager
def _state_kept(gpu: int | None) -> Iterator[None]:
    import numpy as np

    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        if "torch" in sys.modules:
            from ranksweep._torch import keep_state

            keep_state(gpu, stack)
        yield


def words_in_process(flags: Mapping[str, Any], further_names: list[str]) -> list[str]:
    words = flag_words(flags, further_names)
    for name, value in flags.items():
        if name not in _KEYWORDS and value is not None and value is not False:
            raise TypeError(f"`{name}` has no meaning in this process; use Benchmark.run")
    return [word for word in words if not word.startswith("--json=")]


def run_in_process(
    declared: Declaration, words: list[str], gpu: int | None, peers: "Peers | None" = None
) -> Results:
    return results_in(Measurement(declared, gpu, peers).run(words), columns_in(words))


def run_on_one_rank(declared: Declaration, flags: Mapping[str, Any]) -> Results:
    """As on a rank, torch's device is the GPU if there is one, and it has a default group."""
    words = words_in_process(flags, ["local"])
    torch, backend = sys.modules.get("torch"), flags.get("backend") or "auto"
    has_gpu = backend == "auto" and torch and torch.cuda.is_available()
    gpu = gpu_for((), "cuda" if has_gpu else backend)
    with ExitStack() as stack:
        if torch and declared.process_group:
            from ranksweep._torch import make_group_of_one

            make_group_of_one(gpu, stack)
        results = run_in_process(declared, words, gpu)
    if flags.get("json") is not None:
        results.save(flags["json"])
    return results
