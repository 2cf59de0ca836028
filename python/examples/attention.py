"""scaled_dot_product_attention over a few scenarios, against the same steps written out."""

from collections.abc import Callable

import ranksweep as rs
import torch
import torch.nn.functional as F

HEADS, HEAD_DIM = 8, 64

bench = rs.Benchmark("attention", world_sizes=[1])
bench.axis("batch", full=[1, 32], ci=[1]).axis("seq", full=[128, 256, 2048], ci=[32])
bench.axis("causal", [False, True]).axis("dtype", [torch.float32, torch.bfloat16])
bench.scenario(batch=1, seq=128, causal=False)
bench.scenario(batch=32, seq=256, causal=True)
bench.scenario(batch=1, seq=2048, causal=True)


def written_out(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, is_causal: bool) -> torch.Tensor:
    scores = q @ k.mT / HEAD_DIM**0.5
    if is_causal:
        later = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
        scores = scores.masked_fill(later, -torch.inf)
    return torch.softmax(scores, -1) @ v


def workload(case: rs.Case, attend: Callable[..., torch.Tensor]) -> rs.Workload:
    shape, causal = (case["batch"], HEADS, case["seq"], HEAD_DIM), case["causal"]
    inputs = [torch.randn(shape, dtype=case["dtype"], device=case.device) for _ in "qkv"]
    return rs.Workload(
        lambda q, k, v: attend(q, k, v, is_causal=causal),
        inputs,
        reference=lambda q, k, v: written_out(q.double(), k.double(), v.double(), causal),
        flops=(2 if causal else 4) * inputs[0].numel() * case["seq"] * case.world_size,
    )


@bench.variant("written_out")
def with_matmuls(case: rs.Case) -> rs.Workload:
    return workload(case, written_out)


@bench.variant("sdpa")
def with_sdpa(case: rs.Case) -> rs.Workload:
    return workload(case, F.scaled_dot_product_attention)


if __name__ == "__main__":
    rs.main()
