"""Our all-reduce kernels against MPI_Allreduce and against a copy, on two cold CPU ranks."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from targets.bench import Bench, Figure, Row

SIZES = [64 << step for step in range(19)]
SWEEP = "all_reduce copy --num-gpu 2 -d fp32,bf16 --launches 7 --max-time 0.05"


@dataclass
class Ratios:
    speedup: float
    over_copy: float
    bf16_over_fp32: float


def time_ratio(row: Row, base: Row) -> float:
    """The median of the launches' own ratios: within one, the two ran a moment apart."""
    return statistics.median(
        float(statistics.median(ours["samples_us"]) / statistics.median(theirs["samples_us"]))
        for ours, theirs in zip(row["launches"], base["launches"], strict=True)
    )


def best_variant(rows: list[Row], dtype: str) -> Row:
    ours = [row for row in rows if "speedup" in row and row["params"]["dtype"] == dtype]
    return max(ours, key=lambda row: float(row["speedup"]["ratio"]))


def ratios_at(bench: Bench, size: int) -> Ratios:
    rows = bench.sweep(f"{SWEEP} --set bytes={size}")
    fp32, bf16, copy = best_variant(rows, "fp32"), best_variant(rows, "bf16"), rows[-1]
    return Ratios(fp32["speedup"]["ratio"], time_ratio(fp32, copy), time_ratio(bf16, fp32))


def measure(bench: Bench) -> Iterator[Figure]:
    ratios = {size: ratios_at(bench, size) for size in SIZES}

    def from_kib(least: int) -> list[Ratios]:
        return [each for size, each in ratios.items() if size >= least << 10]

    overall = statistics.geometric_mean(each.speedup for each in from_kib(4))
    yield Figure("fp32, 4 KiB to 16 MiB: speed-up of our best, geometric mean", overall, 2)
    smallest = min(each.speedup for each in from_kib(0))
    yield Figure("fp32, 64 B to 16 MiB: its smallest speed-up", smallest, 1)
    over_copy = max(each.over_copy for each in from_kib(256))
    yield Figure("fp32, from 256 KiB: its time over a copy's, at worst", over_copy, at_most=1.2)

    over_fp32 = [each.bf16_over_fp32 for each in from_kib(4)]
    name = "from 4 KiB: time of bf16 over fp32"
    yield Figure(f"{name}, geometric mean", statistics.geometric_mean(over_fp32), at_most=1.25)
    yield Figure(f"{name}, at worst", max(over_fp32), at_most=1.25)
