"""What `scripts/bench python` measures."""

import statistics
import time

import torch
import torch.distributed as dist
from bare import COUNTS, all_reduce

import ranksweep as rs


@rs.Benchmark("matmul").variant("torch")
def matmul(case: rs.Case) -> rs.Workload:
    return rs.Workload(torch.matmul, [torch.randn(160, 160), torch.randn(160, 160)])


@rs.Benchmark("nothing").variant("python")
def nothing(case: rs.Case) -> rs.Workload:
    x = torch.ones(1024)

    def call(x: torch.Tensor) -> None:
        pass

    def bare_us() -> float:
        start = time.perf_counter()
        for _ in range(1000):
            call(x)
        return (time.perf_counter() - start) * 1e3

    def metrics(us: float) -> dict[str, float]:
        return {"added_us": us - statistics.median(bare_us() for _ in range(99))}

    return rs.Workload(call, [x], metrics=metrics)


@rs.Benchmark("product").axis("weight", ["input", "closure", "module"]).variant("torch")
def product(case: rs.Case) -> rs.Workload:
    """Each form is a case of its own, so that none takes its batch from another."""
    x, module = torch.randn(1, 1024), torch.nn.Linear(1024, 512, bias=False).requires_grad_(False)
    weight = module.weight.data
    forms = {
        "input": rs.Workload(torch.nn.functional.linear, [x, weight]),
        "closure": rs.Workload(lambda x: torch.nn.functional.linear(x, weight), [x]),
        "module": rs.Workload(module, [x]),
    }
    return forms[case["weight"]]


@rs.Benchmark("all_reduce").axis("count", COUNTS).variant("torch")
def with_torch(case: rs.Case) -> rs.Workload:
    def expected(x: torch.Tensor) -> torch.Tensor:
        total = x.double()
        dist.all_reduce(total)
        return total

    return rs.Workload(all_reduce, [torch.randn(case["count"])], reference=expected)


if __name__ == "__main__":
    rs.main()
