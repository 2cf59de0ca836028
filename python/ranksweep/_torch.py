"""The glue to torch. It is imported only where the user's file has imported torch."""

import os
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from ranksweep import _engine
from ranksweep._framework import Framework


def _init_process_group(gpu: int | None, **where: Any) -> None:
    if gpu is None:
        dist.init_process_group("gloo", **where)
    else:
        dist.init_process_group("cpu:gloo,cuda:nccl", device_id=torch.device("cuda", gpu), **where)


def make_group_of_one(gpu: int | None, teardown: ExitStack) -> None:
    """Makes a default process group of this process alone, unless there is one."""
    if not dist.is_initialized():
        # torch replaces the hook with one that puts the rank before each line.
        teardown.callback(setattr, sys, "excepthook", sys.excepthook)
        _init_process_group(gpu, store=dist.HashStore(), rank=0, world_size=1)
        teardown.callback(dist.destroy_process_group)
    elif dist.get_world_size() > 1:
        raise RuntimeError("`local` runs on one rank, but this job has several; use rs.measure")


def keep_state(gpu: int | None, teardown: ExitStack) -> None:
    """Has the `teardown` restore what a launch on that GPU changes of torch's state."""
    teardown.callback(torch.set_rng_state, torch.get_rng_state())
    if gpu is not None:
        teardown.enter_context(torch.cuda.device(gpu))
        teardown.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state(gpu), gpu)
        teardown.callback(torch.cuda.set_stream, torch.cuda.current_stream(gpu))


class Torch(Framework):
    def __init__(self, rank: _engine.Rank) -> None:
        super().__init__(rank)
        self.device = torch.device(self.device)
        self._store: object = None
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
        if "OMP_NUM_THREADS" not in os.environ:
            # As under torchrun. The default is for a process that has the machine to itself.
            torch.set_num_threads(1)
        # As under torchrun, all ranks are then clients of that store, in a user's own call too.
        os.environ.update(TORCHELASTIC_USE_AGENT_STORE="True", TORCHELASTIC_RESTART_COUNT="0")
        if make_process_group:
            _init_process_group(self.rank.gpu)

    def leave(self) -> None:
        if dist.is_initialized():
            dist.destroy_process_group()
        self.close()
        # The store stays until no rank needs it.
        self.rank.wait_for_all()
        self._store = None

    def close(self) -> None:
        if self.rank.gpu is not None:
            torch.cuda.synchronize()
            torch.cuda.set_stream(torch.cuda.default_stream())
            # What is cached for the rank's stream is of no use to any other.
            torch.cuda.empty_cache()

    def seed(self, *key: int) -> None:
        super().seed(*key)
        seed = int(np.random.SeedSequence(key).generate_state(1)[0])
        # Not torch.manual_seed, which also seeds the GPUs that are not this rank's.
        torch.default_generator.manual_seed(seed)
        if self.rank.gpu is not None:
            torch.cuda.manual_seed(seed)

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
