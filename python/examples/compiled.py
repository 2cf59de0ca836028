"""A gated activation with a norm, in eager torch and under torch.compile."""

import ranksweep as rs
import torch
import torch.nn.functional as F

bench = rs.Benchmark("compiled", world_sizes=[1])
bench.axis("tokens", full=[16, 256, 4096], ci=[4, 16]).axis("width", full=[4096], ci=[64])
bench.axis("compiler", ["inductor"])


def gated_norm(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    hidden = F.silu(gate) * up
    return hidden * torch.rsqrt(hidden.square().mean(-1, keepdim=True) + 1e-6)


def expected(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return gated_norm(gate.double(), up.double())


def inputs(case: rs.Case) -> list[torch.Tensor]:
    both = torch.randn(case["tokens"], 2 * case["width"], dtype=torch.bfloat16, device=case.device)
    # Two views of one buffer, as a fused projection leaves them.
    return list(both.chunk(2, -1))


@bench.variant("eager")
def eager(case: rs.Case) -> rs.Workload:
    return rs.Workload(gated_norm, inputs(case), reference=expected)


@bench.variant("compiled")
def compiled(case: rs.Case) -> rs.Workload:
    # Each case is compiled afresh, so each shape gets a kernel of its own.
    call = torch.compile(gated_norm, backend=case["compiler"])
    return rs.Workload(call, inputs(case), reference=expected)


if __name__ == "__main__":
    rs.main()
