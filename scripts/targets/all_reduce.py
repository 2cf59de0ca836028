"""Our all-reduce kernels against MPI_Allreduce and against a copy, on two cold CPU ranks."""

import statistics
from collections.abc import Iterator

from targets.bench import Bench, Figure, Row, medians

SWEEP = "--num-gpu 2 -b 64 -e 16M -f 2 --launches 5 --max-time 0.1"


def best_by_size(rows: list[Row], dtype: str) -> dict[int, Row]:
    ours = [row for row in rows if "speedup" in row and row["params"]["dtype"] == dtype]
    ours.sort(key=lambda row: row["speedup"]["ratio"])
    return {row["params"]["bytes"]: row for row in ours}


def measure(bench: Bench) -> Iterator[Figure]:
    # One sweep, so that all three see the same launches.
    rows = bench.sweep(f"all_reduce copy {SWEEP} -d fp32,bf16")
    best = best_by_size(rows, "fp32")
    speedups = {size: row["speedup"]["ratio"] for size, row in best.items()}
    overall = statistics.geometric_mean(r for size, r in speedups.items() if size >= 4 << 10)
    yield Figure("fp32, 4 KiB to 16 MiB: speed-up of our best, geometric mean", overall, 2)
    yield Figure("fp32, 64 B to 16 MiB: its smallest speed-up", min(speedups.values()), 1)

    fp32 = medians(list(best.values()))
    copy = medians([row for row in rows if row["benchmark"] == "copy"])
    over_copy = max(fp32[size] / copy[size] for size in fp32 if size >= 256 << 10)
    yield Figure("fp32, from 256 KiB: its time over a copy's, at worst", over_copy, at_most=1.2)

    bf16 = medians(list(best_by_size(rows, "bf16").values()))
    over_fp32 = [bf16[size] / fp32[size] for size in fp32 if size >= 4 << 10]
    name = "from 4 KiB: time of bf16 over fp32"
    yield Figure(f"{name}, geometric mean", statistics.geometric_mean(over_fp32), at_most=1.25)
    yield Figure(f"{name}, at worst", max(over_fp32), at_most=1.25)
