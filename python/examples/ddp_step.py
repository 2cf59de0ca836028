"""A training step under DistributedDataParallel, with tokens/s and, on GPUs, peak memory."""

import ranksweep as rs
import torch
import torch.nn.functional as F
from torch import nn

VOCABULARY = 256

bench = rs.Benchmark("ddp_step", world_sizes=[1, 2, 4, 8])
bench.axis("tokens", full=[1024, 8192], ci=[32]).axis("width", full=[512], ci=[32])


@bench.variant("ddp")
def with_ddp(case: rs.Case) -> rs.Workload:
    width = case["width"]
    layers = nn.Embedding(VOCABULARY, width), nn.Linear(width, 4 * width), nn.GELU()
    model = nn.Sequential(*layers, nn.Linear(4 * width, VOCABULARY)).to(case.device)
    replicas = nn.parallel.DistributedDataParallel(model)
    # DDP times its first ten steps and every hundredth with events, which a capture does not allow.
    replicas._set_ddp_runtime_logging_sample_rate(1 << 30)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    text = torch.randint(VOCABULARY, (case["tokens"] + 1,), device=case.device)

    def step(text: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad()
        loss = F.cross_entropy(replicas(text[:-1]), text[1:])
        loss.backward()
        optimizer.step()
        return loss.detach()

    return rs.Workload(step, [text], warmup=11, tokens=case["tokens"] * case.world_size)


if __name__ == "__main__":
    rs.main()
