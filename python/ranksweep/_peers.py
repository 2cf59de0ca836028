"""The other ranks of a torch.distributed group, as the engine's `Control` needs them.

They meet in the group's store, and not in its collectives. The store shows which rank is missing,
is there for every back end, and leaves the group usable after a timeout.
"""

import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import torch.distributed as dist

from ranksweep import _engine
from ranksweep._errors import PeerError, describe

_SPIN_SECONDS = 0.005
_WATCH_SECONDS = 1.0
_JOIN_SECONDS = 120.0
"""How long a rank whose arguments were refused waits to tell the others."""


class Peers:
    """Serves one measurement: `join`, any number of exchanges, and then `leave` or `fail`."""

    def __init__(self, group: Any) -> None:
        self.rank, self.size = dist.get_rank(group), dist.get_world_size(group)
        self._global_ranks = dist.get_process_group_ranks(group)
        self._root = dist.PrefixStore(
            "ranksweep", dist.distributed_c10d._get_process_group_store(group)
        )
        # A failure leaves the ranks out of step, so the next measurement takes new keys.
        self._failures = self._root.add("failures", 0)
        self._store: Any = dist.PrefixStore(str(self._failures), self._root)
        self._hang_seconds = 0.0
        self._failure = ""
        self._is_over = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def join(self, hang_seconds: float, what: str) -> None:
        """`what` must be the same on all ranks."""
        self._hang_seconds = hang_seconds
        self._watcher.start()
        by_rank = self.exchange(range(self.size), what.encode(), None, "has not called it")
        for rank, other in zip(self._global_ranks, by_rank or [], strict=True):
            if other.decode() != what:
                raise PeerError(f"this rank has {what}, but rank {rank} has {other.decode()}")

    def exchange(
        self, ranks: Sequence[int], data: bytes, seconds: float | None, lapse: str = "is stuck"
    ) -> list[bytes] | None:
        """See the engine's `Exchange`. It gives a long time where the others may be compiling."""
        team = hash(tuple(ranks))
        step = self._store.add(f"{team}/{self.rank}", 1)
        keys = [f"{team}/{rank}/{step}" for rank in ranks]
        self._store.set(f"{team}/{self.rank}/{step}", data)
        limit = self._hang_seconds * (1 if seconds is None else _engine.compile_patience)
        if self._wait(lambda: self._store.check(keys), min(seconds or limit, limit)):
            # All ranks are past the step before.
            self._store.delete_key(f"{team}/{self.rank}/{step - 1}")
            return list(self._store.multi_get(keys))
        if seconds is not None and seconds < limit:
            return None
        late = [r for r, key in zip(ranks, keys, strict=True) if not self._store.check([key])]
        names = ", ".join(f"rank {self._global_ranks[rank]}" for rank in late[:8])
        raise PeerError(
            f"the measurement is collective, and after {limit:g} s {names} {lapse}; call it on "
            "all ranks, or pass local=True or a longer hang_timeout"
        )

    def _wait(self, is_ready: Callable[[], bool], seconds: float) -> bool:
        """It polls, since the store's own wait would notice neither a failure nor Ctrl-C."""
        start = time.monotonic()
        while not is_ready():
            waited = time.monotonic() - start
            if waited > seconds:
                return False
            if waited > _SPIN_SECONDS:
                self._read_failure()
                self.raise_if_failed()
                time.sleep(min(waited / 10, 0.05))
        return True

    def _read_failure(self) -> None:
        if self._store.check(["failure"]):
            self._failure = self._store.get("failure").decode()

    def raise_if_failed(self) -> None:
        if self._failure:
            raise PeerError(self._failure)

    def _watch(self) -> None:
        """A rank that waits inside a collective of torch's cannot be made to raise."""
        with suppress(RuntimeError):
            while not self._is_over.wait(_WATCH_SECONDS):
                if self._failure:
                    return self._tell(f"{self._failure}; this rank is still waiting for it")
                self._read_failure()

    def _tell(self, message: str) -> None:
        own = self._global_ranks[self.rank]
        print(f"ranksweep, on rank {own}: {message}", file=sys.stderr, flush=True)

    def leave(self) -> None:
        """Rank 0 may host the store, so it stays until the others have read their last."""
        self._stop_watching()
        if self.rank > 0:
            self._store.add("left", 1)
        elif self._wait(lambda: self._store.add("left", 0) >= self.size - 1, self._hang_seconds):
            self._store.add("left", 1 - self.size)

    def fail(self, error: BaseException) -> None:
        """Tells the others, unless another rank has failed first."""
        cause = describe(error).partition("\n")[0]
        if self._watcher.ident is None:
            if not isinstance(error, Exception):
                return
            # Or the others would take this rank's next measurement for this one.
            with suppress(PeerError):
                self.join(_JOIN_SECONDS, f"raised {cause}")
        self._stop_watching()
        own = f"rank {self._global_ranks[self.rank]} on {socket.gethostname()} raised {cause}"
        # The store is gone if its host is.
        with suppress(RuntimeError):
            self._root.compare_set("failures", str(self._failures), str(self._failures + 1))
            first = self._store.compare_set("failure", "", own).decode()
            if not (isinstance(error, PeerError) or first.endswith(cause)):
                self._tell(f"before this rank failed, {first}")

    def _stop_watching(self) -> None:
        self._is_over.set()
        self._watcher.join()
