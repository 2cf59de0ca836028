"""All-reduce, residual add and RMS norm: plain torch against one Triton kernel that also does the
all-reduce's sum. On CPU ranks, Triton interprets it: add --env TRITON_INTERPRET=1."""

import os

import ranksweep as rs
import torch
import torch.distributed as dist
import triton
import triton.language as tl

EPSILON = 1e-6

bench = rs.Benchmark("all_reduce_rmsnorm")
bench.axis("tokens", full=[1, 16, 256], ci=[2]).axis("hidden", full=[4096, 7168], ci=[96])


@triton.jit
def sum_and_normalize(
    parts: tl.tensor,
    residual: tl.tensor,
    out: tl.tensor,
    stride: tl.tensor,
    hidden: tl.tensor,
    epsilon: tl.tensor,
    RANKS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    columns = tl.arange(0, BLOCK)
    row, inside = tl.program_id(0) * hidden + columns, columns < hidden
    total = tl.load(residual + row, inside, 0).to(tl.float32)
    for rank in tl.static_range(RANKS):
        total += tl.load(parts + rank * stride + row, inside, 0).to(tl.float32)
    tl.store(out + row, total / tl.sqrt(tl.sum(total * total) / hidden + epsilon), inside)


def plain(x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
    total = x.clone()
    dist.all_reduce(total)
    return torch.rms_norm(total + residual, x.shape[-1:], eps=EPSILON)


def fused(x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
    (tokens, hidden), ranks = x.shape, dist.get_world_size()
    parts, out = x.new_empty(ranks * tokens, hidden), torch.empty_like(x)
    dist.all_gather_into_tensor(parts, x)
    block = triton.next_power_of_2(hidden)
    sum_and_normalize[(tokens,)](parts, residual, out, x.numel(), hidden, EPSILON, ranks, block)
    return out


def expected(x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
    return plain(x.double(), residual.double())


def activations(case: rs.Case) -> list[torch.Tensor]:
    shape = case["tokens"], case["hidden"]
    return [torch.randn(shape, dtype=torch.float16, device=case.device) for _ in range(2)]


@bench.variant("torch")
def with_torch(case: rs.Case) -> rs.Workload:
    return rs.Workload(plain, activations(case), reference=expected)


@bench.variant("triton")
def with_triton(case: rs.Case) -> rs.Workload:
    if case.backend == "host" and os.environ.get("TRITON_INTERPRET") != "1":
        case.skip("on host, Triton needs --env TRITON_INTERPRET=1")
    return rs.Workload(fused, activations(case), reference=expected)


if __name__ == "__main__":
    rs.main()
