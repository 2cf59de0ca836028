"""Variants that are one function, beside one that leaves the caches in another state."""

from collections.abc import Callable
from typing import Any

import numpy as np

import ranksweep as rs


def by_broadcasting(a: Any, w: Any) -> Any:
    return (a[:, :, None] * w).sum(1, dtype=np.float64).astype(np.float32)


def product(call: Callable[[Any, Any], Any]) -> Callable[[rs.Case], rs.Workload]:
    def set_up(case: rs.Case) -> rs.Workload:
        inputs = [np.ones((case["m"], 256), np.float32), np.ones((256, 256), np.float32)]
        return rs.Workload(call, inputs, reference=np.matmul)

    return set_up


copies = rs.Benchmark("copies", world_sizes=[1]).axis("m", [16, 64])
copies.variant("heavy")(product(by_broadcasting))
for name in "abcde":
    copies.variant(name)(product(np.matmul))

idle = rs.Benchmark("idle_tunable", world_sizes=[1]).axis("m", [1, 4, 16, 64, 256])
idle.variant("heavy")(product(by_broadcasting))
idle.variant("light", tunables={"knob": [0, 1, 2, 3, 4]})(product(np.matmul))

rs.main()
