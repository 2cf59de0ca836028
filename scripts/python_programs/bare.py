"""The timed calls of costs.py's all_reduce, as a script for torchrun."""

import time

import torch
import torch.distributed as dist

COUNTS = [1 << 10, 1 << 14, 1 << 18]
WARM_UP, CALLS = 3, 200


def all_reduce(x: torch.Tensor) -> torch.Tensor:
    total = x.clone()
    dist.all_reduce(total)
    return total


if __name__ == "__main__":
    dist.init_process_group("gloo")
    for count in COUNTS:
        x = torch.randn(count)
        for _ in range(WARM_UP):
            all_reduce(x)
        start = time.perf_counter()
        for _ in range(CALLS):
            all_reduce(x)
        print(count, (time.perf_counter() - start) / CALLS)
    dist.destroy_process_group()
