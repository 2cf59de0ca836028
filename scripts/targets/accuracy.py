"""Whether the timer reads known answers, and how long the short sweeps take."""

import os
from collections.abc import Iterator

from targets.bench import ROOT, Bench, Figure, medians

CONTROL_RUNS = 20


def spin_errors(bench: Bench) -> Iterator[Figure]:
    for row in bench.sweep("spin --num-gpu 2 --set duration_us=1,10,100,1000"):
        true = row["params"]["duration_us"]
        limit = max(0.15, 0.005 * true)
        error = row["latency_us"]["median"] - true
        yield Figure(f"spin of {true:g} us: error in us", error, -limit, limit)


def control_rows(bench: Bench) -> Iterator[Figure]:
    args = "--num-gpu 2 --variant mpi,mpi --set bytes=1K,64K,1M"
    rows = [row for _ in range(CONTROL_RUNS) for row in bench.sweep(args) if "speedup" in row]
    for size in (1, 64, 1024):
        ratios = [r["speedup"]["ratio"] for r in rows if r["params"]["bytes"] == size << 10]
        close = sum(abs(ratio - 1) <= 0.02 for ratio in ratios)
        name = f"control row, {size} KiB: runs of {CONTROL_RUNS} within 2% of 1"
        yield Figure(name, close, at_least=CONTROL_RUNS - 1)
    covering = sum(row["speedup"]["low"] <= 1 <= row["speedup"]["high"] for row in rows)
    yield Figure("control rows: share whose interval covers 1", covering / len(rows), 0.85)


def cold_copy(bench: Bench) -> Figure:
    times = medians(bench.sweep("copy --num-gpu 2 --set bytes=256K,256M --launches 3"))
    ratio = times[256 << 20] / times[256 << 10] / 1024
    return Figure("cold copy: bandwidth at 256 KiB over that at 256 MiB", ratio, 0.5, 1.3)


def ci_sweeps(bench: Bench) -> Iterator[Figure]:
    def seconds(backend: str, env: dict[str, str] | None = None) -> float:
        args = f"--num-gpu 2,4,8 --ci --backend {backend}"
        bench.timed_sweep(args, env)  # Fills the kernel cache.
        return bench.timed_sweep(args, env)[0]

    yield Figure("CI sweep on 2, 4 and 8 CPU ranks: seconds", seconds("host"), at_most=15)
    if (ROOT / "build/sim/libcuda.so.1").exists():
        env = os.environ | {"LD_LIBRARY_PATH": str(ROOT / "build/sim"), "RANKSWEEP_SIM_GPUS": "8"}
        yield Figure("the same on the simulated GPU: seconds", seconds("cuda", env), at_most=60)


def measure(bench: Bench) -> Iterator[Figure]:
    yield from spin_errors(bench)
    yield from control_rows(bench)
    yield cold_copy(bench)
    yield from ci_sweeps(bench)
