"""A second run meets the first one's intervals, and equal variants have no winner."""

import json
import math
import os
import statistics
from collections.abc import Iterable, Iterator
from itertools import accumulate, combinations, pairwise

from targets.bench import RANKSWEEP, ROOT, Bench, Figure, Row, timed

RUNS = 10
ALL_REDUCE = "all_reduce --num-gpu 2 --set bytes=4K,32K,256K,2M,16M"
EQUAL_VARIANTS = (
    ROOT / "build/venv/bin/python",
    ROOT / "scripts/python_programs/equal_variants.py",
)

Samples = list[float]
Runs = list[list[Row]]


def launches(row: Row) -> list[Samples]:
    return [launch["samples_us"] for launch in row["launches"]]


def passes(row: Row) -> list[Samples]:
    (launch,) = row["launches"]
    ends = pairwise(accumulate(launch["passes"], initial=0))
    return [launch["samples_us"][start:end] for start, end in ends]


def paired(runs: Runs) -> Iterator[tuple[Row, Row]]:
    """Each row that has a speed-up, behind its reference."""
    for rows in runs:
        for row in rows:
            if "speedup" in row:
                yield next(first for first in rows if first["params"] == row["params"]), row


def spread(groups: Iterable[Iterable[float]]) -> float:
    """The root mean square of the groups' standard deviations, in percent."""
    return 100 * math.sqrt(statistics.mean(statistics.variance(map(math.log, g)) for g in groups))


def speedups(reference: list[Samples], own: list[Samples]) -> Iterator[float]:
    for theirs, ours in zip(reference, own, strict=True):
        yield statistics.median(a / b for a, b in zip(theirs, ours, strict=True))


def sources_of_variation(bench: Bench, default: Runs, one_launch: Runs) -> Iterator[Figure]:
    """Each line adds a source. A stretch of 40 rounds is about as long as a launch's sampling."""

    def stretches(row: Row, first: int, step: int) -> list[Samples]:
        return [launches(row)[0][start : start + 40] for start in range(first, 1000, step)][:3]

    long = [bench.sweep(f"{ALL_REDUCE.removesuffix(',16M')} --samples 1000") for _ in range(3)]
    for name, runs, parts in (
        ("stretches that follow each other", long, lambda row: stretches(row, 0, 40)),
        ("stretches 440 rounds apart", long, lambda row: stretches(row, 0, 480)),
        ("passes, on fresh memory", one_launch, passes),
        ("launches", default, launches),
    ):
        groups = (speedups(parts(first), parts(row)) for first, row in paired(runs))
        yield Figure(f"speed-up: deviation between {name}, %", spread(groups))
    by_row = zip(
        *([row["speedup"]["ratio"] for _, row in paired([rows])] for rows in default), strict=True
    )
    yield Figure("speed-up: deviation between default runs, %", spread(by_row))


def overlap(runs: Runs, field: str) -> float:
    meetings = [
        a[field]["low"] <= b[field]["high"] and b[field]["low"] <= a[field]["high"]
        for first, second in combinations(runs, 2)
        for a, b in zip(first, second, strict=True)
        if field in a
    ]
    return meetings.count(True) / len(meetings)


def contradicted_winners(runs: Runs) -> int:
    winners = {
        (row["params"]["bytes"], row["variant"])
        for rows in runs
        for row in rows
        if row.get("standing") == "fastest"
    }
    return len(winners) - len({size for size, _ in winners})


def all_reduce(bench: Bench) -> Iterator[Figure]:
    default = [bench.sweep(ALL_REDUCE) for _ in range(RUNS)]
    one_launch = [bench.sweep(f"{ALL_REDUCE} --launches 1") for _ in range(RUNS)]
    yield from sources_of_variation(bench, default, one_launch)
    yield Figure("pairs of default runs whose speed-ups overlap", overlap(default, "speedup"), 0.8)
    yield Figure("the same for medians", overlap(default, "median_interval_us"))
    yield Figure("the same for speed-ups in one launch", overlap(one_launch, "speedup"))
    yield Figure("winners that contradict another default run's", contradicted_winners(default))
    yield Figure("the same in one launch", contradicted_winners(one_launch))


def equal_variants(bench: Bench) -> Iterator[Figure]:
    env = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    runs = [bench.timed_sweep("copies", env, EQUAL_VARIANTS)[1] for _ in range(RUNS)]
    tied = sum(
        all(r["standing"] == "tied" for r in rows if r["variant"] != "heavy") for rows in runs
    )
    yield Figure(
        f"five copies of a function: runs of {RUNS} that tie them", tied, at_least=RUNS - 1
    )

    words = ("tune", "idle_tunable", "--backend=host", "--json=-")
    tunings = [json.loads(timed(*EQUAL_VARIANTS, *words, env=env)[1]) for _ in range(RUNS)]
    plain = sum([rule["name"] for rule in tuning["rules"]] == ["light"] for tuning in tunings)
    yield Figure(
        f"an idle tunable: tunings of {RUNS} that keep the default", plain, at_least=RUNS - 1
    )


def wall_times(bench: Bench) -> Iterator[Figure]:
    if not bench.release:
        print("  The wall times are left out: pass --release PATH")
        return
    for args, turns, limit in (("--num-gpu 2", 3, 1.5), ("--num-gpu 2 --ci", 21, 1.0)):
        ours, theirs = zip(
            *(
                [bench.timed_sweep(args, program=[p])[0] for p in (RANKSWEEP, bench.release)]
                for _ in range(turns)
            ),
            strict=True,
        )
        yield Figure(f"run {args}: seconds", statistics.median(ours))
        ratio = statistics.median(ours) / statistics.median(theirs)
        yield Figure("over the release's", ratio, at_most=limit)


def measure(bench: Bench) -> Iterator[Figure]:
    yield from all_reduce(bench)
    yield from equal_variants(bench)
    yield from wall_times(bench)
