"""Following the ranks through mpirun's streams costs no time, against following them in files."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Iterator

from .bench import RANKSWEEP, Bench, Figure

TURNS = 90
SWEEP = (
    "all_reduce copy --variant mpi,one_shot,default --set bytes=4K,1M --num-gpu 2 --ci "
    "--cache warm --samples 100 --batch 10"
)
SHORTEST_SWEEP = "spin --set duration_us=1 --num-gpu 2 --samples 1 --batch 1"


def measure(bench: Bench) -> Iterator[Figure]:
    if not bench.release:
        print("  left out: pass --release PATH")
        return
    # The release runs twice, which shows how much of a difference is noise.
    programs = [RANKSWEEP, bench.release, bench.release]
    medians: dict[str, list[list[float]]] = defaultdict(lambda: [[], [], []])
    seconds: list[list[float]] = [[], [], []]
    for order in itertools.islice(itertools.cycle(itertools.permutations(range(3))), TURNS):
        for side in order:
            for row in bench.timed_sweep(SWEEP, program=[programs[side]])[1]:
                name = f"{row['benchmark']}/{row['variant']}, {row['params']['bytes']} bytes"
                medians[name][side].append(row["latency_us"]["median"])
            seconds[side].append(bench.timed_sweep(SHORTEST_SWEEP, program=[programs[side]])[0])

    def ratio(ours: list[float], theirs: list[float]) -> float:
        return statistics.median(a / b for a, b in zip(ours, theirs, strict=True))

    for name, (ours, release, control) in medians.items():
        yield Figure(f"{name}: median over the release's", ratio(ours, release), 0.99, 1.01)
        yield Figure("the release over itself", ratio(control, release))
    yield Figure("the shortest sweep, seconds", statistics.median(seconds[0]))
    yield Figure("over the release's", ratio(seconds[0], seconds[1]), at_most=1)
    yield Figure("the release over itself", ratio(seconds[2], seconds[1]))
