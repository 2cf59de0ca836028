"""A tensor-parallel MLP on DTensor, against the whole layer on each rank."""

import copy

import ranksweep as rs
import torch
from torch import nn
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

bench = rs.Benchmark("tensor_parallel")
bench.axis("tokens", full=[16, 2048], ci=[8]).axis("width", full=[2048], ci=[64])


@rs.per_launch
def mesh(case: rs.Case) -> DeviceMesh:
    return init_device_mesh(case.device.type, (case.world_size,))


def workload(case: rs.Case, is_split: bool) -> rs.Workload:
    width, options = case["width"], {"dtype": torch.bfloat16, "device": case.device}
    x = torch.randn(case["tokens"], width, **options)
    # Ranks are seeded differently, but they must start from the same weights.
    torch.manual_seed(case.seed)
    up, down = nn.Linear(width, 4 * width, **options), nn.Linear(4 * width, width, **options)
    whole = nn.Sequential(up, nn.GELU(), down).requires_grad_(False)
    layer: nn.Module = whole
    if is_split:
        plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
        layer = parallelize_module(copy.deepcopy(whole), mesh(case), plan)
    return rs.Workload(layer, [rs.Input(x, replicated=True)], reference=whole, tokens=len(x))


@bench.variant("whole")
def on_each_rank(case: rs.Case) -> rs.Workload:
    return workload(case, is_split=False)


@bench.variant("split")
def across_ranks(case: rs.Case) -> rs.Workload:
    return workload(case, is_split=True)


if __name__ == "__main__":
    rs.main()
