"""What a rank holds for the length of a launch."""

import faulthandler
import gc
import os
import random
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any
from weakref import WeakValueDictionary

from ranksweep import _engine
from ranksweep._arguments import SharedCopies
from ranksweep._framework import Framework

_IS_FIRST_OF_TORCHRUN = "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK") == "0"
_TORCHRUN_MASTER = os.environ.get("MASTER_ADDR") if _IS_FIRST_OF_TORCHRUN else None
"""How the other hosts reach this one, before a job replaces the variable."""


def _choose_framework(rank: _engine.Rank) -> Framework:
    if "torch" not in sys.modules:
        return Framework(rank)
    from ranksweep._torch import Torch

    return Torch(rank)


def _own_address() -> str:
    """Other pods often cannot look up a pod's name, and Debian maps a host's own to loopback."""
    if _TORCHRUN_MASTER:
        return _TORCHRUN_MASTER
    name = socket.gethostname()
    with suppress(OSError):
        if not (address := socket.gethostbyname(name)).startswith("127."):
            return address
    return name


def _set_job_variables(rank: _engine.Rank, framework: Framework) -> None:
    """Sets the variables that torchrun would set. Collective."""
    hosts = rank.hosts
    is_local = max(hosts) == 0
    address = ""
    if rank.rank == 0:
        listener = socket.create_server(
            ("127.0.0.1" if is_local else "", 0), backlog=len(hosts) + 128
        )
        address = f"{'127.0.0.1' if is_local else _own_address()} {listener.getsockname()[1]}"
        framework.serve_store(listener)
    name, port = rank.broadcast(address).split()
    this_host = hosts[rank.rank]
    os.environ.update(
        RANK=str(rank.rank),
        WORLD_SIZE=str(len(hosts)),
        # Code takes it for the number of its GPU, also where a rank sees only one.
        LOCAL_RANK=str(hosts[: rank.rank].count(this_host) if rank.gpu is None else rank.gpu),
        LOCAL_WORLD_SIZE=str(hosts.count(this_host)),
        MASTER_ADDR=name,
        MASTER_PORT=port,
    )


class Launch:
    """As it is, for a rank that is the caller's own process."""

    owns_process = False
    """False where the process is the user's, whose caches and settings must stay."""

    def __init__(self, rank: _engine.Rank) -> None:
        self.rank = rank
        self._shared: dict[object, Any] = {}
        self.shared_bytes = 0
        """What those objects took from torch's allocator."""
        self.copies: SharedCopies = WeakValueDictionary()
        self._teardown = ExitStack()
        self._context = ExitStack()
        self._context_owner: object = None
        self._variants: list[Any] = []
        with self.allow_compiling():
            self.framework: Framework = _choose_framework(rank)

    def seed(self, *key: int) -> None:
        """Seeds all generators, so that variants draw the same data whatever ran before them."""
        key = (self.rank.seed, self.rank.job_rank, *key)
        random.seed(repr(key))
        self.framework.seed(*key)

    def shared(self, key: object, make: Callable[[ExitStack], Any]) -> Any:
        """Calls `make` once for each key, with the teardown that runs when the launch ends."""
        if key not in self._shared:
            before = self.framework.allocated_bytes() - self.shared_bytes
            self._shared[key] = make(self._teardown)
            self.shared_bytes = self.framework.allocated_bytes() - before
        return self._shared[key]

    def switch_context(
        self, owner: object, make: Callable[[], AbstractContextManager[Any]] = ExitStack
    ) -> None:
        """One variant's context is in force at a time."""
        if owner is not self._context_owner:
            self._context_owner = None
            self._context.close()
            self._context.enter_context(make())
            self._context_owner = owner

    def note_progress(self) -> None:
        pass

    def allow_compiling(self) -> AbstractContextManager[None]:
        return nullcontext()

    def close_at_end(self, variant: Any) -> None:
        """Has `close` tear a variant down, in case an exception keeps the engine from doing so."""
        self._variants.append(variant)

    def close(self) -> None:
        with ExitStack() as stack:
            stack.callback(self.framework.close)
            stack.callback(self._shared.clear)
            stack.push(self._teardown)
            # One that is closed has no attributes left.
            for variant in filter(vars, self._variants):
                stack.callback(variant.close)
            self._variants.clear()


def _refuse_breakpoint(*args: object, **kwargs: object) -> None:
    raise RuntimeError("a rank has no terminal; to debug, call the benchmark's run(local=True)")


class OwnLaunch(Launch):
    """For a rank that ranksweep has started."""

    owns_process = True

    def __init__(self, rank: _engine.Rank, make_process_group: bool) -> None:
        self._watched_since = 0.0
        # After the engine's handlers, which then see the traceback as the rank's last output.
        faulthandler.enable(sys.__stderr__ or sys.stderr, all_threads=False)
        os.environ.update(rank.variables)
        if sys.breakpointhook is sys.__breakpointhook__ and "PYTHONBREAKPOINT" not in os.environ:
            sys.breakpointhook = _refuse_breakpoint
        super().__init__(rank)
        with self.allow_compiling():
            _set_job_variables(rank, self.framework)
            self._keep_gloo_local()
            self.framework.join(make_process_group)
        # Or each collection would go through all of torch.
        gc.freeze()

    def _keep_gloo_local(self) -> None:
        """Inside a job, a larger world may follow in this process."""
        if max(self.rank.hosts) == 0 and "GLOO_SOCKET_IFNAME" not in os.environ:
            os.environ["GLOO_SOCKET_IFNAME"] = "lo"
            self._teardown.callback(os.environ.pop, "GLOO_SOCKET_IFNAME", None)

    def note_progress(self) -> None:
        """Puts off the stacks that a rank prints just before the launcher would call it hung."""
        if time.monotonic() - self._watched_since > 0.1 * self.rank.hang_seconds:
            self._watch(self.rank.hang_seconds)

    @contextmanager
    def allow_compiling(self) -> Iterator[None]:
        """Gives code that may compile as long as the engine does, before stacks are printed."""
        self._watch(_engine.compile_patience * self.rank.hang_seconds)
        try:
            yield
        finally:
            self._watch(self.rank.hang_seconds)

    def _watch(self, seconds: float) -> None:
        self._watched_since = time.monotonic()
        faulthandler.dump_traceback_later(0.8 * seconds, file=sys.__stderr__ or sys.stderr)

    def close(self) -> None:
        with self.allow_compiling():
            self._teardown.close()
            self._shared.clear()
            gc.collect()
            self.framework.leave()
        faulthandler.cancel_dump_traceback_later()
