"""Following the ranks through mpirun's streams costs no time, against following them in files."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from .bench import RANKSWEEP, Bench, Figure

TURNS = 80
SWEEP = (
    "all_reduce copy --variant mpi,one_shot,default --set bytes=4K,1M --num-gpu 2 --ci "
    "--cache warm --samples 100 --batch 10"
)
SHORTEST_SWEEP = "spin --set duration_us=1 --num-gpu 2 --samples 1 --batch 1"


def measure(bench: Bench) -> Iterator[Figure]:
    if not bench.release:
        print("  left out: pass --release PATH")
        return
    programs = [RANKSWEEP, bench.release]
    medians: dict[str, list[list[float]]] = defaultdict(lambda: [[], []])
    seconds: list[list[float]] = [[], []]
    for turn in range(TURNS):
        for side in (0, 1) if turn % 2 == 0 else (1, 0):
            for row in bench.timed_sweep(SWEEP, program=[programs[side]])[1]:
                name = f"{row['benchmark']}/{row['variant']}, {row['params']['bytes']} bytes"
                medians[name][side].append(row["latency_us"]["median"])
            seconds[side].append(bench.timed_sweep(SHORTEST_SWEEP, program=[programs[side]])[0])

    def ratio(sides: list[list[float]]) -> float:
        return statistics.median(a / b for a, b in zip(sides[0], sides[1], strict=True))

    for name, sides in medians.items():
        yield Figure(f"{name}: median over the release's", ratio(sides), 0.99, 1.01)
    yield Figure("the shortest sweep, seconds", statistics.median(seconds[0]))
    yield Figure("over the release's", ratio(seconds), at_most=1)
