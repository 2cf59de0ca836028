"""The glue to torch. It is imported only where the user's file has imported torch."""

import os
import socket
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from ranksweep import _engine
from ranksweep._framework import Framework


class Torch(Framework):
    def __init__(self, rank: _engine.Rank) -> None:
        super().__init__(rank)
        self.device = torch.device(self.device)
        self._store: object = None
        if "OMP_NUM_THREADS" not in os.environ:
            # As under torchrun. The default is for a process that has the machine to itself.
            torch.set_num_threads(1)
        if rank.gpu is None:
            return
        if not torch.cuda.is_available():
            raise RuntimeError(f"torch {torch.__version__} finds no GPU; use --backend host")
        torch.cuda.set_device(self.device)
        self._stream = torch.cuda.ExternalStream(rank.stream, self.device)
        # The file may have made tensors on the default stream, which this one does not wait for.
        torch.cuda.synchronize()
        torch.cuda.set_stream(self._stream)

    def serve_store(self, listener: socket.socket) -> None:
        """torch's own server would listen on every interface, and it asks for no password."""
        _, port = listener.getsockname()
        self._store = dist.TCPStore(
            "127.0.0.1",
            port,
            is_master=True,
            wait_for_workers=False,
            master_listen_fd=listener.detach(),
        )

    def join(self, make_process_group: bool) -> None:
        # As under torchrun, all ranks are then clients of that store, in a user's own call too.
        os.environ.update(TORCHELASTIC_USE_AGENT_STORE="True", TORCHELASTIC_RESTART_COUNT="0")
        if make_process_group and self.rank.gpu is None:
            dist.init_process_group("gloo")
        elif make_process_group:
            dist.init_process_group("cpu:gloo,cuda:nccl", device_id=self.device)

    def close(self) -> None:
        if dist.is_initialized():
            dist.destroy_process_group()
        if self.rank.gpu is not None:
            # The stream ends with the launch.
            torch.cuda.synchronize()
            torch.cuda.set_stream(torch.cuda.default_stream())
            torch.cuda.empty_cache()
        # The store stays until no rank needs it.
        self.rank.wait_for_all()
        self._store = None

    def seed(self, *key: int) -> None:
        super().seed(*key)
        torch.manual_seed(int(np.random.SeedSequence(key).generate_state(1)[0]))

    def new_graph_pool(self) -> Any:
        return None if self.rank.gpu is None else torch.cuda.graph_pool_handle()

    def allocated_bytes(self) -> int:
        return 0 if self.rank.gpu is None else torch.cuda.memory_allocated()

    def peak_bytes_of(self, call: Callable[[], None]) -> int | None:
        if self.rank.gpu is None:
            return super().peak_bytes_of(call)
        before = self.allocated_bytes()
        torch.cuda.reset_peak_memory_stats()
        call()
        return torch.cuda.max_memory_allocated() - before
