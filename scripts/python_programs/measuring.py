"""What `scripts/bench measure` measures. It prints lists of figures as JSON."""

import json
import time
from collections import defaultdict

import torch
from torch.utils.benchmark import Timer

import ranksweep as rs

CALLS = 20

# Both tools then time one thread, which is the default of torch's.
torch.set_num_threads(1)
a, b = torch.randn(160, 160), torch.randn(160, 160)


def torchs_us() -> float:
    timer = Timer("mm(a, b)", globals={"mm": torch.mm, "a": a, "b": b})
    return float(timer.blocked_autorange().median) * 1e6


figures = defaultdict(list)
for _ in range(CALLS):
    start = time.perf_counter()
    row = rs.measure(torch.mm, a, b, reference=lambda a, b: a.double() @ b.double())
    figures["seconds"].append(time.perf_counter() - start)
    assert row["check"] == "passed"

    first, ours, second = torchs_us(), rs.measure(torch.mm, a, b, cache="warm"), torchs_us()
    figures["us"].append(ours.median_us)
    figures["over_torch"].append(2 * ours.median_us / (first + second))
    figures["in_sequence"].append(torchs_us() / second)
    twins = rs.measure_variants({"one": torch.mm, "other": torch.mm}, a, b)
    figures["paired"].append(twins["other"]["speedup.ratio"])
print(json.dumps(figures))
