"""The mean of a tensor over all ranks: python average.py --num-gpu 2,4,8"""

import ranksweep as rs
import torch
import torch.distributed as dist

bench = rs.Benchmark("average", world_sizes=[2, 4, 8])
bench.axis("count", full=[1 << 10, 1 << 20], ci=[1 << 10])


def expected(x: torch.Tensor) -> torch.Tensor:
    total = x.double()
    dist.all_reduce(total)
    return total / dist.get_world_size()


@bench.variant("torch")
def with_torch(case: rs.Case) -> rs.Workload:
    if case["count"] % case.world_size:
        case.skip("the ranks cannot share this count")
    x = torch.randn(case["count"], device=case.device)

    def call(x: torch.Tensor) -> torch.Tensor:
        total = x.clone()
        dist.all_reduce(total)
        return total / case.world_size

    return rs.Workload(call, inputs=[x], reference=expected)


if __name__ == "__main__":
    rs.main()
