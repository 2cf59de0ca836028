"""`tune` is quick, its rules hold on a new run, and Open MPI gains by them."""

import json
import math
import statistics
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from targets.bench import RANKSWEEP, ROOT, Bench, Figure, Row, timed
from targets.osu import run_osu

TEST_BENCHMARKS = ROOT / "build/tests/test_benchmarks"
POWERS = [1 << exponent for exponent in range(8)]


def tuned(bench: Bench, args: str, program: Path = RANKSWEEP) -> tuple[float, list[Row]]:
    result = bench.scratch / "tuning.json"
    result.unlink(missing_ok=True)
    seconds, _ = timed(
        program, "tune", "--backend=host", "--num-gpu=2", *args.split(), "--json", result
    )
    return seconds, json.loads(result.read_text())["rules"]


def rule_for(rules: list[Row], size: int) -> Row:
    return next(rule for rule in rules if rule["from"] <= size <= rule["to"])


def planted_us(size: int, blocks: int, warps: int) -> float:
    """As in tests/benchmarks/tunables.cpp."""
    return (40 + 12 * blocks + size / 1024 / blocks) * (1 + 0.06 * abs(math.log2(warps / 8)))


def planted(bench: Bench) -> Iterator[Figure]:
    configs = list(product(POWERS, POWERS))
    names = ",".join(f"grid:blocks={blocks}:warps={warps}" for blocks, warps in configs)
    bench.timed_sweep("planted --set bytes=1K", program=[TEST_BENCHMARKS])  # Fills the cache.
    # The true best changes five times, which five rules cannot follow.
    seconds, rules = tuned(bench, "planted --max-rules 8", TEST_BENCHMARKS)
    once, thrice = (
        bench.timed_sweep(f"planted --variant {names} --launches {n}", program=[TEST_BENCHMARKS])[0]
        for n in (1, 3)
    )
    yield Figure("64 planted configurations at 14 sizes: seconds to tune", seconds)
    yield Figure("over measuring them all in as many launches (3)", seconds / thrice, at_most=0.25)
    yield Figure("over measuring them all in one launch", seconds / once)
    losses = [
        planted_us(size, **rule_for(rules, size)["config"])
        / min(planted_us(size, *c) for c in configs)
        for size in (1024 << step for step in range(14))
    ]
    yield Figure("its choice over the true best, at worst", max(losses), at_most=1.02)


def all_reduce(bench: Bench) -> Iterator[Figure]:
    seconds, rules = tuned(bench, "all_reduce --set bytes=256..8M")
    yield Figure("all_reduce, 256 B to 8 MiB: seconds to tune", seconds)
    yield Figure("its rules", len(rules), at_most=5)
    names = dict.fromkeys(["mpi", "one_shot", "two_shot", "push", *(r["name"] for r in rules)])
    # No crossover is sought at an odd number of tenths.
    for label, sizes in {
        "its own sizes": [256 << step for step in range(16)],
        "other sizes": [(256 << step) * 13 // 160 * 16 for step in range(15)],
    }.items():
        lists = f"--variant {','.join(names)} --set bytes={','.join(map(str, sizes))}"
        rows = bench.sweep(f"all_reduce --num-gpu 2 --launches 9 --max-time 0.1 {lists}")
        losses = []
        for size in sizes:
            speeds = {
                row["variant"]: row.get("speedup", {"ratio": 1})["ratio"]
                for row in rows
                if row["params"]["bytes"] == size and row["status"] == "ok"
            }
            losses.append(max(speeds.values()) / speeds[rule_for(rules, size)["name"]])
        loss = statistics.geometric_mean(losses)
        yield Figure(f"over the best variant on a new run, at {label}", loss, at_most=1.05)


def open_mpi(bench: Bench, osu: Path) -> Iterator[Figure]:
    file = bench.scratch / "open_mpi.rules"
    # As OSU calls it: with the same buffers again and again.
    tuned(bench, f"all_reduce -d fp32 --set bytes=1K..32M --cache warm --export open-mpi={file}")
    with_rules = (
        f"--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_dynamic_rules_filename {file}"
    )
    sizes = f"-T mpi_float -m 1024:{32 << 20} -i 40 -x 5"
    pairs = [[run_osu(osu, sizes, options)[1] for options in ("", with_rules)] for _ in range(21)]
    gains = {size: statistics.median(a[size] / b[size] for a, b in pairs) for size in pairs[0][0]}
    yield Figure("osu_allreduce with our rules: speed-up at 32 MiB", gains[32 << 20], at_least=1.3)
    yield Figure(
        "its least speed-up at any size (noise is about 5%)", min(gains.values()), at_least=0.95
    )


def measure(bench: Bench) -> Iterator[Figure]:
    yield from planted(bench)
    yield from all_reduce(bench)
    if bench.osu:
        yield from open_mpi(bench, bench.osu)
    else:
        print("  Open MPI's rules are left out: pass --osu PATH")
