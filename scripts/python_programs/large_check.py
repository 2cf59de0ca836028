"""A call on MIB mebibytes of bf16, with the time and the memory that its check takes as a file.

It keeps to the options of release 0.2, so that that release can run it too.
"""

import json
import resource
import time
from collections.abc import Iterator
from pathlib import Path

import torch

import ranksweep as rs


def peak_bytes() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@rs.Benchmark("large", world_sizes=[1]).axis("mib", [256]).variant("v")
def large(case: rs.Case) -> Iterator[rs.Workload]:
    x = torch.randn(case["mib"] * 128, 4096, dtype=torch.bfloat16)
    before: list[float] = []

    def just_before_the_check(us: float) -> dict[str, float]:
        before[:] = time.perf_counter(), peak_bytes()
        return {}

    # The reference rounds another way, so that the two results differ as a real pair does.
    yield rs.Workload(
        lambda x: x * 0.3, [x], reference=lambda x: x.mul(3).div_(10), metrics=just_before_the_check
    )
    cost = {"seconds": time.perf_counter() - before[0], "bytes": peak_bytes() - before[1]}
    Path("cost.json").write_text(json.dumps(cost))


if __name__ == "__main__":
    rs.main()
