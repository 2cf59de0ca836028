"""What makes sure that the time of a torch call is the time of its work."""

import cProfile
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from types import CodeType
from typing import Any

import torch
import torch.distributed as dist

from ranksweep import _engine
from ranksweep._errors import MisuseError
from ranksweep._trees import DESCEND, Path, walk

# The methods of a process group that return a Work, and those of a Work that let a caller wait.
_COLLECTIVES = (
    "all",
    "_all",
    "reduce",
    "_reduce",
    "broadcast",
    "gather",
    "scatter",
    "send",
    "recv",
    "_start_coalescing",
    "_end_coalescing",
)
_WAITS = ("wait", "get_future", "is_completed", "synchronize", "block_current_stream")
_FALLBACK = (
    "torch.compile has reached its limit of recompilations, so eager code would be timed; call "
    "torch.compiler.reset() first, or raise torch._dynamo.config.recompile_limit"
)


def _stream_of(rank: _engine.Rank) -> Any:
    return torch.cuda.ExternalStream(rank.stream, rank.gpu)


def return_to_stream(rank: _engine.Rank) -> bool:
    """Makes the timed stream and its device torch's current ones. Returns whether they were not."""
    if rank.gpu is None or torch.cuda.current_stream().cuda_stream == rank.stream:
        return False
    torch.cuda.set_device(rank.gpu)
    torch.cuda.set_stream(_stream_of(rank))
    return True


def capture(rank: _engine.Rank, calls: Callable[[], None], pool: Any) -> _engine.Graph:
    graph, stream = torch.cuda.CUDAGraph(), _stream_of(rank)

    def replay() -> None:
        # A graph is launched on the stream that is current then, and the clock is on this one.
        with torch.cuda.stream(stream):
            graph.replay()

    # Thread-local, because NCCL's and torch's own threads go on calling CUDA meanwhile.
    with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
        calls()
        return rank.captured_so_far(replay)


def random_state(rank: _engine.Rank) -> object:
    on_gpu = None if rank.gpu is None else torch.cuda.get_rng_state(rank.gpu).numpy().tobytes()
    return torch.get_rng_state().numpy().tobytes(), on_gpu


def forget_compiled_code() -> None:
    """After one shape, torch.compile would give the next a kernel for any shape."""
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()


@contextmanager
def forbid_eager_fallback() -> Iterator[None]:
    """Makes torch.compile raise where it would quietly run the function as it is."""
    config = sys.modules.get("torch._dynamo.config")
    strict = {"suppress_errors": False, "fail_on_recompile_limit_hit": True}
    known = {name: value for name, value in strict.items() if hasattr(config, name)}
    try:
        with config.patch(known) if config else nullcontext():
            yield
    except Exception as error:
        if type(error).__name__ == "FailOnRecompileLimitHit":
            error.args = (_FALLBACK,)
        raise


@contextmanager
def forbid_earlier_fallback(call: Callable[..., object]) -> Iterator[None]:
    """A function that has once reached the limit runs as it is, with no further sign."""
    dynamo = sys.modules.get("torch._dynamo")
    if not (dynamo and any("limit" in key for key in dynamo.utils.counters["unimplemented"])):
        yield
        return
    # The profiler lists the code that has run, and compiled code is another object.
    with cProfile.Profile() as profile:
        yield
    for entry in profile.getstats():
        is_python = isinstance(entry.code, CodeType)
        compiled = dynamo.eval_frame._debug_get_cache_entry_list(entry.code) if is_python else []
        if len(compiled) >= dynamo.config.cache_size_limit:
            raise MisuseError(call, f"is not compiled: {_FALLBACK}")


@contextmanager
def join_other_streams(rank: _engine.Rank) -> Iterator[set[Any]]:
    """Makes the timed stream wait for those that torch has been switched to, and gives those."""
    others: set[Any] = set()
    if rank.gpu is None:
        yield others
        return
    set_stream = torch.cuda.set_stream

    def noting(stream: Any) -> None:
        set_stream(stream)
        if (current := torch.cuda.current_stream()).cuda_stream != rank.stream:
            others.add(current)

    torch.cuda.set_stream = noting
    try:
        yield others
    finally:
        torch.cuda.set_stream = set_stream
    for stream in others:
        _stream_of(rank).wait_stream(stream)


def _is_over(work: Any) -> bool:
    """gloo's sends and receives hang if they are waited for twice. A capture allows no query."""
    is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    return isinstance(work, dist.Work) and not is_capturing and work.is_completed()


def wait_for_results(returned: Any) -> bool:
    """Waits for the collectives whose handles or results a call has returned, if there are any."""
    pending = []

    def visit(_: Path, node: Any) -> Any:
        if hasattr(type(node), "trigger_wait"):
            pending.append(node.trigger_wait)
        elif isinstance(node, dist.Work | torch.Future):
            pending.append(lambda: _is_over(node) or node.wait())
        else:
            return DESCEND
        return node

    walk(returned, visit)
    for wait in pending:
        wait()
    return bool(pending)


@contextmanager
def forbid_unwaited_collectives(call: Callable[..., object]) -> Iterator[None]:
    """Watches torch's process groups. It slows each collective, so it is for untimed calls."""
    if not dist.is_initialized():
        yield
        return
    unwaited: dict[Any, str] = {}
    before_batch: list[dict[Any, str]] = []

    def starting(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def start(*arguments: Any, **options: Any) -> Any:
            # One handle stands for all calls of a batch.
            if name == "_start_coalescing":
                before_batch.append(dict(unwaited))
            elif name == "_end_coalescing" and before_batch:
                kept = before_batch.pop()
                for member in unwaited.keys() - kept:
                    del unwaited[member]
            if isinstance(work := method(*arguments, **options), dist.Work):
                unwaited[work] = "batch" if name == "_end_coalescing" else name
            return work

        return start

    def waiting(_: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def wait(work: Any, *arguments: Any, **options: Any) -> Any:
            unwaited.pop(work, None)
            return method(work, *arguments, **options)

        return wait

    # Functional collectives are started in C++, where only a recent torch counts them.
    count_functional = getattr(torch._C._distributed_c10d, "_get_work_registry_size", int)
    functional_before = count_functional()
    with ExitStack() as stack:
        for owner, names, wrap in (
            (dist.ProcessGroup, _COLLECTIVES, starting),
            (dist.Work, _WAITS, waiting),
        ):
            for name, method in list(vars(owner).items()):
                if name.startswith(names) and callable(method):
                    stack.callback(setattr, owner, name, method)
                    setattr(owner, name, wrap(name, method))
        yield
    if unwaited or count_functional() > functional_before:
        name = next(iter(unwaited.values()), "functional collective")
        wait_for_results(list(unwaited))
        raise MisuseError(
            call,
            f"does not wait for its {name}, so only its start would be timed; wait for it, or "
            "return its handle or its result",
        )
