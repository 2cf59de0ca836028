"""`p2p` beside osu_latency, osu_bw and osu_bibw, in alternating launches."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from targets.bench import Bench, Figure
from targets.osu import Times, run_osu

LAUNCHES = 7
# OSU reuses its buffers, and prints means.
OURS = "p2p --num-gpu 2 --cache warm --statistic mean"


def their_times(program: Path) -> Times:
    """Microseconds for a message, over the sizes of our full range."""
    _, figures = run_osu(program, "-m 1:4194304")
    if program.name == "osu_latency":
        return figures
    directions = 2 if program.name == "osu_bibw" else 1
    return {size: directions * size / mb_per_s for size, mb_per_s in figures.items()}


def measure(bench: Bench) -> Iterator[Figure]:
    if not bench.osu:
        print("  left out: pass --osu PATH")
        return
    for test in ("latency", "bw", "bibw"):
        program = bench.osu.with_name(f"osu_{test}")
        if not program.exists():
            print(f"  {test} is left out: there is no {program}")
            continue
        theirs, ours = [], []
        for _ in range(LAUNCHES):
            theirs.append(their_times(program))
            rows = bench.sweep(f"{OURS} --set test={test}")
            ours.append({row["params"]["bytes"]: row["latency_us"]["mean"] for row in rows})
        agreement = statistics.geometric_mean(
            statistics.median(times[size] for times in ours)
            / statistics.median(times[size] for times in theirs)
            for size in theirs[0]
        )
        name = f"1 B to 4 MiB: our mean time over {program.name}'s"
        yield Figure(name, agreement) if test == "bibw" else Figure(name, agreement, 0.9, 1.1)
