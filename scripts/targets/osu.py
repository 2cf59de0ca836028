"""MPI_Allreduce as osu_allreduce sees it and as we do, in alternating launches."""

import math
import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from targets.bench import Bench, Figure, medians, timed

LAUNCHES = 10
OURS = "all_reduce --num-gpu 2 --variant mpi --cache warm -d fp32 -b 1K -e 16M -f 2"

Times = dict[int, float]


def run_osu(program: Path, args: str, options: str = "") -> tuple[float, Times]:
    """The wall time at 2 ranks, and the figure for each size."""
    env = os.environ | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    seconds, output = timed("mpirun", "-np", "2", *options.split(), program, *args.split(), env=env)
    lines = [line.split() for line in output.splitlines() if line[:1].isdigit()]
    return seconds, {int(cells[0]): float(cells[1]) for cells in lines}


def spread(launches: list[Times]) -> float:
    """The standard deviation of the logarithm over launches; the median of that over sizes."""
    return statistics.median(
        statistics.stdev(math.log(times[size]) for times in launches) for size in launches[0]
    )


def measure(bench: Bench) -> Iterator[Figure]:
    if not bench.osu:
        print("  left out: pass --osu PATH")
        return
    bench.sweep(OURS)  # Fills the kernel cache.
    theirs, ours, in_sync = [], [], []
    for _ in range(LAUNCHES):
        theirs.append(run_osu(bench.osu, "-T mpi_float -m 1024:16777216"))
        seconds, rows = bench.timed_sweep(OURS)
        ours.append((seconds, medians(rows)))
        # OSU prints the mean of its calls, which the slow ones raise above their median.
        rows = bench.sweep(f"{OURS} --mode sync --statistic mean")
        in_sync.append({row["params"]["bytes"]: row["latency_us"]["mean"] for row in rows})

    their_seconds = statistics.median(seconds for seconds, _ in theirs)
    our_seconds = statistics.median(seconds for seconds, _ in ours)
    yield Figure("osu_allreduce: seconds", their_seconds)
    yield Figure("our wall time over OSU's", our_seconds / their_seconds, at_most=0.75)

    their_times = [times for _, times in theirs]
    yield Figure("OSU's spread between launches", spread(their_times))
    ratio = spread([times for _, times in ours]) / spread(their_times)
    yield Figure("our spread over OSU's", ratio, at_most=1)

    agreement = statistics.geometric_mean(
        statistics.median(times[size] for times in in_sync)
        / statistics.median(times[size] for times in their_times)
        for size in their_times[0]
        if size >= 64 << 10
    )
    yield Figure("sync mode from 64 KiB: our mean over OSU's", agreement, 0.9, 1.1)
