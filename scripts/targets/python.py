"""A Python benchmark is fair to twins, and costs little more than a bare loop under torchrun."""

import os
import statistics
from collections.abc import Iterator

from targets.bench import PYTHON, ROOT, Bench, Figure, Row, build_python_package, timed

PROGRAMS = ROOT / "scripts/python_programs"
RUNS = 20
TURNS = 5


def sweep(bench: Bench, args: str) -> tuple[float, list[Row]]:
    env = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    return bench.timed_sweep(f"{args} --num-gpu 2", env, (PYTHON, PROGRAMS / "costs.py"))


def twins(bench: Bench) -> Iterator[Figure]:
    rows = [sweep(bench, "matmul --variant torch,torch")[1][1] for _ in range(RUNS)]
    yield Figure("a matmul: us", statistics.median(row["latency_us"]["median"] for row in rows))
    close = sum(abs(row["speedup"]["ratio"] - 1) <= 0.02 for row in rows)
    name = f"it against itself: runs of {RUNS} within 2% of 1"
    yield Figure(name, close, at_least=RUNS - 1)


def overhead(bench: Bench) -> Figure:
    _, (row,) = sweep(bench, "nothing")
    return Figure("us added to a call, over a bare loop", row["metrics"]["added_us"], at_most=1)


def cold_weights(bench: Bench) -> Iterator[Figure]:
    _, rows = sweep(bench, "product --launches 5")
    as_input, *others = (row["latency_us"]["median"] for row in rows)
    yield Figure("a cold matrix-vector product, its weight an input: us", as_input)
    for form, us in zip(("in a closure", "in a module"), others, strict=True):
        yield Figure(f"with the weight {form}, over that", us / as_input, 0.9, 1.1)


def wall_time(bench: Bench) -> Figure:
    torchrun = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    ratios = [
        sweep(bench, "all_reduce --samples 20 --batch 10")[0]
        / timed(PYTHON, *torchrun.split(), PROGRAMS / "bare.py")[0]
        for _ in range(TURNS)
    ]
    return Figure("a small sweep: wall time over torchrun's", statistics.median(ratios), 0, 1.25)


def measure(bench: Bench) -> Iterator[Figure]:
    if not build_python_package():
        return
    yield from twins(bench)
    yield overhead(bench)
    yield from cold_weights(bench)
    yield wall_time(bench)
