"""A class with the life cycle of a serving framework's own all-reduce, against torch's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ranksweep as rs
import torch
import torch.distributed as dist


class CustomAllReduce:
    """Gathers into a workspace and sums there. All ranks make it, capture and close it together."""

    def __init__(self, group: Any, device: torch.device, max_bytes: int) -> None:
        self.group, self.size = group, dist.get_world_size(group)
        least = torch.tensor(max_bytes)
        dist.all_reduce(least, dist.ReduceOp.MIN, group)
        self.max_bytes = int(least)
        self.workspace = torch.empty(self.size * self.max_bytes, dtype=torch.uint8, device=device)
        self.captured: list[int] | None = None

    def supports(self, x: torch.Tensor) -> bool:
        return x.nbytes <= self.max_bytes

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        if self.captured is not None:
            self.captured.append(x.data_ptr())
        parts = self.workspace[: self.size * x.nbytes].view(x.dtype)
        dist.all_gather_into_tensor(parts, x)
        return parts.view(self.size, -1).sum(0)

    @contextmanager
    def capture(self) -> Iterator[None]:
        """A kernel that reads its peers' inputs learns their addresses here, after the capture."""
        self.captured = []
        yield
        self.peer_inputs: list[object] = [None] * self.size
        dist.all_gather_object(self.peer_inputs, self.captured, self.group)
        self.captured = None

    def close(self) -> None:
        dist.barrier(self.group)
        del self.workspace


@rs.per_launch
def communicator(case: rs.Case) -> Iterator[CustomAllReduce]:
    made = CustomAllReduce(dist.new_group(backend="gloo"), case.device, max_bytes=1 << 20)
    yield made
    made.close()


bench = rs.Benchmark("all_reduce")
bench.axis("bytes", full=[1 << power for power in range(12, 23, 2)], ci=[1 << 12, 1 << 21])


def message(case: rs.Case) -> torch.Tensor:
    return torch.randn(case["bytes"] // 2, dtype=torch.bfloat16, device=case.device)


def expected(x: torch.Tensor) -> torch.Tensor:
    total = x.double()
    dist.all_reduce(total)
    return total


@bench.variant("torch")
def with_torch(case: rs.Case) -> rs.Workload:
    x = rs.Input(message(case), overwritten=True)
    bus_factor = 2 - 2 / case.world_size
    return rs.Workload(
        dist.all_reduce, [x], reference=expected, bytes=case["bytes"], bus_factor=bus_factor
    )


@bench.variant("custom")
def with_custom(case: rs.Case) -> rs.Workload:
    custom, x = communicator(case), message(case)
    if not custom.supports(x):
        case.skip("larger than the workspace")
    return rs.Workload(
        custom,
        [x],
        reference=expected,
        capture_context=custom.capture,
        bytes=case["bytes"],
        bus_factor=2 - 2 / case.world_size,
    )


if __name__ == "__main__":
    rs.main()
