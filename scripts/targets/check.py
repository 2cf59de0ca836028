"""The check of Python code seldom errs either way, and is cheap on large tensors."""

import json
import os
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from targets.bench import PYTHON, ROOT, Bench, Figure, Row, build_python_package, timed

PROGRAMS = ROOT / "scripts/python_programs"
MIB = 256


def with_package(folder: Path) -> dict[str, str]:
    paths = f"{folder}:{ROOT / 'tests/python/benchmarks'}"
    return os.environ | {"PYTHONPATH": paths, "OMP_NUM_THREADS": "1"}


def percent(rows: list[Row], judge: str, verdict: str) -> float:
    return 100 * [row[judge] for row in rows].count(verdict) / len(rows)


def rates(material: str, most_accused: float, least_caught: float) -> Iterator[Figure]:
    env = with_package(ROOT / "build/python")
    rows = json.loads(timed(PYTHON, PROGRAMS / "verdicts.py", material, env=env)[1])
    right = [row for row in rows if row["fault"] == "none"]
    yield Figure(f"{material}: names", len({row["name"] for row in right}))
    yield Figure("  right cases", len(right))
    yield Figure("  called wrong, %", percent(right, "check", "failed"), at_most=most_accused)
    yield Figure("  left unchecked, %", percent(right, "check", "unchecked"))
    yield Figure("  called wrong by assert_close, %", percent(right, "assert_close", "failed"))
    for fault in sorted({row["fault"] for row in rows} - {"none"}):
        faulty = [row for row in rows if row["fault"] == fault]
        checked = [row for row in faulty if row["check"] != "unchecked"]
        yield Figure(f"  cases with the fault '{fault}'", len(faulty))
        yield Figure("    left unchecked, %", percent(faulty, "check", "unchecked"))
        yield Figure("    caught, % of the rest", percent(checked, "check", "failed"), least_caught)
        yield Figure("    caught by assert_close, %", percent(faulty, "assert_close", "failed"))


def cost_of_check(bench: Bench, package: Path, mib: int) -> dict[str, float]:
    args = f"--set mib={mib} --samples 1 --batch 1"
    with chdir(bench.scratch):
        program = (PYTHON, PROGRAMS / "large_check.py")
        _, (row,) = bench.timed_sweep(args, with_package(package), program)
    assert row["check"] == "passed", row
    cost: dict[str, float] = json.loads((bench.scratch / "cost.json").read_text())
    return cost


def costs(bench: Bench) -> Iterator[Figure]:
    small, large = (cost_of_check(bench, ROOT / "build/python", mib) for mib in (MIB // 10, MIB))
    yield Figure(f"checking {MIB} MiB of bf16 in and out: seconds", large["seconds"])
    yield Figure("its memory over their size", large["bytes"] / (2 * MIB << 20), at_most=3)
    yield Figure("its time over that of a tenth", large["seconds"] / small["seconds"], at_most=12)
    if bench.release is None:
        print("  the release is left out: pass --release PATH")
        return
    # The executable is bin/ranksweep in its build folder, and the package is beside bin.
    old = cost_of_check(bench, bench.release.parents[1] / "python", MIB)
    yield Figure("the release's memory over their size", old["bytes"] / (2 * MIB << 20))
    yield Figure("its time over the release's", large["seconds"] / old["seconds"], at_most=0.2)


def measure(bench: Bench) -> Iterator[Figure]:
    if not build_python_package():
        return
    yield from rates("corpus", most_accused=0, least_caught=100)
    yield from rates("operators", most_accused=2, least_caught=98)
    yield from costs(bench)
