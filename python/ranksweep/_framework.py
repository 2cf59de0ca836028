"""What differs between a file that uses torch and one that does not."""

import socket
from collections.abc import Callable
from typing import Any

import numpy as np

from ranksweep import _engine


class Framework:
    """NumPy on host; on a GPU, whatever enqueues on the rank's stream."""

    def __init__(self, rank: _engine.Rank) -> None:
        self.rank = rank
        self.device: Any = "cpu" if rank.gpu is None else f"cuda:{rank.gpu}"

    def serve_store(self, listener: socket.socket) -> None:
        """On rank 0. Without torch, the port is left free for the user's own server."""
        listener.close()

    def join(self, make_process_group: bool) -> None:
        """Collective, once the variables that describe the job are set."""

    def leave(self) -> None:
        """Collective. Undoes `join`, and closes."""

    def close(self) -> None:
        """Lets go of the rank's stream."""

    def seed(self, *key: int) -> None:
        np.random.seed(np.random.SeedSequence(key).generate_state(4))

    def new_graph_pool(self) -> Any:
        return None

    def allocated_bytes(self) -> int:
        return 0

    def peak_bytes_of(self, call: Callable[[], None]) -> int | None:
        """The most that it allocates at a time, if the allocator counts."""
        call()
        return None
